import type { ObjectMeta, ObjectRef } from '../../api/object.ts';
import type { Outcome } from '../../api/outcome.ts';
import type { Cluster } from '../../kube/cluster.ts';
import { problemOf } from '../../kube/problem.ts';
import { deleteObject } from '../../kube/writes.ts';
import { cleanUpRefs, released } from './desired.ts';
import { editNamespace } from './edit.ts';
import { deregister } from './registration.ts';
import type { Scope } from './scope.ts';

/** For a namespace that is being deleted. Each step is tried whatever the others do; the finalizer waits for all. */
export async function cleanUp(scope: Scope, namespace: ObjectMeta): Promise<Outcome> {
  const { policy, cluster, claimant } = scope;
  const steps = await Promise.allSettled([
    ...cleanUpRefs(policy.spec, namespace.name).map((ref) => remove(cluster, ref)),
    deregister(scope, namespace),
  ]);
  const problems = steps.flatMap((step) => (step.status === 'rejected' ? problemOf(step.reason) : []));
  if (problems.length > 0) return problems;
  await editNamespace(cluster, namespace, (current) => released(current, claimant, policy.spec.finalizer));
  return [];
}

async function remove(cluster: Cluster, ref: ObjectRef): Promise<void> {
  const found = await cluster.findMetadata(ref);
  if (found) await deleteObject(cluster, found);
}
