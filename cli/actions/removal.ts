import { APPROVAL_ANNOTATION } from '../../shared/api/names.ts';
import { describeRef, refOf } from '../../shared/api/object.ts';
import type { Policy } from '../../shared/api/policy.ts';
import { policyId } from '../../shared/delivery/policy/kind.ts';
import type { Cluster } from '../../shared/kube/cluster.ts';
import { InputError } from '../../shared/support/errors.ts';
import { countOf } from '../../shared/support/text.ts';
import { copyRows } from '../../shared/views/overview.ts';
import { type Action, patchPolicy } from './action.ts';

export async function approveRemoval(hub: Cluster, policy: Policy) {
  const held = policy.status?.heldRemoval;
  if (!held) {
    const hint = policy.status?.stages?.some(({ state }) => state === 'AwaitingApproval')
      ? `; to open a stage, add --stage ${policy.status.stage}`
      : '';
    throw new InputError(
      'InvalidRequest',
      `${describeRef(refOf(policy))} holds no removal, so there is nothing to approve${hint}`,
    );
  }
  const copies = (await copyRows(hub, policyId(policy)))
    .filter(({ reason }) => reason === 'RemovalHeld')
    .map(({ target, object }) => ({ action: 'remove' as const, target, object }));
  return {
    summary: `Remove ${countOf(held.count, 'copy', 'copies')} of ${policyId(policy)}.`,
    preview: async () => copies,
    // The id is a digest of exactly these copies, so the approval matches nothing if the set has changed since.
    perform: () => patchPolicy(hub, policy, { annotations: { [APPROVAL_ANNOTATION]: held.id } }),
    result: { policy: policyId(policy), removals: held.count, copies },
  } satisfies Action;
}
