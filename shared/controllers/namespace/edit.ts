import { NAMESPACE, type ObjectMeta } from '../../api/object.ts';
import type { Cluster } from '../../kube/cluster.ts';
import { editMetadata } from '../../kube/updates.ts';

export async function readNamespace(cluster: Cluster, name: string): Promise<ObjectMeta | undefined> {
  return (await cluster.get({ ...NAMESPACE, name }, { metadataOnly: true }))?.metadata;
}

export async function listNamespaces(cluster: Cluster, labelSelector?: string): Promise<ObjectMeta[]> {
  return (await cluster.list({ ...NAMESPACE, labelSelector, metadataOnly: true })).map(({ metadata }) => metadata);
}

/** Returns the namespace as it now is, or undefined if it has gone. */
export async function editNamespace(cluster: Cluster, metadata: ObjectMeta, edit: Parameters<typeof editMetadata>[2]) {
  return (await editMetadata(cluster, { ...NAMESPACE, metadata }, edit))?.metadata;
}
