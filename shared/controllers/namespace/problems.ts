import { joinKey } from '../../api/message.ts';
import type { NamespacePolicy } from '../../api/namespace-policy.ts';
import type { Outcome } from '../../api/outcome.ts';
import { recordEvent } from '../../kube/events.ts';
import type { Context } from '../../runtime/context.ts';
import { troubleOf } from '../../runtime/troubles.ts';
import { describeCluster } from './clusters.ts';

/** Puts a namespace's worst problem in the policy's status, or takes it out, and dates the outcome by that record. */
export async function recordProblem(
  policy: NamespacePolicy,
  clusterName: string,
  name: string,
  outcome: Outcome,
  context: Context,
): Promise<Outcome> {
  const subject = {
    id: joinKey(clusterName, name),
    description: `namespace ${name} on ${describeCluster(clusterName)}`,
  };
  const { trouble, known, write } = troubleOf(policy, subject, outcome, context);
  if (trouble && !write) {
    context.log.warn(trouble.message, { reason: trouble.reason });
    // Without a record, a stall would send a new dead letter at each reconcile. So it is retried by timer instead.
    const since = Math.min(...Object.values(policy.status?.troubles ?? {}).map((other) => other.since));
    return outcome.map(({ kind, ...problem }) => ({ ...problem, since, kind: kind === 'stalled' ? 'waiting' : kind }));
  }
  if (!known && trouble?.kind === 'stalled') await recordEvent(context.hub, policy, trouble, context.log);
  await write?.();
  return outcome.map((problem) => ({ ...problem, since: trouble?.since, known, target: clusterName || undefined }));
}
