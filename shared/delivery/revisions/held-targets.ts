import type { Inventory, InventoryEntry } from '../../api/delivery.ts';
import { refOf } from '../../api/object.ts';
import { problemOf } from '../../kube/problem.ts';
import type { DesiredState } from '../copies/desired-state.ts';
import { driftedEntries } from '../copies/drift.ts';
import type { Result } from '../copies/execute.ts';
import { type PlanInput, type Planned, planSteps, type Step, stageOf } from '../copies/plan.ts';
import { entryId } from '../inventory/deliveries.ts';
import { SYNCED } from '../inventory/entry-state.ts';
import { blockedBy } from '../inventory/summary.ts';
import { revisionOfStage } from './history.ts';

/** A plan in which targets that wait for a change are brought to the revision that they are meant to hold meanwhile. */
export type HeldPlan = Readonly<{
  input: PlanInput;
  planned: Planned;
  /** By target: the part of the earlier revision that it is brought to. */
  parts: ReadonlyMap<string, string | undefined>;
  /** The entries as the gate has held them, by `entryId`. */
  holds: ReadonlyMap<string, InventoryEntry>;
}>;

const idOf = (entry: InventoryEntry): string => entryId(entry.target, entry);

/** A target whose copies are all in place needs no earlier revision, which may be costly to render. */
function targetsToRepair({ desired, inventory, message, targets }: PlanInput, { steps, gate }: Planned): string[] {
  const drifted = driftedEntries(message, inventory.places);
  const stored = Map.groupBy(inventory.places, ({ target }) => target);
  return [...new Set(steps.map(({ entry }) => entry.target))].filter((target) => {
    if (!gate.holdsOn(target)) return false;
    const entries = stored.get(target) ?? [];
    const isNew = !entries.some(({ uid, clusterId }) => uid && clusterId === targets.get(target)?.status?.clusterId);
    const isUnfinished =
      entries.some(({ state, clusterId }) => clusterId && state !== 'synced' && state !== 'held') ||
      inventory.blockers.some((problem) => problem.target === target);
    const hasOwnRevision = inventory.revisions?.[target] !== desired.part;
    return isNew || isUnfinished || (hasOwnRevision && entries.some((entry) => drifted.has(entry)));
  });
}

async function earlierStates(input: PlanInput, names: readonly string[]): Promise<[DesiredState, string[]][]> {
  const { desired, inventory, spec, targets } = input;
  if (!desired.earlier || names.length === 0) return [];
  const revisions = (await desired.earlier.history()).filter(({ tooLarge }) => !tooLarge);
  const byRevision = Map.groupBy(names, (target) => {
    const stage = stageOf(spec, targets.get(target));
    const own = revisions.find(({ parts }) => parts.includes(inventory.revisions?.[target] ?? ''));
    return (own ?? (stage === undefined ? undefined : revisionOfStage(revisions, stage)))?.number;
  });
  const states: [DesiredState, string[]][] = [];
  for (const [number, held] of byRevision) {
    // A revision that can no longer be rendered leaves its targets as they are.
    const state = await (number ? desired.earlier.stateAt(number) : undefined)?.catch((error) => {
      if (problemOf(error).kind === 'error') throw error;
    });
    if (state?.state === 'selected') states.push([state, held]);
  }
  return states;
}

export async function planWithHeldTargets(input: PlanInput): Promise<HeldPlan> {
  const { desired, inventory } = input;
  const planned = planSteps(input);
  const states = await earlierStates(input, desired.earlier ? targetsToRepair(input, planned) : []);
  const parts = new Map(states.flatMap(([{ part }, held]) => held.map((target) => [target, part] as const)));
  if (states.length === 0) return { input, planned, parts, holds: new Map() };

  const own = <T extends { target?: string }>(of: (state: DesiredState) => readonly T[] | undefined): T[] =>
    states.flatMap(([state, held]) => of(state)?.filter(({ target }) => held.includes(target ?? '')) ?? []);
  // A release that is installed is never upgraded here, since that would run its hooks.
  const releases = own(({ releases }) => releases).filter(
    ({ release }) => release.start === 'resume' || release.progress.operation === 'install',
  );
  const copies = own(({ copies }) => copies).filter(
    ({ helm }) => !helm || releases.some(({ release }) => release.id === helm.release),
  );
  const earlier: PlanInput = {
    ...input,
    desired: {
      ...desired,
      copies,
      releases,
      blocked: own(({ blocked }) => blocked),
      openStages: Number.POSITIVE_INFINITY,
      stillCurrent: undefined,
    },
    inventory: { ...inventory, places: inventory.places.map(withoutHold) },
  };
  const repair = planSteps(earlier);
  const wanted = new Set(copies.map(({ target, object }) => entryId(target, refOf(object))));
  const holds = new Map(
    planned.steps.flatMap(({ action, entry }) =>
      action === 'leave' && entry.state === 'held' ? [[idOf(entry), entry] as const] : [],
    ),
  );
  const repairs = repair.steps
    .filter((step) => wanted.has(idOf(step.entry)) && givesWhatItHad(step))
    .map((step): Step => ({ ...step, entry: { ...step.entry, release: holds.get(idOf(step.entry))?.release } }));
  const repaired = new Set(repairs.map(({ entry }) => idOf(entry)));
  // Each repair takes the place of the step that it replaces, so that the inventory keeps its order.
  const steps = [...new Map([...planned.steps, ...repairs].map((step) => [idOf(step.entry), step])).values()];
  // The releases of the change that is held must not start, so what they would apply waits too.
  const waits = (step: Step): boolean => step.action === 'apply' && !!step.copy.helm && !repaired.has(idOf(step.entry));
  return {
    input: { ...input, desired: { ...desired, copies, releases: desired.releases && releases } },
    planned: {
      ...planned,
      steps: steps.map((step) => (waits(step) ? { action: 'leave', entry: step.entry } : step)),
      isRepair: true,
    },
    parts,
    holds,
  };
}

function withoutHold(entry: InventoryEntry): InventoryEntry {
  if (entry.state !== 'held') return entry;
  return { ...entry, ...SYNCED, state: entry.uid ? 'synced' : 'pending' };
}

/** A revision may render otherwise today, with a target's new labels for one. That is a change, and no repair. */
function givesWhatItHad(step: Step): boolean {
  return step.action !== 'apply' || step.entry.sent === undefined || step.entry.sent === step.copy.digest;
}

/** A copy that has been repaired still waits for its change. */
export function stillHeld(result: Result, { holds }: HeldPlan): Result {
  const held = result.entry?.state === 'synced' && holds.get(idOf(result.entry));
  if (!held || !result.entry) return result;
  const { state, reason, message, since, release } = held;
  return { ...result, entry: { ...result.entry, state, reason, message, since, release } };
}

/** The part of a revision that each target now holds in full. */
export function partsHeld(
  { input: { desired, inventory }, planned, parts }: HeldPlan,
  { places, blockers }: Pick<Inventory, 'places' | 'blockers'>,
): Inventory['revisions'] {
  if (!desired.earlier) return undefined;
  const isBlocked = blockedBy(blockers);
  const held = [...Map.groupBy(places, ({ target }) => target)].flatMap(([target, entries]) => {
    const isInPlace = !isBlocked(target) && entries.every(({ state }) => state === 'synced' || state === 'held');
    const reached = planned.gate.holdsOn(target) ? entries.some(({ uid }) => uid) && parts.get(target) : desired.part;
    const part = (isInPlace && reached) || inventory.revisions?.[target];
    return part ? [[target, part] as const] : [];
  });
  return held.length > 0 ? Object.fromEntries(held) : undefined;
}
