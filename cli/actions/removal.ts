import { APPROVAL_ANNOTATION } from '../../shared/api/names.ts';
import { describeRef, refOf } from '../../shared/api/object.ts';
import type { Policy } from '../../shared/api/policy.ts';
import { parseResource } from '../../shared/api/schema.ts';
import { VIRTUAL_CLUSTER } from '../../shared/api/virtual-cluster.ts';
import { listRemovals } from '../../shared/controllers/virtual/budget.ts';
import { Translator } from '../../shared/controllers/virtual/translator.ts';
import { policyId } from '../../shared/delivery/policy/kind.ts';
import type { Context } from '../../shared/runtime/context.ts';
import { InputError } from '../../shared/support/errors.ts';
import { countOf } from '../../shared/support/text.ts';
import { type CopyRow, copyRows } from '../../shared/views/overview.ts';
import { findPolicy, reportingKinds } from '../support/policies.ts';
import { type Action, patchPolicy } from './action.ts';

async function heldCopies(policy: Policy, context: Context): Promise<Pick<CopyRow, 'target' | 'object'>[]> {
  if (policy.kind !== VIRTUAL_CLUSTER.kind)
    return (await copyRows(context.hub, policyId(policy))).filter(({ reason }) => reason === 'RemovalHeld');
  const cluster = parseResource(VIRTUAL_CLUSTER, policy);
  const target = (await context.targets()).get(cluster.spec.host);
  const translate = new Translator(cluster, (await context.installation()).id);
  const objects = target ? await listRemovals(cluster, { host: await context.fleet.cluster(target), translate }) : [];
  return objects
    .filter(({ metadata }) => !cluster.status?.permits?.includes(metadata.uid ?? ''))
    .map((object) => ({ target: cluster.spec.host, object: refOf(object) }));
}

export async function approveRemoval(name: string, context: Context) {
  const { hub } = context;
  const policy = await findPolicy(hub, name, reportingKinds());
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
  const copies = (await heldCopies(policy, context)).map(({ target, object }) => ({
    action: 'remove' as const,
    target,
    object,
  }));
  return {
    summary: `Remove ${countOf(held.count, 'copy', 'copies')} of ${policyId(policy)}.`,
    preview: async () => copies,
    // The id is a digest of exactly these copies, so the approval matches nothing if the set has changed since.
    perform: () => patchPolicy(hub, policy, { annotations: { [APPROVAL_ANNOTATION]: held.id } }),
    result: { policy: policyId(policy), removals: held.count, copies },
  } satisfies Action;
}
