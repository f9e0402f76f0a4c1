import { LRUCache } from 'lru-cache';
import type { InventoryEntry } from '../api/delivery.ts';
import { type Message, messageId, versionId } from '../api/message.ts';

const MAX_COPIES = 20_000;

/**
 * The copies that this process has lately written and recorded. The watch event that such a write causes can then be
 * dropped without reading the Delivery. A resourceVersion never changes its author, so an entry cannot go stale.
 */
export class OwnWrites {
  readonly #byKey = new LRUCache<string, ReadonlySet<string>>({
    maxSize: MAX_COPIES,
    sizeCalculation: ({ size }) => size,
  });

  /** Call it once these inventory entries are saved. */
  remember(message: Message, entries: readonly InventoryEntry[]): void {
    this.#byKey.delete(messageId(message));
    // The event of our own write may have been merged with a failed message, and must then retry it.
    if (entries.some(({ state }) => state === 'error')) return;
    const versions = new Set(entries.filter(({ uid, resourceVersion }) => uid && resourceVersion).map(versionId));
    if (versions.size > 0) this.#byKey.set(messageId(message), versions);
  }

  /** Whether the message reports those very writes and nothing else. */
  explains(message: Message): boolean {
    const versions = this.#byKey.get(messageId(message));
    const { driftOnly, check, seen } = message;
    return Boolean(driftOnly && !check && versions && seen?.every((driftEvent) => versions.has(versionId(driftEvent))));
  }
}
