import { getOrInsert } from '../support/collections.ts';

/** A few more keys than the handlers take at once: none of them is idle, and a key behind them waits only a moment. */
const SPARE_SHARE = 0.2;

/** A key that changes nothing gives no sign that it has been handled. */
const FORGET_AFTER_MS = 5000;

type Group = { sentAt: Map<string, number>; waiting: Set<string> };

/**
 * SQS has no priorities, so a burst of one policy's keys would delay everyone else's. This lets each policy have only a
 * window of them on the queue, and says when the next may go.
 */
export class Pacer {
  readonly #groups = new Map<string, Group>();
  readonly #window: number;

  constructor(keysAtOnce: number) {
    this.#window = keysAtOnce + Math.ceil(keysAtOnce * SPARE_SHARE);
  }

  get isIdle(): boolean {
    return this.#groups.size === 0;
  }

  /** Whether the key may go now. If not, `next` gives it later. */
  admits(name: string, id: string, now: number): boolean {
    const { sentAt, waiting } = getOrInsert(this.#groups, name, () => ({
      sentAt: new Map(),
      waiting: new Set<string>(),
    }));
    const isOpen = sentAt.size < this.#window && waiting.size === 0;
    if (isOpen) sentAt.set(id, now);
    else waiting.add(id);
    return isOpen;
  }

  handled(id: string): void {
    for (const { sentAt } of this.#groups.values()) sentAt.delete(id);
  }

  /** The keys that there is room for now, each policy's in the order that they came. */
  next(now: number): string[] {
    const released: string[] = [];
    for (const [name, { sentAt, waiting }] of this.#groups) {
      for (const [id, time] of sentAt) if (now - time >= FORGET_AFTER_MS) sentAt.delete(id);
      for (const id of waiting
        .values()
        .take(Math.max(this.#window - sentAt.size, 0))
        .toArray()) {
        waiting.delete(id);
        sentAt.set(id, now);
        released.push(id);
      }
      if (sentAt.size === 0) this.#groups.delete(name);
    }
    return released;
  }
}
