import { LRUCache } from 'lru-cache';
import { MAX_KEY_LENGTH, type Message, mergeMessages, messageId, versionsDigest } from '../api/message.ts';
import type { Queue } from '../queue/queue.ts';
import { pause } from '../support/async.ts';
import { messageOf } from '../support/errors.ts';
import type { Logger } from '../support/telemetry.ts';
import { Pacer } from './pacer.ts';
import type { Emission, Handled } from './watch.ts';

/** `serial` is that of the earliest event merged in. It tells the checkpoint what SQS has not yet accepted. */
type Entry = { message: Message; serial: number; bulk?: boolean };
type Delayed = Entry & { dueAt: number; latestAt: number };

/** Past this, streams stop reading. Their events then wait on the API server, not in our memory. */
export const MAX_PENDING_KEYS = 10_000;
const SEND_AT_ONCE = 80;
/** A key's drift events follow its Delivery within a second, so only the latest keys matter. */
const MAX_HANDLED_KEYS = 2000;
const TICK_MS = 50;
const NEVER = Number.POSITIVE_INFINITY;

/** Keys on their way to SQS. The first goes at once; those that come during a send merge, and go together. */
export class Outbox {
  readonly #queue: Queue;
  readonly #log: Logger;
  readonly #signal: AbortSignal;
  readonly #ready = new Map<string, Entry>();
  readonly #delayed = new Map<string, Delayed>();
  readonly #pacer: Pacer;
  readonly #recordedCopies = new LRUCache<string, string>({ max: MAX_HANDLED_KEYS });
  #sending: Entry[] = [];
  #pump: Promise<void> | undefined;
  #ticker: NodeJS.Timeout | undefined;
  #serial = 0;

  constructor(queue: Queue, log: Logger, signal: AbortSignal) {
    this.#queue = queue;
    this.#pacer = new Pacer(queue.keysAtOnce);
    this.#log = log;
    this.#signal = signal;
  }

  get serial(): number {
    return this.#serial;
  }

  get size(): number {
    return this.#ready.size + this.#delayed.size + this.#sending.length;
  }

  handled(handled: Handled): void {
    const id = messageId(handled);
    this.#pacer.handled(id);
    this.#recordedCopies.set(id, handled.copies);
  }

  add({ debounce, pace, bulk, ...message }: Emission): void {
    // Keys derive from what clusters send. One that SQS refuses would be retried for ever and block all the others.
    if ([message.key, ...(message.hints ?? [])].some(({ length }) => length > MAX_KEY_LENGTH)) {
      this.#log.warn('a key is too long to be one, and is dropped', { controller: message.controller });
      return;
    }
    const id = messageId(message);
    const now = Date.now();
    const delayed = this.#delayed.get(id);
    const added = { message: { at: now, ...message }, serial: ++this.#serial, bulk };
    const entry = merged(delayed ?? this.#ready.get(id), added);
    // A full outbox would stop every watch, so the excess of a very large burst waits on the queue instead.
    const mayWait = pace !== undefined && !this.#ready.has(id) && this.size < MAX_PENDING_KEYS / 2;
    const mustWait = mayWait && !this.#pacer.admits(pace, id, now);
    if (pace || debounce) this.#ticker ??= setInterval(() => this.#releaseDue(Date.now()), TICK_MS).unref();
    if (mustWait) {
      this.#delayed.set(id, { latestAt: NEVER, dueAt: NEVER, ...delayed, ...entry });
      return;
    }
    if (!debounce || this.#ready.has(id)) {
      this.#release(id, entry);
      return;
    }
    const latestAt = Math.min(delayed?.latestAt ?? Number.POSITIVE_INFINITY, now + debounce.maxMs);
    this.#delayed.set(id, { ...entry, latestAt, dueAt: Math.min(latestAt, now + debounce.quietMs) });
  }

  /** Resolves when more may be added. */
  async room(signal: AbortSignal): Promise<void> {
    while (this.size >= MAX_PENDING_KEYS && !signal.aborted) await pause(TICK_MS, signal);
  }

  /** Whether SQS has accepted everything that was added up to this serial. */
  accepted(serial: number): boolean {
    return this.keepsUp(serial) && this.#delayed.values().every((entry) => entry.serial > serial);
  }

  /** The same, apart from the keys that are held back on purpose. */
  keepsUp(serial: number): boolean {
    return [...this.#sending, ...this.#ready.values()].every((entry) => entry.serial > serial);
  }

  /** Sends everything now, debounced or not. */
  async flush(): Promise<void> {
    this.#releaseDue(Number.POSITIVE_INFINITY);
    await this.#pump;
  }

  #releaseDue(now: number): void {
    const turns = new Set(this.#pacer.next(Date.now()));
    for (const [id, entry] of this.#delayed) {
      if (entry.dueAt > now && !turns.has(id)) continue;
      if (this.#showsOnlyOwnWrites(entry.message)) this.#delayed.delete(id);
      else this.#release(id, entry);
    }
    if (this.#delayed.size > 0 || !this.#pacer.isIdle) return;
    clearInterval(this.#ticker);
    this.#ticker = undefined;
  }

  /** Whether the drift events show every copy just as its Delivery records it. The handler would drop them too. */
  #showsOnlyOwnWrites(message: Message): boolean {
    const { driftOnly, check, seen } = message;
    if (!driftOnly || check || !seen) return false;
    return this.#recordedCopies.get(messageId(message)) === versionsDigest(seen);
  }

  #release(id: string, entry: Entry): void {
    this.#delayed.delete(id);
    this.#ready.set(id, entry);
    this.#pump ??= this.#sendAll();
  }

  async #sendAll(): Promise<void> {
    // Yielding once lets the other events from the same network read join the batch.
    await new Promise(setImmediate);
    for (let failures = 0; this.#ready.size > 0 && !this.#signal.aborted; ) {
      const { urgent = [], bulk = [] } = Object.groupBy(this.#ready, ([, entry]) => (entry.bulk ? 'bulk' : 'urgent'));
      const first = urgent.slice(0, SEND_AT_ONCE);
      const batch = [...first, ...bulk];
      for (const [id] of batch) this.#ready.delete(id);
      this.#sending = batch.map(([, entry]) => entry);
      try {
        await this.#queue.send(first.map(([, entry]) => entry.message));
        await this.#queue.bulk.start(bulk.map(([, entry]) => entry.message));
        this.#sending = [];
        failures = 0;
      } catch (error) {
        if (failures === 0) this.#log.warn('cannot send to SQS; keys are kept', { error: messageOf(error) });
        for (const [id, entry] of batch) this.#ready.set(id, merged(entry, this.#ready.get(id)));
        this.#sending = [];
        await pause(Math.min(100 * 2 ** failures++, 5000), this.#signal);
      }
    }
    this.#pump = undefined;
  }
}

function merged(older: Entry | undefined, newer: Entry | undefined): Entry {
  if (!older || !newer) return (older ?? newer) as Entry;
  const message = mergeMessages(older.message, newer.message);
  return { message, serial: Math.min(older.serial, newer.serial), bulk: older.bulk && newer.bulk };
}
