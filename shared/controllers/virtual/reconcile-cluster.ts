import { conditionOf, nextCondition } from '../../api/conditions.ts';
import type { Message } from '../../api/message.ts';
import { POLICY_FINALIZER } from '../../api/names.ts';
import { groupKind, type KubeObject, NAMESPACE } from '../../api/object.ts';
import { type Outcome, type Problem, ProblemError, waiting } from '../../api/outcome.ts';
import { parseResource } from '../../api/schema.ts';
import { VIRTUAL_CLUSTER, type VirtualCluster, type VirtualClusterStatus } from '../../api/virtual-cluster.ts';
import { ignoring } from '../../kube/errors.ts';
import { recordEvent } from '../../kube/events.ts';
import { problemOf } from '../../kube/problem.ts';
import { setFinalizer, writeStatus } from '../../kube/updates.ts';
import type { Context } from '../../runtime/context.ts';
import { checkSettings, checkTargets } from './checks.ts';
import { connect } from './connect.ts';
import type { Scope } from './part.ts';
import { partsOf } from './parts.ts';
import { planOf } from './plan.ts';
import { removeFromHost } from './removal.ts';
import { controlService } from './scope.ts';
import { CSI_SYNCERS, resolveSyncers } from './sync-list.ts';

type ConditionState = Readonly<{ problems: Outcome; changes?: VirtualClusterStatus }>;

/** The VirtualCluster's own key: it checks the settings, lets the parts start, and cleans up after them. */
export async function reconcilePolicy({ key: name }: Message, context: Context): Promise<Outcome> {
  const found = await context.hub.get({ ...VIRTUAL_CLUSTER, name });
  const object = found && (await setFinalizer(context.hub, found, POLICY_FINALIZER, true));
  if (!object) return [];
  const terminating = Boolean(object.metadata.deletionTimestamp);
  if (terminating && !object.metadata.finalizers?.includes(POLICY_FINALIZER)) return [];
  const verdict = await (terminating ? remove : accept)(object, context).catch(refused);
  if (terminating && verdict.problems.length === 0) {
    await setFinalizer(context.hub, object, POLICY_FINALIZER, false);
    return [];
  }
  return record(object, verdict, context);
}

/** Only a fault in the settings stops the parts. An outage leaves them to find out for themselves. */
function refused(error: unknown): ConditionState {
  const problem = problemOf(error);
  return { problems: [problem], changes: problem.kind === 'stalled' ? { acceptedGeneration: undefined } : {} };
}

async function remove(object: KubeObject, context: Context): Promise<ConditionState> {
  // One that never started may not even parse.
  if (!statusOf(object).hostKinds?.length) return { problems: [] };
  const policy = { ...(object as KubeObject & VirtualCluster), status: statusOf(object) };
  return { problems: await removeFromHost(policy, context) };
}

async function accept(object: KubeObject, context: Context): Promise<ConditionState> {
  const policy = parseResource(VIRTUAL_CLUSTER, object);
  checkSettings(policy);
  const plan = planOf(policy, (await context.installation()).id);
  const [virtual, host] = await checkTargets(policy, context);
  const asked = await connect(plan, virtual, host, context);
  await requireNamespace(asked);
  await controlService(asked);
  const unserved = await unservedSyncers(asked);
  const served = { ...asked, syncers: plan.syncers.difference(new Set(unserved)) };
  const scope = { ...served, parts: partsOf(served) };

  const unprepared = await eachPart(scope, 'prepare');
  if (unprepared.length > 0) return { problems: unprepared };
  const { status = {}, metadata } = policy;
  const syncers = [...scope.syncers].sort();
  const running = status.acceptedGeneration === metadata.generation && String(status.syncers) === String(syncers);
  const kinds = [...(status.hostKinds ?? []), ...scope.parts.flatMap((part) => part.hostKinds ?? [])];
  const warnings = [
    ...resolveSyncers(plan.spec).warnings,
    ...unserved.map((name) => `${name} is off, because ${plan.spec.host} does not serve that kind`),
  ];
  return {
    problems: await eachPart(scope, 'health'),
    changes: {
      acceptedGeneration: metadata.generation,
      activation: (status.activation ?? 0) + (running ? 0 : 1),
      syncers,
      warnings: warnings.length > 0 ? warnings : undefined,
      virtualClusterId: virtual.status?.clusterId,
      hostKinds: [...new Map(kinds.map((kind) => [groupKind(kind), kind])).values()],
    },
  };
}

async function eachPart(scope: Scope, step: 'prepare' | 'health'): Promise<Outcome> {
  const outcomes = scope.parts.map((part) => part[step]?.(scope).catch((error) => [problemOf(error)]) ?? []);
  return (await Promise.all(outcomes)).flat();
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

async function unservedSyncers({ host, syncers }: Scope): Promise<(typeof CSI_SYNCERS)[number][]> {
  const kinds = { csinodes: 'CSINode', csidrivers: 'CSIDriver', csistoragecapacities: 'CSIStorageCapacity' };
  const apiVersion = 'storage.k8s.io/v1';
  const unserved: (typeof CSI_SYNCERS)[number][] = [];
  for (const name of CSI_SYNCERS.filter((candidate) => syncers.has(candidate))) {
    if (!(await host.discovery.resource({ apiVersion, kind: kinds[name] }).catch(ignoring('KindNotServed'))))
      unserved.push(name);
  }
  return unserved;
}

function statusOf(object: KubeObject): VirtualClusterStatus {
  return VIRTUAL_CLUSTER.status?.safeParse(object.status).data ?? {};
}

async function record(object: KubeObject, { problems, changes }: ConditionState, context: Context): Promise<Outcome> {
  const before = { metadata: object.metadata, status: statusOf(object) };
  const status = { ...before.status, ...changes };
  const [first] = problems;
  const ready = nextCondition(before, 'Ready', {
    ok: !first,
    reason: first?.reason ?? 'Syncing',
    message: first?.message ?? `${status.syncers?.length} syncers are running`,
  });
  const previous = conditionOf(before);
  const known = previous?.reason === ready.reason && previous.observedGeneration === ready.observedGeneration;
  await writeStatus(context.hub, object, {
    ...status,
    observedGeneration: object.metadata.generation,
    conditions: [ready],
  });
  if (first?.kind === 'stalled' && !known) await recordEvent(context.hub, object, first, context.log);
  const since = Date.parse(ready.lastTransitionTime);
  return problems.flatMap((problem): Problem[] => {
    // A blip may never show in the Target's status, and then no event would bring this key back.
    const timer = problem.kind === 'parked' && problem.reason !== 'TargetNotReady';
    return timer ? [problem, { ...problem, kind: 'waiting', since }] : [{ since, known, ...problem }];
  });
}
