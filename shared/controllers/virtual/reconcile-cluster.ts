import { groupKind, NAMESPACE } from '../../api/object.ts';
import { type Outcome, ProblemError, waiting } from '../../api/outcome.ts';
import type { SyncerName, VirtualCluster, VirtualClusterStatus } from '../../api/virtual-cluster.ts';
import { ignoring } from '../../kube/errors.ts';
import { problemOf } from '../../kube/problem.ts';
import type { Context } from '../../runtime/context.ts';
import type { ReconcileRequest } from '../../runtime/resource-reconciler.ts';
import type { ReconcileResult } from '../../runtime/resource-status.ts';
import { checkSettings, checkTargets } from './checks.ts';
import { isServed } from './crds.ts';
import { planOf } from './plan.ts';
import { connect, controlService, type Scope } from './scope.ts';
import { CSI_KINDS, resolveSyncers } from './sync-list.ts';
import { buildSyncers } from './syncers/index.ts';

type Result = ReconcileResult<VirtualClusterStatus>;

/** The VirtualCluster's own key checks the settings, and then lets the syncers start. */
export async function reconcileCluster({ object: policy, context }: ReconcileRequest<VirtualCluster>): Promise<Result> {
  try {
    return await accept(policy, context);
  } catch (error) {
    const problem = problemOf(error);
    // Only a fault in the settings stops the syncers. They find out about an outage for themselves.
    const stopped = problem.kind === 'stalled' && { acceptedGeneration: undefined };
    return { problems: [problem], status: { ...policy.status, ...stopped } };
  }
}

async function accept(policy: VirtualCluster, context: Context): Promise<Result> {
  checkSettings(policy);
  const plan = planOf(policy, (await context.installation()).id);
  const [virtual, host] = await checkTargets(policy, context);
  // This throws for settings that cannot work, which is worth saying before any cluster is asked.
  buildSyncers(plan);
  const asked = await connect(plan, virtual, host, context);
  await requireNamespace(asked);
  await controlService(asked);
  const unserved = await unservedSyncers(asked);
  const scope = { ...asked, syncers: plan.syncers.difference(new Set(unserved)) };

  const unprepared = await runForEachSyncer(scope, 'prepare');
  if (unprepared.length > 0) return { problems: unprepared };
  const { status = {}, metadata } = policy;
  const syncers = [...scope.syncers].sort();
  const running = status.acceptedGeneration === metadata.generation && String(status.syncers) === String(syncers);
  const kinds = [...(status.hostKinds ?? []), ...buildSyncers(scope).flatMap((syncer) => syncer.hostKinds ?? [])];
  const warnings = [
    ...resolveSyncers(plan.spec).warnings,
    ...unserved.map((name) => `${name} is off, because ${plan.spec.host} does not serve that kind`),
  ];
  const problems = await runForEachSyncer(scope, 'health');
  return {
    problems,
    ready: problems[0] ? undefined : { ok: true, reason: 'Syncing', message: `${syncers.length} syncers are running` },
    status: {
      ...status,
      acceptedGeneration: metadata.generation,
      activation: (status.activation ?? 0) + (running ? 0 : 1),
      syncers,
      warnings: warnings.length > 0 ? warnings : undefined,
      virtualClusterId: virtual.status?.clusterId,
      hostKinds: [...new Map(kinds.map((kind) => [groupKind(kind), kind])).values()],
    },
  };
}

async function runForEachSyncer(scope: Scope, step: 'prepare' | 'health'): Promise<Outcome> {
  const outcomes = buildSyncers(scope).map((syncer) => syncer[step]?.(scope).catch((error) => [problemOf(error)]));
  return (await Promise.all(outcomes)).flatMap((outcome) => outcome ?? []);
}

async function requireNamespace({ host, spec }: Scope): Promise<void> {
  if (spec.multiNamespace) return;
  // Credentials that are confined to the namespace may not be able to read it.
  const missing = await host
    .get({ ...NAMESPACE, name: spec.namespace }, { metadataOnly: true })
    .then((namespace) => !namespace, ignoring('Forbidden'));
  if (!missing) return;
  const message = `namespace ${spec.namespace} does not exist on ${spec.host}; create it`;
  throw new ProblemError(waiting('NamespaceMissing', message));
}

async function unservedSyncers({ host, syncers }: Scope): Promise<SyncerName[]> {
  const unserved: SyncerName[] = [];
  for (const [name, kind] of CSI_KINDS) if (syncers.has(name) && !(await isServed(host, kind))) unserved.push(name);
  return unserved;
}
