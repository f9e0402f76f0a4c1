import { type Inventory, type InventoryEntry, MAX_ENTRIES, MAX_ENTRY_NAME_BYTES } from '../../api/delivery.ts';
import { withMark } from '../../api/marks.ts';
import type { Message } from '../../api/message.ts';
import { describeRef, groupKind, type Kind, type KubeObject, refOf } from '../../api/object.ts';
import { type Problem, stalled } from '../../api/outcome.ts';
import type { PolicySpec } from '../../api/policy.ts';
import { choosesTarget, type Target } from '../../api/target.ts';
import type { Installation } from '../../fleet/installation.ts';
import { carryOver } from '../../manifests/field-sets.ts';
import { keyedDigest } from '../../support/hash.ts';
import { isObject } from '../../support/json.ts';
import { entryId } from '../inventory/deliveries.ts';
import { nextEntryState } from '../inventory/entry-state.ts';
import { awaitsPermit, gateOf, removalOf, shieldedBy } from '../inventory/summary.ts';
import type { Copy } from './apply.ts';
import type { DesiredCopy, DesiredState } from './desired-state.ts';
import { driftedEntries } from './drift.ts';

/** What is to happen at one place. `place` is its record before anything is sent, `before` the stored one. */
export type Step =
  | Readonly<{ action: 'leave'; entry: InventoryEntry }>
  | Readonly<{ action: 'apply'; entry: InventoryEntry; before?: InventoryEntry; copy: Copy; readFirst: boolean }>
  | Readonly<{ action: 'remove'; entry: InventoryEntry }>
  /** Unwanted, but not yet permitted to go. */
  | Readonly<{ action: 'request'; entry: InventoryEntry; look: boolean }>
  /** Its Target has gone. */
  | Readonly<{ action: 'abandon'; entry: InventoryEntry }>
  | Readonly<{ action: 'forget'; entry: InventoryEntry }>;

export type PlanInput = Readonly<{
  message: Message;
  desired: DesiredState;
  inventory: Inventory;
  spec: Partial<PolicySpec>;
  permits: readonly string[];
  /** The hub was restored from a backup, so a missing source may only be late. */
  restored: boolean;
  targets: ReadonlyMap<string, Target>;
  installation: Installation;
}>;

/** Deleting one of these deletes other objects, or data. */
const KEPT_BY_DEFAULT = new Set([
  'Namespace',
  'CustomResourceDefinition.apiextensions.k8s.io',
  'PersistentVolume',
  'PersistentVolumeClaim',
  'VolumeSnapshot.snapshot.storage.k8s.io',
  'VolumeSnapshotContent.snapshot.storage.k8s.io',
]);

const GATED = 'it is no longer wanted, but stays until the rollout reaches this target';

function keeps({ deletion }: Partial<PolicySpec>, kind: Kind): boolean {
  return deletion ? deletion === 'Keep' : KEPT_BY_DEFAULT.has(groupKind(kind));
}

/** Targets in no stage come last. */
export function stageOf({ rollout }: Partial<PolicySpec>, target: Target | undefined): number | undefined {
  if (!rollout || !target) return undefined;
  const index = rollout.stages.findIndex((stage) => choosesTarget(stage.targets, target));
  return index < 0 ? rollout.stages.length : index;
}

/** Server-side apply never removes a key that was sent as stringData. */
export function withoutStringData(object: KubeObject): KubeObject {
  const { stringData, ...rest } = object;
  if (groupKind(object) !== 'Secret' || !isObject(stringData)) return object;
  const encoded = Object.entries(stringData).map(([key, text]) => [key, Buffer.from(String(text)).toString('base64')]);
  return { ...rest, data: { ...(object.data as object), ...Object.fromEntries(encoded) } };
}

/** Most targets get the very same object, which is then marked and hashed once. */
function copyMaker({ desired, inventory, spec, installation }: PlanInput): (wanted: DesiredCopy) => Copy {
  const mark = { installation: installation.id, policy: inventory.policy, source: desired.source, key: inventory.key };
  const { digestKey } = installation;
  const made = new Map<KubeObject, Pick<Copy, 'object' | 'digest'>>();
  return (wanted) => {
    const { target, ignore = [], createNamespace = false } = wanted;
    let content = made.get(wanted.object);
    if (!content) {
      const object = withMark(withoutStringData(wanted.object), mark);
      content = { object, digest: keyedDigest(digestKey, carryOver(object, ignore, undefined)) };
      made.set(wanted.object, content);
    }
    return {
      ...content,
      target,
      mark,
      digestKey,
      ignore,
      createNamespace,
      defaulted: wanted.defaulted,
      isSource: wanted.isSource,
      keep: wanted.keep ?? keeps(spec, wanted.object),
      existing: wanted.existing ?? spec.existing ?? 'Refuse',
      immutable: wanted.immutable ?? spec.immutable ?? 'Report',
    };
  };
}

function limitsOn({ copies }: DesiredState, stored: readonly InventoryEntry[]): Problem[] {
  const ids = new Set<string>();
  const twice = new Map<string, Problem>();
  for (const { target, object } of copies) {
    const id = entryId(target, refOf(object));
    const message = `${describeRef(refOf(object))} is given twice for ${target}; remove one`;
    if (ids.has(id)) twice.set(target, { ...stalled('DuplicateObject', message), target });
    ids.add(id);
  }
  // Copies on their way out need room too, but must not stop their own removal.
  const all = new Set([...ids, ...stored.map((entry) => entryId(entry.target, entry))]);
  const many = ids.size > MAX_ENTRIES || all.size > MAX_ENTRIES * 1.5;
  const bytes = all.values().reduce((sum, id) => sum + Buffer.byteLength(id), 0);
  if (!many && bytes <= MAX_ENTRY_NAME_BYTES) return [...twice.values()];
  const excess = many
    ? `${all.size} copies for one key are more than the limit of ${MAX_ENTRIES}`
    : `the names of ${all.size} copies for one key take more than ${MAX_ENTRY_NAME_BYTES / 1000} kB`;
  return [stalled('TooManyCopies', `${excess}; split the policy`)];
}

/** Decides, with no I/O, what happens at each place that is wanted or recorded. */
export function planSteps(input: PlanInput): { steps: Step[]; blocked: Problem[] } {
  const { desired, inventory, message, targets } = input;
  const blocked = [...desired.blocked, ...limitsOn(desired, inventory.places)];
  const isBlocked = shieldedBy(blocked);
  const isFrozen = shieldedBy(blocked.filter(({ partial }) => !partial));
  const driftedSet = driftedEntries(message, inventory.places);
  const unclaimed = new Map(inventory.places.map((entry) => [entryId(entry.target, entry), entry]));
  const makeCopy = copyMaker(input);
  const gate = gateOf(inventory);
  const openStage = gate && input.permits.includes(gate.token) ? gate.stage : undefined;

  const inCluster = new Map(inventory.places.map((entry) => [entryId(entry.clusterId ?? '?', entry), entry]));
  const desiredInCluster = new Set<string>();
  const wanted = desired.copies
    .filter(({ target }) => !isFrozen(target))
    .map((item) => {
      const ref = refOf(item.object);
      const clusterId = targets.get(item.target)?.status?.clusterId;
      // A cluster that is registered twice may have got this copy under its other name.
      const stored = inCluster.get(entryId(clusterId ?? '', ref)) ?? unclaimed.get(entryId(item.target, ref));
      unclaimed.delete(entryId(item.target, ref));
      desiredInCluster.add(entryId(clusterId ?? '', ref));
      // A rebuilt cluster holds none of what we sent to the old one.
      const before = stored?.clusterId && clusterId && stored.clusterId !== clusterId ? undefined : stored;
      return desiredStep(input, makeCopy(item), before, { drifted: !!stored && driftedSet.has(stored), openStage });
    });

  const gated = new Set(wanted.filter(({ entry }) => entry.release?.open === false).map(({ entry }) => entry.target));
  const permitted = input.permits.includes(removalOf(inventory)?.token ?? '');
  const unwanted = [...unclaimed.values()].map((entry): Step => {
    const drifted = driftedSet.has(entry);
    if (!entry.clusterId || desiredInCluster.has(entryId(entry.clusterId, entry))) return { action: 'forget', entry };
    if (!targets.has(entry.target)) return { action: 'abandon', entry };
    // What is held there may be this copy's replacement.
    if (gated.has(entry.target)) {
      return {
        action: 'leave',
        entry: { ...entry, ...nextEntryState(entry, 'held', 'Held', GATED), removal: undefined, release: undefined },
      };
    }
    if (!isBlocked(entry.target)) return pruneStep(input, entry, { drifted, permitted });
    return { action: 'leave', entry: drifted && entry.state === 'synced' ? { ...entry, state: 'pending' } : entry };
  });
  return { steps: [...wanted, ...unwanted], blocked };
}

function desiredStep(
  { spec, targets, desired }: PlanInput,
  copy: Copy,
  before: InventoryEntry | undefined,
  { drifted, openStage }: { drifted: boolean; openStage?: number },
): Step {
  const { target, digest } = copy;
  const stage = stageOf(spec, targets.get(target));
  const entry: InventoryEntry = {
    state: 'pending',
    ...before,
    target,
    ...refOf(copy.object),
    keep: copy.keep === keeps(spec, copy.object) ? undefined : copy.keep,
    removal: undefined,
    stage,
  };
  if (stage && entry.sent !== digest) {
    const open = entry.release?.digest === digest && (entry.release.open || stage === openStage);
    entry.release = { digest, open };
    const name = spec.rollout?.stages[stage]?.name ?? 'the last';
    const held = nextEntryState(before, 'held', 'Held', `rollout stage ${name} has not opened for this change`);
    if (!open) return { action: 'leave', entry: { ...entry, ...held } };
  } else {
    entry.release = undefined;
  }
  const lacksHealth = (desired.trackHealth || stage !== undefined) && !entry.health;
  if (entry.state === 'synced' && entry.sent === digest && !drifted && !lacksHealth) return { action: 'leave', entry };
  // A copy with a status moves on without us, so a blind write would mostly meet a conflict.
  const stale =
    drifted || lacksHealth || entry.state !== 'synced' || entry.stamp !== undefined || copy.ignore.length > 0;
  return { action: 'apply', entry, before, copy, readFirst: entry.clusterId !== undefined && stale };
}

function pruneStep(
  { desired, spec, restored, targets }: PlanInput,
  stored: InventoryEntry,
  { drifted, permitted }: { drifted: boolean; permitted: boolean },
): Step {
  const rebuilt = (targets.get(stored.target)?.status?.clusterId ?? stored.clusterId) !== stored.clusterId;
  if (rebuilt || desired.state === 'released' || (stored.keep ?? keeps(spec, stored)))
    return { action: 'forget', entry: stored };
  const removal = stored.removal === 'permitted' || (permitted && awaitsPermit(stored)) ? 'permitted' : 'requested';
  const entry: InventoryEntry = { ...stored, removal, stage: undefined, release: undefined };
  const atOnce = desired.removeAtOnce || (desired.state === 'gone' && !restored);
  if (removal === 'permitted' || atOnce) return { action: 'remove', entry };
  const why = desired.state === 'gone' ? 'has no source since the hub was restored' : 'is no longer selected';
  const held = nextEntryState(
    stored,
    'held',
    'RemovalHeld',
    `${describeRef(entry)} on ${entry.target} ${why}, and waits for the removal brake`,
  );
  return { action: 'request', entry: { ...entry, ...held }, look: drifted || !awaitsPermit(stored) };
}
