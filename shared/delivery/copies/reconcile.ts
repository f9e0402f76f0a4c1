import { type Message, splitKey } from '../../api/message.ts';
import { POLICY_FINALIZER } from '../../api/names.ts';
import type { KubeObject } from '../../api/object.ts';
import { type Outcome, waiting } from '../../api/outcome.ts';
import type { PolicyStatus } from '../../api/policy.ts';
import { parseValid } from '../../api/schema.ts';
import { problemOf } from '../../kube/problem.ts';
import type { Context } from '../../runtime/context.ts';
import { isUninstalling } from '../../runtime/resource-reconciler.ts';
import { type Delivery, readDelivery, summaryOf } from '../inventory/deliveries.ts';
import { handleMissingPolicy } from '../inventory/without-policy.ts';
import { removalSpecOf } from '../policy/finalize.ts';
import {
  chosenNames,
  type DeliveringSpec,
  type PolicyKind,
  planOf,
  type Scope,
  scopeOf,
  TERMINATING_PLAN,
} from '../policy/kind.ts';
import { converge } from './converge.ts';
import { type DesiredState, noCopies } from './desired-state.ts';
import { isOwnWrite } from './drift.ts';

/** Reconciles one key of a policy: a source of a Sync, or a target of an Addon. */
export async function reconcileKey<Spec extends DeliveringSpec>(
  kind: PolicyKind<Spec>,
  message: Message,
  context: Context,
): Promise<Outcome> {
  const { definition } = kind;
  const [name = ''] = splitKey(message.key);
  if (context.ownWrites.explains(message)) return [];
  const reading = readDelivery(context.hub, message.controller, message.key);
  if (message.driftOnly && isOwnWrite(message, (await reading)?.spec.places ?? [])) return [];
  kind.prefetch?.(message, context);
  const [delivery, object, targets] = await Promise.all([
    reading,
    context.once(`${definition.kind}/${name}`, () => context.hub.get({ ...definition, name })),
    context.targets(),
  ]);
  if (!object) {
    if (delivery) await handleMissingPolicy(delivery, context);
    return [];
  }
  if (object.metadata.deletionTimestamp) return cleanUp(kind, { message, delivery, policy: object }, context);

  // The policy's own reconcile reports an invalid spec, and queues every key once the finalizer is on.
  const [policy] = parseValid(definition, [object]);
  if (!policy || kind.suspended(policy.spec) || !object.metadata.finalizers?.includes(POLICY_FINALIZER)) return [];
  const scope = scopeOf(policy, targets.values());
  const plan = await context.once(`plan/${definition.kind}/${name}`, async () => planOf(scope, kind));
  const desired = await desiredStateOrProblem(kind, scope, { message, delivery }, context);
  const permits = policy.status?.permits ?? [];
  const outcome = [
    ...(await converge(
      {
        kind,
        message,
        desired,
        delivery,
        policy: object,
        spec: policy.spec,
        permits,
        plan,
        chosen: chosenNames(scope),
      },
      context,
    )),
    ...(delivery || desired.state === 'selected'
      ? ((await kind.afterDelivery?.(scope, message.key, context)) ?? [])
      : []),
  ];
  if (plan === policy.status?.observedPlan) return outcome;
  // If the change is undone before the policy is reconciled, no event would queue this key again.
  return [
    ...outcome,
    { ...waiting('PlanNotObserved', 'the policy has not caught up with this change'), since: lastWrite(object) },
  ];
}

/** Dates the wait, so that the retries back off if the policy's reconcile is stuck. */
function lastWrite({ metadata }: KubeObject): number | undefined {
  const times = (metadata.managedFields ?? []).flatMap(({ time }) => (time ? [Date.parse(time)] : []));
  return times.length > 0 ? Math.max(...times) : undefined;
}

/** A failure to work out the desired state is recorded, and leaves every copy as it is. */
async function desiredStateOrProblem<Spec extends DeliveringSpec>(
  kind: PolicyKind<Spec>,
  scope: Scope<Spec>,
  { message: { key, replay }, delivery }: { message: Message; delivery: Delivery | undefined },
  context: Context,
): Promise<DesiredState> {
  try {
    return await kind.desiredState({ ...scope, replay }, key, context, delivery?.spec);
  } catch (error) {
    const problem = problemOf(error);
    if (!delivery || delivery.spec.hold || problem.kind === 'error' || problem.kind === 'parked') throw error;
    const notes = summaryOf(delivery)?.notes;
    return { ...noCopies('selected'), notes, blocked: [{ ...problem, target: undefined }] };
  }
}

/** Works from the inventory alone, so that a policy with a broken spec can still be deleted. */
async function cleanUp<Spec extends DeliveringSpec>(
  kind: PolicyKind<Spec>,
  { message, delivery, policy }: { message: Message; delivery: Delivery | undefined; policy: KubeObject },
  context: Context,
): Promise<Outcome> {
  if (!delivery) return [];
  const [valid] = parseValid(kind.definition, [policy]);
  const suspended =
    valid && (kind.suspended(valid.spec) || (await kind.suspendedAt?.(valid.spec, message.key, context)));
  const leave = suspended || (await isUninstalling(kind.definition, context));
  const desired = { ...noCopies(leave ? 'released' : 'gone'), ordered: true };
  const permits = (policy.status as PolicyStatus | undefined)?.permits ?? [];
  const outcome = await converge(
    { kind, message, desired, delivery, policy, spec: removalSpecOf(policy), permits, plan: TERMINATING_PLAN },
    context,
  );
  if (leave || !valid || !kind.afterDelivery) return outcome;
  return [...outcome, ...(await kind.afterDelivery(scopeOf(valid, []), message.key, context))];
}
