import { joinKey } from '../../api/message.ts';
import type { NamespacePolicy, NamespaceProblem } from '../../api/namespace-policy.ts';
import { type KubeObject, refOf } from '../../api/object.ts';
import type { Outcome, Problem } from '../../api/outcome.ts';
import type { Cluster } from '../../kube/cluster.ts';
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

/** A merge patch, so that passes never undo one another. Null takes a trouble out. */
export async function patchProblems(
  hub: Cluster,
  policy: KubeObject,
  troubles: Record<string, NamespaceProblem | null>,
): Promise<void> {
  const { uid } = policy.metadata;
  try {
    await hub.patch(refOf(policy), { metadata: { uid }, status: { troubles } }, { subresource: 'status' });
  } catch (error) {
    if (!failedWith(error, 'NotFound', 'Conflict')) throw error;
    if ((await hub.get(refOf(policy), { metadataOnly: true }))?.metadata.uid === uid) throw error;
  }
}

type Writer = Readonly<{ pending: Map<string, NamespaceProblem | null>; flush(): Promise<void> }>;

/** By hub client and policy uid. */
const writers = new WeakMap<Cluster, Map<unknown, Writer>>();

/** Merges the writes of concurrent passes, because the API server slows to a crawl when dozens race for one object. */
function writeProblem(hub: Cluster, policy: KubeObject, id: string, trouble: NamespaceProblem | null): Promise<void> {
  const byPolicy = writers.get(hub) ?? new Map<unknown, Writer>();
  const writer = byPolicy.get(policy.metadata.uid) ?? newWriter(hub, policy);
  writers.set(hub, byPolicy.set(policy.metadata.uid, writer));
  writer.pending.set(id, trouble);
  return writer.flush();
}

function newWriter(hub: Cluster, { apiVersion, kind, metadata: { name, uid } }: KubeObject): Writer {
  const pending: Writer['pending'] = new Map();
  const flush = coalesced(() => {
    const troubles = Object.fromEntries(pending);
    pending.clear();
    return patchProblems(hub, { apiVersion, kind, metadata: { name, uid } }, troubles);
  });
  return { pending, flush };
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
  const troubles = policy.status?.troubles ?? {};
  const before = troubles[id];
  const [worst] = outcome.toSorted((a, b) => WORST_FIRST.indexOf(a.kind) - WORST_FIRST.indexOf(b.kind));
  if (!worst) {
    if (before) await writeProblem(context.hub, policy, id, null);
    return [];
  }
  const message = truncate(`namespace ${name} on ${describeCluster(clusterName)}: ${worst.message}`, 1000);
  if (!before && Object.keys(troubles).length >= MAX_PROBLEMS) {
    context.log.warn(message, { reason: worst.reason });
    // Nothing would remember its dead letter, so it waits instead.
    const since = Math.min(...Object.values(troubles).map((trouble) => trouble.since));
    return outcome.map((problem) => ({
      ...problem,
      since,
      kind: problem.kind === 'stalled' ? 'waiting' : problem.kind,
    }));
  }
  const known = before?.kind === worst.kind && before.reason === worst.reason;
  const trouble: NamespaceProblem = {
    kind: worst.kind,
    reason: worst.reason,
    message,
    since: known ? before.since : Date.now(),
  };
  if (!known && worst.kind === 'stalled') await recordEvent(context.hub, policy, trouble, context.log);
  if (!sameJson(before, trouble)) await writeProblem(context.hub, policy, id, trouble);
  return outcome.map((problem) => ({ ...problem, since: trouble.since, known, target: clusterName || undefined }));
}

/** A Target that turns ready again has its namespaces listed anew. One that never looked unready needs a timer. */
export function withTimerIfParked(problem: Problem): Problem[] {
  return problem.kind === 'parked' && problem.reason !== 'TargetNotReady'
    ? [problem, { ...problem, kind: 'waiting' }]
    : [problem];
}
