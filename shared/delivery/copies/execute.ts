import pLimit from 'p-limit';
import type { InventoryEntry } from '../../api/delivery.ts';
import { describeRef } from '../../api/object.ts';
import { type Problem, ProblemError, waiting } from '../../api/outcome.ts';
import { TARGET } from '../../api/target.ts';
import type { Cluster } from '../../kube/cluster.ts';
import { problemOf } from '../../kube/problem.ts';
import { specHashOf } from '../../kube/version.ts';
import { assessHealth } from '../../manifests/health.ts';
import type { Context } from '../../runtime/context.ts';
import { recordProblem, SYNCED } from '../inventory/entry-state.ts';
import { type Applied, applyCopy, countRepair, storedDigest } from './apply.ts';
import type { PlanInput, Step } from './plan.ts';
import { findCopy, type Owner, removeCopy } from './remove.ts';

/** What came of a step. Without `entry`, the copy is dropped from the inventory. */
export type Result = Readonly<{
  step: Step;
  entry?: InventoryEntry;
  problem?: Problem;
  applied?: Applied;
  removed?: boolean;
}>;

type Run = Readonly<{ input: PlanInput; context: Context; dryRun: boolean }>;

const TARGETS_AT_ONCE = 128;
const COPIES_AT_ONCE = 8;

/** Carries out the steps, all targets in parallel. One target's failure is that target's result alone. */
export async function executeSteps(steps: readonly Step[], run: Run): Promise<Result[]> {
  const results = new Map<Step, Result>();
  const perform = async (step: Step): Promise<void> => {
    results.set(step, await attempt(step, run));
  };
  const busy = steps.filter(({ action }) => action !== 'leave');
  await pLimit(TARGETS_AT_ONCE).map(Map.groupBy(busy, ({ entry }) => entry.target).values(), async (own) => {
    if (own.length > 1 && !run.input.desired.ordered) return void (await pLimit(COPIES_AT_ONCE).map(own, perform));
    const applies = own.filter(({ action }) => action === 'apply');
    for (const step of [...applies, ...own.filter(({ action }) => action !== 'apply').reverse()]) await perform(step);
  });
  return steps.map((step) => results.get(step) ?? { step, entry: step.entry });
}

async function attempt(step: Step, run: Run): Promise<Result> {
  try {
    if (run.context.now() > run.context.deadline)
      throw new ProblemError(waiting('Queued', 'its turn has not come yet', 0));
    return await perform(step, run);
  } catch (error) {
    // A copy that cannot be read still counts towards the removal brake.
    if (step.action === 'request') return { step, entry: step.entry };
    const before = step.action === 'apply' ? step.before : step.entry;
    const [state, problem] = recordProblem(
      before,
      { ...problemOf(error), target: step.entry.target },
      run.context.now(),
    );
    return { step, entry: { ...step.entry, ...state }, problem };
  }
}

async function perform(step: Step, run: Run): Promise<Result> {
  const { input, context, dryRun } = run;
  const { entry } = step;
  if (step.action === 'forget') return { step };
  if (step.action === 'request' && !step.look) return { step, entry };
  if (step.action === 'abandon') {
    const exists = await context.once(`target/${entry.target}`, () =>
      context.hub.get({ ...TARGET, name: entry.target }),
    );
    if (!exists) return { step };
    throw new ProblemError(waiting('TargetInvalid', `Target ${entry.target} cannot be used; see its status`));
  }
  const cluster = await clusterOf(entry, run);
  if (step.action === 'apply') {
    const { stillCurrent } = input.desired;
    const applied = await applyCopy(cluster, step.copy, {
      known: step.before,
      readFirst: step.readFirst || dryRun,
      dryRun,
      stillCurrent,
      now: context.now(),
    });
    return { step, applied, entry: entryAfter(step, applied, input, context.now()) };
  }
  const { installation, inventory } = input;
  const owner: Owner = { installation: installation.id, policy: inventory.policy, key: inventory.key };
  if (step.action === 'remove' && !dryRun) return { step, removed: await removeCopy(cluster, entry, owner) };
  const live = await findCopy(cluster, entry, owner);
  if (step.action === 'remove') return { step, removed: Boolean(live) };
  return { step, entry: live && { ...entry, uid: live.metadata.uid, resourceVersion: live.metadata.resourceVersion } };
}

function clusterOf(entry: InventoryEntry, { input, context }: Run): Promise<Cluster> {
  const target = input.targets.get(entry.target);
  if (!target) throw new Error(`${describeRef(entry)} is meant for ${entry.target}, which is not a Target`);
  return context.fleet.cluster(target);
}

function entryAfter(
  { entry, copy }: Extract<Step, { action: 'apply' }>,
  { action, after }: Applied,
  { desired }: PlanInput,
  now: number,
): InventoryEntry {
  const assessed = desired.trackHealth || entry.stage !== undefined ? assessHealth(after) : undefined;
  const sameHealth = entry.sent === copy.digest && entry.health?.state === assessed?.state;
  const earlierRepairs = action === 'unchanged' ? entry.repairs : undefined;
  return {
    ...entry,
    ...SYNCED,
    uid: after.metadata.uid,
    resourceVersion: after.metadata.resourceVersion,
    stamp: specHashOf(after),
    sent: copy.digest,
    stored: storedDigest(copy, after),
    repairs: action === 'repaired' ? countRepair(entry.repairs, now) : earlierRepairs,
    release: undefined,
    health: assessed && { ...assessed, since: (sameHealth && entry.health?.since) || now },
  };
}
