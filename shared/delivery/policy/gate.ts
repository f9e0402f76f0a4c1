import type { Inventory, InventoryEntry } from '../../api/delivery.ts';
import { describeRef } from '../../api/object.ts';
import type { PolicySpec } from '../../api/policy.ts';
import type { DesiredState } from '../copies/desired-state.ts';
import { nextEntryState } from '../inventory/entry-state.ts';
import { awaitsPermit, gateOf, removalOf } from '../inventory/summary.ts';

export type GateInput = Readonly<{
  desired: DesiredState;
  inventory: Inventory;
  spec: Partial<PolicySpec>;
  /** From the policy's status. See `decidePermits`. */
  permits: readonly string[];
  /** The hub was restored from a backup, so a missing source may only be late. */
  restored: boolean;
  now: number;
}>;

/** The answer, and the inventory entry with the record of it. */
export type Admission = Readonly<{ open: boolean; entry: InventoryEntry }>;

/**
 * Answers, for one key, whether a change may go to a target now. A change that may not is recorded as held. The policy
 * then counts what all of its keys hold, and lists a permit that names exactly those entries or that content.
 */
export class Gate {
  readonly #input: GateInput;
  readonly #openStage: number | undefined;
  readonly #removalPermitted: boolean;
  /** The targets for which `admitApply` has held a change. */
  readonly #heldTargets = new Set<string>();

  constructor(input: GateInput) {
    const { inventory, permits } = input;
    const waiting = gateOf(inventory);
    this.#input = input;
    this.#openStage = waiting && permits.includes(waiting.token) ? waiting.stage : undefined;
    this.#removalPermitted = permits.includes(removalOf(inventory)?.token ?? '');
  }

  /** Whether a change to this target has been held so far. */
  holdsOn(target: string): boolean {
    return this.#heldTargets.has(target);
  }

  /** New content waits for the policy's dependencies, and until its rollout stage has opened. */
  admitApply(entry: InventoryEntry, digest: string): Admission {
    const { stage, release } = entry;
    const { desired, now } = this.#input;
    if (desired.awaits && entry.sent !== digest) {
      this.#heldTargets.add(entry.target);
      return { open: false, entry: { ...entry, ...nextEntryState(entry, desired.awaits, now) } };
    }
    const { rollout } = this.#input.spec;
    const openStages = Math.max(desired.openStages ?? 0, rollout?.stages[0]?.approval ? 0 : 1);
    if (stage === undefined || stage < openStages || entry.sent === digest)
      return { open: true, entry: { ...entry, release: undefined } };
    const open = release?.digest === digest && (release.open || stage === this.#openStage);
    const released = { ...entry, release: { digest, open } };
    if (open) return { open, entry: released };
    this.#heldTargets.add(entry.target);
    const name = rollout?.stages[stage]?.name;
    const cause = name
      ? `rollout stage ${name} has not opened for this change`
      : 'this target is in no rollout stage, so it gets this change after all of the stages';
    return this.#hold(released, 'Held', cause);
  }

  /** A copy stays while a change is held on its target, since that change may be its replacement. */
  holdForReplacement(entry: InventoryEntry): InventoryEntry | undefined {
    if (!this.#heldTargets.has(entry.target)) return undefined;
    const cause = 'it is no longer selected, but stays until the change that is held reaches this target';
    return this.#hold({ ...entry, removal: undefined, release: undefined }, 'Held', cause).entry;
  }

  /** A copy that is no longer selected waits for the removal brake. Any other goes at once, unless there is a budget. */
  admitRemoval(stored: InventoryEntry): Admission {
    const { desired, restored, spec } = this.#input;
    const askedFor = desired.removeAtOnce || (desired.state === 'gone' && !restored);
    const permitted = stored.removal === 'permitted' || (this.#removalPermitted && awaitsPermit(stored));
    const removal = permitted ? 'permitted' : 'requested';
    const entry: InventoryEntry = {
      ...stored,
      removal,
      budgetOnly: (askedFor && !!spec.removalBudget) || undefined,
      stage: undefined,
      release: undefined,
    };
    if (permitted || (askedFor && !spec.removalBudget)) return { open: true, entry };
    const unasked = desired.state === 'gone' ? 'has no source since the hub was restored' : 'is no longer selected';
    const why = askedFor ? 'is to be removed' : unasked;
    const cause = `${describeRef(entry)} on ${entry.target} ${why}, and waits for the removal brake`;
    return this.#hold(entry, 'RemovalHeld', cause);
  }

  #hold(entry: InventoryEntry, reason: string, message: string): Admission {
    const held = nextEntryState(entry, { kind: 'held', reason, message }, this.#input.now);
    return { open: false, entry: { ...entry, ...held } };
  }
}
