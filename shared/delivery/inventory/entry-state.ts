import type { InventoryEntry, ProblemRecord } from '../../api/delivery.ts';
import type { Problem } from '../../api/outcome.ts';
import { truncate } from '../../support/text.ts';

export type EntryState = Pick<InventoryEntry, 'state' | 'reason' | 'message' | 'since'>;

export const SYNCED: EntryState = { state: 'synced', reason: undefined, message: undefined, since: undefined };

const MAX_MESSAGE_LENGTH = 600;

/** Keeps `since` while the cause stays, so that a retry which changes nothing writes nothing. */
export function nextEntryState(
  before: EntryState | undefined,
  state: EntryState['state'],
  reason: string,
  message: string,
): EntryState {
  const same = before?.state === state && (before.reason === reason || state === 'parked');
  return { state, reason, message: truncate(message, MAX_MESSAGE_LENGTH), since: same ? before.since : Date.now() };
}

/** A problem as the inventory records it, and as the queue needs it: with its age, and whether it is news. */
export function recordProblem(
  before: InventoryEntry | ProblemRecord | undefined,
  problem: Problem,
  target?: string,
): [EntryState, Problem] {
  const state = nextEntryState(before, problem.kind, problem.reason, problem.message);
  return [state, { ...problem, target, since: state.since, known: state.since === before?.since }];
}
