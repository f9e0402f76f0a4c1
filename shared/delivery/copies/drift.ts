import type { InventoryEntry } from '../../api/delivery.ts';
import type { DriftEvent, Message } from '../../api/message.ts';

/** A sighting no newer than our record shows our own write, or one that our write has since covered. */
function isKnown({ resourceVersion }: DriftEvent, entry: InventoryEntry): boolean {
  if (resourceVersion === undefined) return false;
  return resourceVersion === entry.resourceVersion || Number(resourceVersion) < Number(entry.resourceVersion);
}

/** The places that the message gives reason to read live. */
export function driftedEntries(
  { check = [], seen = [] }: Message,
  entries: readonly InventoryEntry[],
): Set<InventoryEntry> {
  const targets = new Set(check);
  const drifted = new Set<InventoryEntry>();
  const byUid = new Map(entries.map((entry) => [`${entry.target}/${entry.uid}`, entry]));
  for (const driftEvent of seen) {
    const entry = byUid.get(`${driftEvent.target}/${driftEvent.uid}`);
    if (entry && !isKnown(driftEvent, entry)) drifted.add(entry);
    // An object with our mark that we do not know has taken some copy's place.
    if (!entry && driftEvent.resourceVersion) targets.add(driftEvent.target);
  }
  for (const entry of entries) if (targets.has(entry.target)) drifted.add(entry);
  return drifted;
}

/** Whether the message only reports our own writes. */
export function isOwnWrite(message: Message, entries: readonly InventoryEntry[]): boolean {
  if (!message.driftOnly || entries.some(({ state }) => state === 'error')) return false;
  return driftedEntries(message, entries).size === 0;
}
