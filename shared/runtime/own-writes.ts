import type { InventoryEntry } from '../api/delivery.ts';
import { type Message, messageId } from '../api/message.ts';

const MAX_COPIES = 20_000;

/**
 * The copies that this process has lately written and recorded. Their echo can then be dropped without a read of the
 * Delivery. A write stays ours for good, so this cannot go stale; whatever it does not know is read as usual.
 */
export class OwnWrites {
  readonly #byKey = new Map<string, ReadonlySet<string>>();
  #copies = 0;

  /** Call it once these places are saved. */
  remember(message: Message, entries: readonly InventoryEntry[]): void {
    this.#forget(messageId(message));
    // An echo that stands in for a failed message must go on to retry it.
    if (entries.some(({ state }) => state === 'error')) return;
    const versions = new Set(entries.filter(({ uid, resourceVersion }) => uid && resourceVersion).map(versionId));
    if (versions.size === 0) return;
    this.#byKey.set(messageId(message), versions);
    this.#copies += versions.size;
    for (const id of this.#byKey.keys()) {
      if (this.#copies <= MAX_COPIES) break;
      this.#forget(id);
    }
  }

  /** Whether the message reports those very writes and nothing else. */
  explains(message: Message): boolean {
    const versions = this.#byKey.get(messageId(message));
    const { driftOnly, check, seen } = message;
    return Boolean(driftOnly && !check && versions && seen?.every((driftEvent) => versions.has(versionId(driftEvent))));
  }

  #forget(id: string): void {
    this.#copies -= this.#byKey.get(id)?.size ?? 0;
    this.#byKey.delete(id);
  }
}

function versionId({
  target,
  uid,
  resourceVersion,
}: Pick<InventoryEntry, 'target' | 'uid' | 'resourceVersion'>): string {
  return `${target}/${uid}/${resourceVersion}`;
}
