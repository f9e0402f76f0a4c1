import pLimit from 'p-limit';
import { type ConditionState, conditionOf, nextCondition } from '../../api/conditions.ts';
import type { Message } from '../../api/message.ts';
import type { KubeObject } from '../../api/object.ts';
import { type Outcome, waiting } from '../../api/outcome.ts';
import { parseResource } from '../../api/schema.ts';
import { TARGET, type Target } from '../../api/target.ts';
import { readParked } from '../../delivery/inventory/deliveries.ts';
import type { Summary } from '../../delivery/inventory/summary.ts';
import { CLUSTER_NOT_READY } from '../../fleet/fleet.ts';
import { clusterIdOf } from '../../fleet/installation.ts';
import { failedWith, KubeError } from '../../kube/errors.ts';
import { recordEvent } from '../../kube/events.ts';
import { problemOf } from '../../kube/problem.ts';
import { writeStatus } from '../../kube/updates.ts';
import type { Context } from '../../runtime/context.ts';
import { coalesced } from '../../support/async.ts';

type Stored = KubeObject & Pick<Target, 'status'>;
type Probe = Readonly<{ verdict: ConditionState; found: Target['status'] }>;

const FEW_TARGETS = 4;

/** The only key that polls a cluster that is down. Each success queues whatever is parked on it. */
export async function reconcileTarget({ key: name }: Message, context: Context): Promise<Outcome> {
  const { hub, log } = context;
  const object = await hub.get<Stored>({ ...TARGET, name });
  if (!object) {
    context.fleet.forget(name);
    await wakeParked(name, context);
    return [];
  }
  const { verdict, found } = await probe(object, context);
  const ready = nextCondition(object, 'Ready', verdict);
  if (verdict.reason !== conditionOf(object)?.reason) {
    log[verdict.ok ? 'info' : 'warn'](`Target ${name} is ${verdict.ok ? 'ready' : `not ready: ${verdict.message}`}`);
    if (!verdict.ok) await recordEvent(hub, object, verdict, log);
  }
  await writeStatus(hub, object, {
    ...object.status,
    ...found,
    observedGeneration: object.metadata.generation,
    conditions: [ready],
  });
  // Only a change to the Target ends this, and that is watched.
  if (verdict.reason === CLUSTER_NOT_READY) return [];
  if (!verdict.ok)
    return [{ ...waiting(verdict.reason, verdict.message), since: Date.parse(ready.lastTransitionTime) }];
  await wakeParked(name, context);
  return [];
}

async function wakeParked(name: string, { hub, queue, once }: Context): Promise<void> {
  // The hub may have to read every Delivery for this, so probes that end together share one list.
  const read = await once('parked', async () => coalesced(() => readParked(hub)));
  const parked = (await read()).filter((summary) => summary.parked.includes(name));
  const keysOf = (summaries: Summary[]): Message[] => summaries.map(({ controller, key }) => ({ controller, key }));
  // When a fleet joins or comes back, every probe wants the same keys. Timers merge, and plain messages do not.
  const { crowded = [], alone = [] } = Object.groupBy(parked, (summary) =>
    summary.parked.length > FEW_TARGETS ? 'crowded' : 'alone',
  );
  await queue.send(keysOf(alone));
  await pLimit(8).map(keysOf(crowded), (message) => queue.later(message, 2));
}

export async function probe(object: Stored, context: Context): Promise<Probe> {
  try {
    const target = parseResource(TARGET, object);
    if (target.spec.notReady)
      return { verdict: { ok: false, reason: CLUSTER_NOT_READY, message: target.spec.notReady }, found: {} };
    const { cluster, credentialsVersion } = await context.fleet.current(target);
    const [clusterId, version, hubId, targets] = await Promise.all([
      clusterIdOf(cluster),
      cluster.version(),
      context.once('hub-id', () => clusterIdOf(context.hub)),
      context.targets(),
    ]);
    const twins = [...targets.values()]
      .filter((other) => other.status?.clusterId === clusterId && other.metadata.name !== target.metadata.name)
      .map(({ metadata }) => metadata.name);
    const isHub = clusterId === hubId;
    const notes = [
      isHub && 'it is the hub itself',
      twins.length > 0 && `it is the same cluster as ${twins.slice(0, 3).join(', ')}`,
    ];
    return {
      verdict: {
        ok: true,
        reason: 'Reachable',
        message: [`Kubernetes ${version}`, ...notes].filter(Boolean).join('; '),
      },
      found: {
        clusterId,
        version,
        credentialsVersion,
        isHub: isHub || undefined,
        sameClusterAs: twins.length > 0 ? twins : undefined,
      },
    };
  } catch (error) {
    // Trouble with the hub, or a target that is merely busy, says nothing about whether it is ready.
    const aboutHub = error instanceof KubeError && !error.target && !failedWith(error, 'Forbidden');
    if (aboutHub || (failedWith(error, 'Throttled') && error.status)) throw error;
    const { reason, message } = problemOf(error);
    // The last known identity stays: an outage must not look like a new cluster.
    return { verdict: { ok: false, reason, message }, found: {} };
  }
}
