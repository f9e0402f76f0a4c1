import type { InventoryEntry } from '../../api/delivery.ts';
import { MADE_BY_ANNOTATION, type Mark } from '../../api/marks.ts';
import { describeRef, type KubeObject, NAMESPACE, refOf } from '../../api/object.ts';
import { ProblemError, stalled, waiting } from '../../api/outcome.ts';
import type { PolicySpec } from '../../api/policy.ts';
import type { Cluster } from '../../kube/cluster.ts';
import { failedWith, ignoring } from '../../kube/errors.ts';
import { applyObject, deleteForReplacement } from '../../kube/writes.ts';
import { contentOf } from '../../manifests/content.ts';
import { carryOver, hasSameContent, lastRival, ownedFields, soleOwnership } from '../../manifests/field-sets.ts';
import { keyedDigest } from '../../support/hash.ts';
import { sameJson } from '../../support/json.ts';
import type { DesiredCopy } from './desired-state.ts';
import { claimOn } from './ownership.ts';

/** One copy, ready to send. */
export type Copy = Pick<DesiredCopy, 'defaulted' | 'isSource'> &
  Readonly<{
    target: string;
    /** The object to apply, with kubeferry's ownership labels and annotations. */
    object: KubeObject;
    mark: Mark;
    /** The keyed digest of `object`, less its ignored fields. */
    digest: string;
    digestKey: string;
    ignore: readonly string[];
    createNamespace: boolean;
    keep: boolean;
    existing: PolicySpec['existing'];
    immutable: PolicySpec['immutable'];
  }>;

export type ApplyOptions = Readonly<{
  /** The copy's inventory entry, if it has one. */
  known?: InventoryEntry;
  /** The inventory may be out of date, so read the live object before writing. */
  readFirst: boolean;
  dryRun?: boolean;
  stillCurrent?(): Promise<boolean>;
  now: number;
}>;

export type Applied = Readonly<{
  action: 'created' | 'updated' | 'repaired' | 'adopted' | 'recreated' | 'unchanged';
  /** What was there, if it was read. */
  before?: KubeObject;
  after: KubeObject;
}>;

const ATTEMPTS = 3;

/** This many repairs in quick succession mean that another controller manages the same fields. */
const FIGHT_REPAIRS = 5;
const FIGHT_WINDOW_MS = 60_000;

export function storedDigest(copy: Copy, live: KubeObject): string {
  return keyedDigest(copy.digestKey, carryOver(ownedFields(live), copy.ignore, undefined));
}

function fightPauseMs(count: number): number {
  return count < FIGHT_REPAIRS ? 0 : Math.min(10_000 * 2 ** (count - FIGHT_REPAIRS), 300_000);
}

export function countRepair(repairs: InventoryEntry['repairs'], now: number): InventoryEntry['repairs'] {
  const continues = repairs && now - repairs.last < fightPauseMs(repairs.count) + FIGHT_WINDOW_MS;
  return { count: continues ? repairs.count + 1 : 1, last: now };
}

/** Makes one copy match. Every write is conditional on the uid and version that were last seen. */
export async function applyCopy(cluster: Cluster, copy: Copy, options: ApplyOptions): Promise<Applied> {
  for (let attempt = 1; ; attempt++) {
    try {
      const blind = attempt === 1 && !options.readFirst;
      return await (blind ? writeUnseen(cluster, copy, options) : readThenWrite(cluster, copy, options));
    } catch (error) {
      const lookAgain =
        failedWith(error, 'Conflict') || (failedWith(error, 'Immutable') && attempt === 1 && !options.readFirst);
      if (!lookAgain || attempt === ATTEMPTS) throw error;
    }
  }
}

async function writeUnseen(cluster: Cluster, copy: Copy, { known, dryRun }: ApplyOptions): Promise<Applied> {
  if (!known?.uid) return { action: 'created', after: await create(cluster, copy, dryRun) };
  const after = await applyObject(cluster, copy.object, known, { dryRun });
  return { action: 'updated', after };
}

async function readThenWrite(cluster: Cluster, copy: Copy, options: ApplyOptions): Promise<Applied> {
  const { known, dryRun } = options;
  const live = await cluster.get(refOf(copy.object));
  const identical = live !== undefined && copy.existing === 'AdoptIfIdentical' && isIdentical(copy, live);
  const claim = live ? claimOn(copy, live, known, identical) : 'ours';
  const sentAlready = known?.sent === copy.digest && known.uid !== undefined;
  if (live && sentAlready && known.uid === live.metadata.uid && known.stored === storedDigest(copy, live)) {
    return { action: 'unchanged', before: live, after: live };
  }
  if (sentAlready) refuseToFight(copy, known, live, options.now);
  if (!live && known?.reason === 'NamespaceMissing') await requireNamespace(cluster, copy);
  // Another handler may have written something newer, and ours would be a step back.
  if (options.stillCurrent && !(await options.stillCurrent())) {
    throw new ProblemError(waiting('Superseded', 'the source changed while it was being applied', 0));
  }
  if (!live) return { action: sentAlready ? 'repaired' : 'created', after: await create(cluster, copy, dryRun) };
  try {
    const after = await update(cluster, copy, live, options);
    return { action: claim === 'adopt' ? 'adopted' : sentAlready ? 'repaired' : 'updated', before: live, after };
  } catch (error) {
    if (!failedWith(error, 'Immutable')) throw error;
    return {
      action: 'recreated',
      before: live,
      after: await recreate(cluster, copy, live, { cause: error.message, dryRun }),
    };
  }
}

/** A manifest lacks the server's defaults, so only an object from an API server can be compared exactly. */
function isIdentical({ object, ignore, defaulted }: Copy, live: KubeObject): boolean {
  const compared = (whole: KubeObject): KubeObject => ({
    ...carryOver(whole, ignore, undefined),
    metadata: { name: '' },
  });
  if (!hasSameContent(compared(object), compared(live))) return false;
  return !defaulted || sameJson(compared(object), compared(contentOf(live)));
}

function refuseToFight(copy: Copy, { repairs }: InventoryEntry, live: KubeObject | undefined, now: number): void {
  const leftMs = repairs ? repairs.last + fightPauseMs(repairs.count) - now : 0;
  if (leftMs <= 0) return;
  const rival = live ? `keeps being changed by ${lastRival(live) ?? 'someone else'}` : 'keeps being deleted';
  const fix = 'repairs are slowed; stop the other writer, or list its fields in spec.ignore';
  throw new ProblemError(
    waiting('FieldConflict', `${describeRef(refOf(copy.object))} on ${copy.target} ${rival}; ${fix}`, leftMs / 1000),
  );
}

/** Spares the target a write that is bound to fail, each time the timer fires. */
async function requireNamespace(cluster: Cluster, copy: Copy): Promise<void> {
  const name = copy.object.metadata.namespace;
  if (
    name &&
    !copy.createNamespace &&
    !(await cluster.get({ ...NAMESPACE, name }, { metadataOnly: true }).catch(unknownIsPresent))
  ) {
    throw namespaceMissing(copy);
  }
}

function unknownIsPresent(error: unknown): true {
  return ignoring('Forbidden')(error) ?? true;
}

function namespaceMissing({ object, target }: Copy): ProblemError {
  const message = `namespace ${object.metadata.namespace} does not exist on ${target}; create it, or set spec.namespace.create`;
  return new ProblemError(waiting('NamespaceMissing', message));
}

async function create(cluster: Cluster, copy: Copy, dryRun?: boolean): Promise<KubeObject> {
  const created = await applyObject(cluster, copy.object, undefined, { dryRun }).catch(ignoring('NamespaceMissing'));
  if (created) return created;
  if (!copy.createNamespace) throw namespaceMissing(copy);
  const metadata = {
    name: copy.object.metadata.namespace ?? '',
    annotations: { [MADE_BY_ANNOTATION]: copy.mark.installation },
  };
  await cluster.create({ ...NAMESPACE, metadata }, { dryRun }).catch(ignoring('AlreadyExists'));
  return dryRun ? copy.object : applyObject(cluster, copy.object, undefined);
}

async function update(
  cluster: Cluster,
  copy: Copy,
  live: KubeObject,
  { known, dryRun }: ApplyOptions,
): Promise<KubeObject> {
  const object = carryOver(copy.object, copy.ignore, ownedFields(live));
  const applied = await applyObject(cluster, object, live.metadata, { dryRun });
  const managedFields = known?.uid === live.metadata.uid || dryRun ? undefined : soleOwnership(applied);
  if (!managedFields) return applied;
  return cluster.patch(refOf(live), { metadata: { resourceVersion: applied.metadata.resourceVersion, managedFields } });
}

async function recreate(
  cluster: Cluster,
  copy: Copy,
  live: KubeObject,
  { cause, dryRun }: { cause: string; dryRun?: boolean },
): Promise<KubeObject> {
  if (copy.immutable !== 'Recreate' || copy.keep) {
    const needs = copy.keep ? 'spec.immutable: Recreate and spec.deletion: Delete' : 'spec.immutable: Recreate';
    throw new ProblemError(stalled('Immutable', `${cause}; delete the copy, or set ${needs}`));
  }
  if ((await deleteForReplacement(cluster, live, copy.object, { dryRun })) === 'terminating') {
    throw new ProblemError(waiting('Terminating', `${describeRef(refOf(live))} on ${copy.target} is being replaced`));
  }
  return dryRun ? copy.object : create(cluster, copy);
}
