import { joinKey } from '../../api/message.ts';
import type { NamespacePolicy, NamespaceProblem } from '../../api/namespace-policy.ts';
import { type KubeObject, refOf } from '../../api/object.ts';
import { isSameProblem, type Outcome, type Problem } from '../../api/outcome.ts';
import type { Cluster } from '../../kube/cluster.ts';
import type { Connection } from '../../kube/connection.ts';
import { failedWith } from '../../kube/errors.ts';
import { recordEvent } from '../../kube/events.ts';
import type { Context } from '../../runtime/context.ts';
import { coalesced } from '../../support/async.ts';
import { sameJson } from '../../support/json.ts';
import { truncate } from '../../support/text.ts';
import { describeCluster } from './clusters.ts';

/** Keeps the policy small when an outage touches thousands of namespaces. */
const MAX_PROBLEMS = 100;

const WORST_FIRST: readonly Problem['kind'][] = ['stalled', 'error', 'waiting', 'parked'];

/** A merge patch, so that the keys of different namespaces never undo one another. Null takes a problem out. */
export async function patchProblems(
  hub: Cluster,
  policy: KubeObject,
  problems: Record<string, NamespaceProblem | null>,
): Promise<void> {
  const { uid } = policy.metadata;
  try {
    await hub.patch(refOf(policy), { metadata: { uid }, status: { troubles: problems } }, { subresource: 'status' });
  } catch (error) {
    if (!failedWith(error, 'NotFound', 'Conflict')) throw error;
    if ((await hub.get(refOf(policy), { metadataOnly: true }))?.metadata.uid === uid) throw error;
  }
}

type Writer = { hub: Cluster; pending: Map<string, NamespaceProblem | null>; flush(): Promise<void> };

/** By the hub's connection, and then by the policy's uid. */
const writers = new WeakMap<Connection, Map<unknown, Writer>>();

/** Merges concurrent writes, because the API server slows to a crawl when dozens of them race for one object. */
function writeProblem(hub: Cluster, policy: KubeObject, id: string, problem: NamespaceProblem | null): Promise<void> {
  const byPolicy = writers.get(hub.connection) ?? new Map<unknown, Writer>();
  const writer = byPolicy.get(policy.metadata.uid) ?? newWriter(hub, policy);
  writers.set(hub.connection, byPolicy.set(policy.metadata.uid, writer));
  // An earlier batch's client may be out of time.
  writer.hub = hub;
  writer.pending.set(id, problem);
  return writer.flush();
}

function newWriter(hub: Cluster, { apiVersion, kind, metadata: { name, uid } }: KubeObject): Writer {
  const flush = coalesced(() => {
    const problems = Object.fromEntries(writer.pending);
    writer.pending.clear();
    return patchProblems(writer.hub, { apiVersion, kind, metadata: { name, uid } }, problems);
  });
  const writer: Writer = { hub, pending: new Map(), flush };
  return writer;
}

/** Puts a namespace's worst problem in the policy's status, or takes it out, and dates the outcome by that record. */
export async function recordProblem(
  policy: NamespacePolicy,
  clusterName: string,
  name: string,
  outcome: Outcome,
  context: Context,
): Promise<Outcome> {
  const id = joinKey(clusterName, name);
  const recorded = policy.status?.troubles ?? {};
  const before = recorded[id];
  const [worst] = outcome.toSorted((a, b) => WORST_FIRST.indexOf(a.kind) - WORST_FIRST.indexOf(b.kind));
  if (!worst) {
    if (before) await writeProblem(context.hub, policy, id, null);
    return [];
  }
  const message = truncate(`namespace ${name} on ${describeCluster(clusterName)}: ${worst.message}`, 1000);
  if (!before && Object.keys(recorded).length >= MAX_PROBLEMS) {
    context.log.warn(message, { reason: worst.reason });
    // Without a record, a stall would send a new dead letter at each reconcile. So it is retried by timer instead.
    const since = Math.min(...Object.values(recorded).map((other) => other.since));
    return outcome.map(({ kind, ...problem }) => ({ ...problem, since, kind: kind === 'stalled' ? 'waiting' : kind }));
  }
  const known = isSameProblem(before, worst);
  const since = (known && before?.since) || context.now();
  const record: NamespaceProblem = { kind: worst.kind, reason: worst.reason, message, since };
  if (!known && worst.kind === 'stalled') await recordEvent(context.hub, policy, record, context.log);
  if (!sameJson(before, record)) await writeProblem(context.hub, policy, id, record);
  return outcome.map((problem) => ({ ...problem, since: record.since, known, target: clusterName || undefined }));
}
