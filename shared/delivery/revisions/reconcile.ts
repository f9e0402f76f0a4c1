import { nextCondition } from '../../api/conditions.ts';
import type { PolicyStatus } from '../../api/policy.ts';
import type { Condition } from '../../api/schema.ts';
import type { Context } from '../../runtime/context.ts';
import { shortHash } from '../../support/hash.ts';
import type { Summary } from '../inventory/summary.ts';
import type { DeliveringSpec, DesiredKeys, PolicyKind, Scope } from '../policy/kind.ts';
import type { RolloutDecision } from '../policy/rollout.ts';
import { historyLimitOf } from './content.ts';
import { History } from './history.ts';
import { deleteRevisions, type StoredRevision } from './store.ts';

/** The part of a policy's reconcile that keeps its revisions. */
export type RevisionStep = Readonly<{
  delivered?: StoredRevision;
  /** False while the content on the hub is not known, or a rollback has begun or ended that the keys have yet to see. */
  isSettled: boolean;
  /** Records what the rollout has decided. It runs before the status that carries the permits is written. */
  finish(
    rollout: RolloutDecision,
    summaries: readonly Summary[],
  ): Promise<Readonly<{ status: Pick<PolicyStatus, 'revision' | 'rollback'>; conditions: Condition[] }>>;
}>;

export async function beginRevisions<Spec extends DeliveringSpec>(
  kind: PolicyKind<Spec>,
  scope: Scope<Spec>,
  { plan, desiredKeys }: Readonly<{ plan: string; desiredKeys: DesiredKeys }>,
  context: Context,
): Promise<RevisionStep> {
  const { policy } = scope;
  const pinned = policy.status?.rollback;
  const limit = historyLimitOf(kind.revisions, policy.spec);
  if (limit === undefined) {
    if (policy.status?.revision) await deleteRevisions(context.hub, policy);
    return { isSettled: !pinned, finish: async () => ({ status: {}, conditions: [] }) };
  }
  // The keys of a policy that is rolled back, or that has none, say nothing about its inputs on the hub.
  const tracksInputs = !pinned && desiredKeys.keys.size > 0 && desiredKeys.problems.length === 0;
  const observed = tracksInputs ? shortHash([plan, [...desiredKeys.keys]], 12) : undefined;
  const history = await History.record(kind, scope, observed, context);
  const { delivered } = history;
  return {
    delivered,
    isSettled: delivered !== undefined && history.rollback?.to === pinned?.to,
    async finish({ progress, failure }, summaries) {
      if (progress) await history.recordProgress(progress);
      if (failure && policy.spec.rollout?.onFailure === 'Rollback') await history.rollBackAfter(failure);
      await history.tidy(limit, summaries);
      const { newest, current, rollback } = history;
      const message = `revision ${newest?.number} is delivered, but is too large to keep, so nothing can be rolled back or repaired to it; split the policy`;
      return {
        status: { revision: newest && { number: newest.number, observed: current && observed }, rollback },
        conditions: newest?.tooLarge
          ? [nextCondition(policy, 'RevisionKept', { ok: false, reason: 'RevisionTooLarge', message })]
          : [],
      };
    },
  };
}
