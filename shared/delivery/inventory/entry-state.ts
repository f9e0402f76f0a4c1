import type { InventoryEntry } from '../../api/delivery.ts';
import { isSameProblem, type Problem } from '../../api/outcome.ts';
import { truncate } from '../../support/text.ts';

export type EntryState = Pick<InventoryEntry, 'state' | 'reason' | 'message' | 'since'>;

export const SYNCED: EntryState = { state: 'synced', reason: undefined, message: undefined, since: undefined };

const MAX_MESSAGE_LENGTH = 600;

type Cause = Readonly<{ kind: EntryState['state']; reason: string; message: string }>;

function continues(before: EntryState | undefined, cause: Cause): boolean {
  return isSameProblem(before && { kind: before.state, reason: before.reason }, cause);
}

/** Keeps `since` while the cause stays, so that a retry which changes nothing writes nothing. */
export function nextEntryState(before: EntryState | undefined, cause: Cause, now: number): EntryState {
  return {
    state: cause.kind,
    reason: cause.reason,
    message: truncate(cause.message, MAX_MESSAGE_LENGTH),
    since: continues(before, cause) ? before?.since : now,
  };
}

/** Returns the problem as the inventory stores it, and as the queue needs it: with its age, and whether it is new. */
export function recordProblem(before: EntryState | undefined, problem: Problem, now: number): [EntryState, Problem] {
  const state = nextEntryState(before, problem, now);
  // A Target's probe queues the keys whose Deliveries are parked on it.
  return [state, { ...problem, since: state.since, known: continues(before, problem), wokenByTarget: true }];
}
