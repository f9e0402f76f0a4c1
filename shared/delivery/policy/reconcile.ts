import { conditionOf, nextCondition } from '../../api/conditions.ts';
import type { Message } from '../../api/message.ts';
import { POLICY_FINALIZER } from '../../api/names.ts';
import type { KubeObject } from '../../api/object.ts';
import { type Outcome, type Problem, waiting } from '../../api/outcome.ts';
import type { Policy, PolicyStatus } from '../../api/policy.ts';
import { parseResource } from '../../api/schema.ts';
import { recordEvent } from '../../kube/events.ts';
import { problemOf } from '../../kube/problem.ts';
import { setFinalizer, writeStatus } from '../../kube/updates.ts';
import type { Context } from '../../runtime/context.ts';
import { sameJson } from '../../support/json.ts';
import { countOf } from '../../support/text.ts';
import { basisOf, policyId } from '../copies/converge.ts';
import { isUninstalling, TERMINATING_PLAN } from '../copies/reconcile.ts';
import { readDeliveries, readSummaries } from '../inventory/deliveries.ts';
import { liftSourceFinalizer } from '../inventory/source-finalizer.ts';
import type { Summary } from '../inventory/summary.ts';
import { auditTargets } from './audit.ts';
import { decideRemovals, describeHold } from './brake.ts';
import { type DeliveringSpec, type DesiredKeys, type PolicyKind, planOf, scopeOf, servedTargets } from './kind.ts';
import { decideRollout } from './rollout.ts';
import { readyConditionOf, totalsOf } from './status.ts';

type Stored = KubeObject & { status?: PolicyStatus };

/** Past this, a roll-up each second would take more of the hub than the changes that it waits for. */
const MAX_EAGER_KEYS = 200;

/** The policy's own pass: its finalizer, the fan-out to its keys, the permits, and its status. */
export async function reconcilePolicy<Spec extends DeliveringSpec>(
  kind: PolicyKind<Spec>,
  message: Message,
  context: Context,
): Promise<Outcome> {
  let object = await context.hub.get<Stored>({ ...kind.definition, name: message.key });
  if (!object) return [];
  if (object.metadata.deletionTimestamp) return finalize(kind, object, message, context);
  let policy: Policy<Spec>;
  try {
    policy = parseResource(kind.definition, object);
  } catch (error) {
    const problem = aged(problemOf(error), object);
    const ready = nextCondition(object, 'Ready', { ok: false, ...problem });
    await writeStatus(context.hub, object, { observedGeneration: object.metadata.generation, conditions: [ready] });
    return [problem];
  }
  if (!object.metadata.finalizers?.includes(POLICY_FINALIZER)) {
    const held = await setFinalizer(context.hub, object, POLICY_FINALIZER, true);
    // Spares the status write a conflict with that one.
    if (held && sameJson(held.status, object.status))
      object = { ...object, metadata: { ...object.metadata, resourceVersion: held.metadata.resourceVersion } };
    // Its keys did nothing while it was missing.
    policy = { ...policy, status: { ...policy.status, observedPlan: undefined } };
  }
  return steer(kind, { policy, object }, message, context);
}

/** Gives a problem the age that the Ready condition shows for it. */
function aged(problem: Problem, object: Stored): Problem {
  const ready = conditionOf(object);
  const since = ready?.status === 'False' ? Date.parse(ready.lastTransitionTime) : undefined;
  return { ...problem, since, known: ready?.reason === problem.reason };
}

/** Keys whose Delivery is missing or was decided from something older, and those whose content alone is older. */
function compare(
  plan: string,
  { keys }: DesiredKeys,
  summaries: readonly Summary[],
): { misplaced: string[]; outdated: string[] } {
  const byKey = new Map(summaries.map((summary) => [summary.key, summary]));
  const misplaced: string[] = [];
  const outdated: string[] = [];
  for (const key of new Set([...keys.keys(), ...byKey.keys()])) {
    const [revision, summary] = [keys.get(key), byKey.get(key)];
    if (summary?.basis !== basisOf(plan, revision)) misplaced.push(key);
    else if (revision && summary.version !== revision.version) outdated.push(key);
  }
  return { misplaced, outdated };
}

function keysToQueue(
  message: Message,
  state: { changed: boolean; desiredKeys: DesiredKeys; summaries: readonly Summary[]; behind: readonly string[] },
): string[] {
  const { changed, desiredKeys, summaries, behind } = state;
  // After a change even keys that look current are queued: a pass from before it may be under way.
  if (changed || message.replay) return [...desiredKeys.keys.keys(), ...summaries.map(({ key }) => key)];
  if (!message.resync) return [];
  return [
    ...behind,
    ...summaries.filter(({ waiting, failed, held }) => waiting + failed + held > 0).map(({ key }) => key),
  ];
}

async function steer<Spec extends DeliveringSpec>(
  kind: PolicyKind<Spec>,
  { policy, object }: { policy: Policy<Spec>; object: Stored },
  message: Message,
  context: Context,
): Promise<Outcome> {
  const scope = scopeOf(policy, (await context.targets()).values());
  const plan = planOf(scope);
  const suspended = kind.suspended(policy.spec);
  const queue = (keys: readonly string[]): Promise<void> =>
    context.queue.send(
      [...new Set(suspended ? [] : keys)].map((key) => ({
        controller: kind.keyController,
        key,
        replay: message.replay,
      })),
    );
  // Deliveries first: a source that changes between the two reads then looks behind, never ahead.
  const summaries = await readSummaries(context.hub, policyId(policy));
  const desiredKeys = await kind.desiredKeys(scope, context);
  const { misplaced, outdated } = compare(plan, desiredKeys, summaries);
  const behind = [...misplaced, ...outdated];
  await queue(keysToQueue(message, { changed: plan !== policy.status?.observedPlan, desiredKeys, summaries, behind }));

  const complete = desiredKeys.problems.length === 0 && !suspended;
  const counted = complete && misplaced.length === 0 && (kind.removalsCounted?.(summaries) ?? true);
  const removals = decideRemovals(policy, summaries, counted);
  const { halt, ...rollout } = decideRollout(scope, summaries, complete && behind.length === 0);
  const permits = new Set([...removals.permits, ...rollout.permits]);
  const hold = removals.held && describeHold(policy, removals.held);
  const totals = totalsOf(summaries);
  const targets = servedTargets(scope).length;
  const ready = readyConditionOf({ suspended, desiredKeys, totals, targets, behind: behind.length, hold, halt });
  const extra = kind.rollUp?.(scope, summaries);
  const retrying = desiredKeys.problems.some(({ kind, reason }) => kind === 'error' || reason === 'Throttled');
  const status: PolicyStatus = {
    ...desiredKeys.status,
    ...extra?.status,
    ...totals,
    observedGeneration: policy.metadata.generation,
    conditions: [nextCondition(policy, 'Ready', ready), ...(extra?.conditions ?? [])],
    targets,
    heldRemoval: removals.held,
    stage: halt?.stage,
    permits: permits.size > 0 ? [...permits].sort() : undefined,
    observedPlan: retrying ? undefined : plan,
  };
  const alarming = ['RemovalHeld', 'RolloutHalted', desiredKeys.problems[0]?.reason].includes(ready.reason);
  if (alarming && ready.reason !== conditionOf(policy)?.reason) {
    context.log.warn(ready.message, { reason: ready.reason });
    await recordEvent(context.hub, object, ready, context.log);
  }
  await writeStatus(context.hub, object, status);
  await queue(
    summaries
      .filter(({ removal, gate }) => permits.has(removal?.token ?? '') || permits.has(gate?.token ?? ''))
      .map(({ key }) => key),
  );
  if (suspended) return [];

  const outcome = desiredKeys.problems.map((problem) => aged(problem, object));
  // A Delivery whose content alone has changed wakes no roll-up, so that an edit stays cheap.
  const eager = summaries.length <= MAX_EAGER_KEYS;
  if (outdated.length > 0) outcome.push(aged({ ...waiting('Progressing', ready.message), eager }, object));
  if (halt?.recheckSeconds) outcome.push(waiting(halt.reason, halt.message, halt.recheckSeconds));
  return message.check ? [...outcome, ...(await auditTargets(policyId(policy), message.check, context))] : outcome;
}

async function finalize<Spec extends DeliveringSpec>(
  kind: PolicyKind<Spec>,
  object: Stored,
  message: Message,
  context: Context,
): Promise<Outcome> {
  const { hub } = context;
  if (await isUninstalling(kind.definition, context)) {
    await setFinalizer(hub, object, POLICY_FINALIZER, false);
    for await (const { spec } of readDeliveries(hub, policyId(object)))
      if (spec.hold) await liftSourceFinalizer(hub, spec.hold);
    return [];
  }
  const summaries = await readSummaries(hub, policyId(object));
  if (summaries.length === 0) {
    await setFinalizer(hub, object, POLICY_FINALIZER, false);
    return [];
  }
  if (message.resync || message.replay || object.status?.observedPlan !== TERMINATING_PLAN) {
    await context.queue.send(summaries.map(({ controller, key }) => ({ controller, key, replay: message.replay })));
  }
  const totals = totalsOf(summaries);
  const left = countOf(totals.synced + totals.waiting + totals.failed + totals.held, 'copy is', 'copies are');
  const [problem] = totals.problems ?? [];
  const cause = problem ? `: ${problem.message}. If that cluster is gone for good, delete its Target` : '';
  const ready = nextCondition(object, 'Ready', {
    ok: false,
    reason: 'Terminating',
    message: `${left} not yet removed${cause}`,
  });
  const observedGeneration = object.metadata.generation;
  await writeStatus(hub, object, {
    ...totals,
    observedGeneration,
    conditions: [ready],
    observedPlan: TERMINATING_PLAN,
  });
  return [];
}
