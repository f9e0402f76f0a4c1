import type { Health } from '../api/delivery.ts';
import { groupKind, type KubeObject } from '../api/object.ts';
import { valueAt } from '../support/json.ts';
import { truncate } from '../support/text.ts';

export type Assessment = Omit<Health, 'since'>;

const HEALTHY: Assessment = { state: 'healthy', available: true };

function progressing(message: string, available = false): Assessment {
  return { state: 'progressing', available, message };
}

function failed(message: string, available = false): Assessment {
  return { state: 'failed', available, message };
}

function count(object: KubeObject, field: string): number {
  return Number(valueAt(object, 'status', field) ?? 0);
}

/** The reason of a condition with this status, if there is one. Its message is not used: it could quote anything. */
function condition(object: KubeObject, type: string, status: 'True' | 'False' | 'Unknown'): string | undefined {
  const conditions = valueAt(object, 'status', 'conditions');
  const found = Array.isArray(conditions) ? conditions.find((item) => item?.type === type) : undefined;
  return found?.status === status ? truncate(String(found.reason || `${type} is ${status}`), 80) : undefined;
}

function isUnobserved(object: KubeObject): boolean {
  return count(object, 'observedGeneration') < (object.metadata.generation ?? 0);
}

function rollingOut(
  object: KubeObject,
  pods: { desired: number; updated: number; available: number; total: number },
): Assessment {
  // A DaemonSet says how many pods it needs only once its controller has seen it.
  const needsNone = pods.desired === 0 && (object.kind !== 'DaemonSet' || count(object, 'observedGeneration') > 0);
  const available = pods.available > 0 || needsNone;
  if (isUnobserved(object)) return progressing('its controller has not seen the change yet', available);
  if (condition(object, 'Progressing', 'False')) return failed('its progress deadline was exceeded', available);
  if (pods.updated < pods.desired) return progressing(`${pods.updated} of ${pods.desired} pods are updated`, available);
  if (pods.available < pods.desired)
    return progressing(`${pods.available} of ${pods.desired} pods are available`, available);
  if (pods.total > pods.desired) return progressing('old pods are still running', available);
  return { state: 'healthy', available };
}

function replicated(object: KubeObject): Assessment {
  const desired = Number(valueAt(object, 'spec', 'replicas') ?? 1);
  const strategy = valueAt(object, 'spec', 'updateStrategy');
  const keptBack =
    valueAt(strategy, 'type') === 'OnDelete' ? desired : Number(valueAt(strategy, 'rollingUpdate', 'partition') ?? 0);
  const updated = object.kind === 'ReplicaSet' ? desired : count(object, 'updatedReplicas') + keptBack;
  return rollingOut(object, {
    desired,
    updated,
    available: count(object, 'availableReplicas'),
    total: count(object, 'replicas'),
  });
}

function daemonSet(object: KubeObject): Assessment {
  const desired = count(object, 'desiredNumberScheduled');
  const onDelete = valueAt(object, 'spec', 'updateStrategy', 'type') === 'OnDelete';
  const updated = onDelete ? desired : count(object, 'updatedNumberScheduled');
  return rollingOut(object, { desired, updated, available: count(object, 'numberAvailable'), total: desired });
}

function job(object: KubeObject): Assessment {
  const failure = condition(object, 'Failed', 'True');
  if (failure) return failed(failure);
  if (valueAt(object, 'spec', 'suspend') === true) return HEALTHY;
  return condition(object, 'Complete', 'True') ? HEALTHY : progressing('it has not completed', true);
}

function pod(object: KubeObject): Assessment {
  const phase = valueAt(object, 'status', 'phase');
  if (phase === 'Failed') return failed('it has failed');
  return phase === 'Succeeded' || condition(object, 'Ready', 'True') ? HEALTHY : progressing('it is not ready');
}

function service(object: KubeObject): Assessment {
  const waits =
    valueAt(object, 'spec', 'type') === 'LoadBalancer' && !valueAt(object, 'status', 'loadBalancer', 'ingress');
  return waits ? progressing('its load balancer has no address yet') : HEALTHY;
}

function byConventions(object: KubeObject): Assessment {
  if (valueAt(object, 'status', 'observedGeneration') !== undefined && isUnobserved(object)) {
    return progressing('its controller has not seen the change yet', true);
  }
  const stall = condition(object, 'Stalled', 'True');
  if (stall) return failed(stall);
  const unready = condition(object, 'Ready', 'False') ?? condition(object, 'Ready', 'Unknown');
  const busy = unready ?? condition(object, 'Reconciling', 'True');
  return busy ? progressing(busy, !unready) : HEALTHY;
}

const BY_KIND: Readonly<Record<string, (object: KubeObject) => Assessment>> = {
  'Deployment.apps': replicated,
  'StatefulSet.apps': replicated,
  'ReplicaSet.apps': replicated,
  'DaemonSet.apps': daemonSet,
  'Job.batch': job,
  Pod: pod,
  Service: service,
  // Its status describes pods and may never be written, so it says nothing about the budget's own health.
  'PodDisruptionBudget.policy': () => HEALTHY,
  PersistentVolumeClaim: (object) =>
    valueAt(object, 'status', 'phase') === 'Bound' ? HEALTHY : progressing('it is not bound'),
  'CustomResourceDefinition.apiextensions.k8s.io': (object) =>
    condition(object, 'Established', 'True') ? HEALTHY : progressing('it is not established'),
};

/** Judges health by the usual status conventions. An object with no status is healthy once it is stored. */
export function assessHealth(object: KubeObject): Assessment {
  const id = groupKind(object);
  return ((Object.hasOwn(BY_KIND, id) && BY_KIND[id]) || byConventions)(object);
}
