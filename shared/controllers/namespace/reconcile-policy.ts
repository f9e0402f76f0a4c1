import pLimit from 'p-limit';
import { conditionOf } from '../../api/conditions.ts';
import type { Message } from '../../api/message.ts';
import { POLICY_FINALIZER } from '../../api/names.ts';
import { NAMESPACE_POLICY, type NamespacePolicy, type NamespacePolicyStatus } from '../../api/namespace-policy.ts';
import type { KubeObject } from '../../api/object.ts';
import { type Outcome, type Problem, waiting } from '../../api/outcome.ts';
import { parseResource } from '../../api/schema.ts';
import { recordEvent } from '../../kube/events.ts';
import { problemOf } from '../../kube/problem.ts';
import { setFinalizer, writeStatus } from '../../kube/updates.ts';
import type { Context } from '../../runtime/context.ts';
import { claimKey } from './claim.ts';
import { chosenClusters, clusterAt, coversCluster } from './clusters.ts';
import { type Findings, rollUp } from './policy-status.ts';
import { patchProblems, withTimerIfParked } from './problems.ts';
import { releaseAll } from './release.ts';
import { claimantOf, readPolicy } from './scope.ts';
import { survey } from './survey.ts';

const CLUSTERS_AT_ONCE = 16;

/** The spec is left out, so that even an invalid policy can be reported and deleted. */
type Stored = KubeObject & { status?: NamespacePolicyStatus };

/** Opens the chosen sites to the namespaces' passes, lets go of the others, and writes the status. */
export async function reconcilePolicy({ key }: Message, context: Context): Promise<Outcome> {
  const found = await readPolicy(context.hub, key);
  const policy = found && ((await setFinalizer(context.hub, found, POLICY_FINALIZER, true)) as Stored | undefined);
  if (!policy) return [];
  if (policy.metadata.deletionTimestamp) return finish(policy, context);
  let valid: NamespacePolicy;
  try {
    valid = parseResource(NAMESPACE_POLICY, policy);
  } catch (error) {
    return report(policy, { namespaces: new Map(), unread: [], problems: [problemOf(error)] }, {}, context);
  }
  const targets = await context.targets();
  const chosen = chosenClusters(valid, targets.values());
  const left = await leaveClusters(policy, chosen, context);
  const findings = await surveyClusters(valid, chosen, context);
  const missing = (valid.spec.targets?.names ?? [])
    .filter((name) => !targets.has(name))
    .map((name) => waiting('TargetMissing', `there is no Target ${name}; add it`, Number.POSITIVE_INFINITY));
  const visited = [...chosen, ...left.held].sort();
  const problems = [...missing, ...hookProblems(valid, context), ...left.problems, ...findings.problems];
  return report(policy, { ...findings, problems }, { targets: chosen.length, visited }, context);
}

/** Told here, so that a misspelt name shows before the first namespace is selected. */
function hookProblems({ spec }: NamespacePolicy, { hooks }: Context): Problem[] {
  try {
    if (spec.hook) hooks.require(spec.hook.name);
    return [];
  } catch (error) {
    return [problemOf(error)];
  }
}

async function finish(policy: Stored, context: Context): Promise<Outcome> {
  const { held, problems } = await leaveClusters(policy, [], context);
  if (held.length > 0)
    return report(policy, { namespaces: new Map(), unread: [], problems }, { visited: held }, context);
  await setFinalizer(context.hub, policy, POLICY_FINALIZER, false);
  return [];
}

/** Returns the sites for which `work` threw, and why. */
async function atEach(
  clusterNames: readonly string[],
  work: (clusterName: string) => Promise<void>,
): Promise<Map<string, Problem>> {
  const results = await pLimit(CLUSTERS_AT_ONCE).map(clusterNames, (clusterName) =>
    work(clusterName).then(
      () => [],
      (error) => [[clusterName, { ...problemOf(error), target: clusterName || undefined }] as const],
    ),
  );
  return new Map(results.flat());
}

async function leaveClusters(
  policy: Stored,
  chosen: string[],
  context: Context,
): Promise<{ held: string[]; problems: Problem[] }> {
  const { name } = policy.metadata;
  const targets = await context.targets();
  const leaving = (policy.status?.visited ?? []).filter((clusterName) => !coversCluster(chosen, clusterName, targets));
  const failed = await atEach(leaving, async (clusterName) => {
    const cluster = await clusterAt(clusterName, context);
    if (cluster) return releaseAll(cluster, await claimantOf(name, context), context.deadline);
    const message = `Target ${clusterName} was deleted, so its namespaces with the annotation ${claimKey(name)} keep this policy's finalizer; add the Target again, or lift it by hand`;
    await recordEvent(context.hub, policy, { reason: 'FinalizersLeft', message }, context.log);
  });
  const problems = [...failed.values()].map((problem) => ({
    ...problem,
    message: `finalizers are still to be lifted: ${problem.message}`,
  }));
  return { held: [...failed.keys()], problems };
}

async function surveyClusters(
  policy: NamespacePolicy,
  clusterNames: readonly string[],
  context: Context,
): Promise<Findings> {
  const claimant = await claimantOf(policy.metadata.name, context);
  const namespaces = new Map<string, boolean>();
  const failed = await atEach(clusterNames, async (clusterName) => {
    const cluster = await clusterAt(clusterName, context);
    const surveyed = cluster ? await survey({ policy, clusterName, cluster, claimant, context }) : [];
    for (const [id, settled] of surveyed) namespaces.set(id, settled);
  });
  return { namespaces, unread: [...failed.keys()], problems: [...failed.values()] };
}

async function report(
  policy: Stored,
  findings: Findings,
  extra: NamespacePolicyStatus,
  context: Context,
): Promise<Outcome> {
  const { summary, stale } = rollUp(policy, findings);
  const status = { ...summary, ...extra };
  const before = policy.status?.problems ?? [];
  const since = Date.parse(conditionOf({ ...policy, status })?.lastTransitionTime ?? '');
  const outcome = findings.problems.map((problem) => {
    const known = before.some(({ reason }) => reason === problem.reason);
    return { ...problem, since, known };
  });
  const stall = outcome.find(({ kind, known }) => kind === 'stalled' && !known);
  if (stall) await recordEvent(context.hub, policy, stall, context.log);
  await writeStatus(context.hub, policy, { ...policy.status, ...status }, 'troubles');
  if (stale.length > 0) await patchProblems(context.hub, policy, Object.fromEntries(stale.map((id) => [id, null])));
  return outcome.flatMap(withTimerIfParked);
}
