import type { V1EndpointAddress, V1EndpointSubset } from '@kubernetes/client-node';
import { type KubeObject, refOf } from '../../../api/object.ts';
import type { Outcome } from '../../../api/outcome.ts';
import type { Cluster } from '../../../kube/cluster.ts';
import { recordEvent } from '../../../kube/events.ts';
import { problemOf } from '../../../kube/problem.ts';
import { updateIfChanged } from '../../../kube/writes.ts';
import type { JsonObject } from '../../../support/json.ts';
import type { Endpoints } from '../kinds.ts';
import type { Scope } from '../syncer.ts';

/** The changes that give `current` the fields of `desired`. Other labels and annotations stay. */
export function changesTo(current: KubeObject, { metadata, ...fields }: KubeObject): JsonObject {
  const labels = { ...current.metadata.labels, ...metadata.labels };
  const annotations = { ...current.metadata.annotations, ...metadata.annotations };
  return { ...fields, metadata: { labels, annotations } };
}

export async function createOrUpdate(cluster: Cluster, desired: KubeObject): Promise<void> {
  const current = await cluster.get(refOf(desired));
  await (current ? updateIfChanged(cluster, current, changesTo(current, desired)) : cluster.create(desired));
}

/** Records a lasting problem as an Event on the VirtualCluster, and rethrows a transient one. */
export async function reportToAdministrators({ context, policy }: Scope, error: unknown): Promise<Outcome> {
  const problem = problemOf(error);
  if (problem.kind === 'error' || problem.kind === 'parked') throw error;
  const { reason, message, recheckSeconds } = problem;
  if (recheckSeconds === undefined)
    await recordEvent(context.hub, policy, { reason, message, once: true }, context.log);
  return [{ since: Date.parse(policy.metadata.creationTimestamp ?? '') || undefined, ...problem }];
}

/** Drops the references to pods and nodes, which mean nothing in the other cluster. */
export function portableSubsets(endpoints: Endpoints | undefined, { keepHostnames = false } = {}): V1EndpointSubset[] {
  const plain = ({ ip, hostname }: V1EndpointAddress) => ({ ip, hostname: keepHostnames ? hostname : undefined });
  return (endpoints?.subsets ?? []).map(({ addresses, notReadyAddresses, ports }) => ({
    addresses: addresses?.map(plain),
    notReadyAddresses: notReadyAddresses?.map(plain),
    ports,
  }));
}
