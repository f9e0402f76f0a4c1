import type { NamespacePolicy } from '../../api/namespace-policy.ts';
import { choosesTarget, onePerCluster, type Target } from '../../api/target.ts';
import type { Cluster } from '../../kube/cluster.ts';
import type { Context } from '../../runtime/context.ts';

/** A policy names each of its clusters by its Target. The hub needs no Target, and has the empty name. */
export const HUB = '';

export function describeCluster(clusterName: string): string {
  return clusterName || 'the hub';
}

export function chosenClusters({ spec, metadata }: NamespacePolicy, targets: Iterable<Target>): string[] {
  const choice = spec.targets;
  if (metadata.deletionTimestamp) return [];
  if (!choice) return [HUB];
  const chosen = [...targets].filter((target) => choosesTarget(choice, target));
  return onePerCluster(chosen).map((target) => target.metadata.name);
}

/** Undefined if the cluster's Target has been deleted. */
export async function clusterAt(
  clusterName: string,
  context: Pick<Context, 'hub' | 'fleet' | 'targets'>,
): Promise<Cluster | undefined> {
  if (clusterName === HUB) return context.hub;
  const target = (await context.targets()).get(clusterName);
  return target && context.fleet.cluster(target);
}

/** Whether the policy still chooses this cluster, under this name or another. */
export function coversCluster(
  chosen: readonly string[],
  clusterName: string,
  targets: ReadonlyMap<string, Target>,
): boolean {
  const identity = (name: string): string => {
    const status = targets.get(name)?.status;
    return status?.isHub ? HUB : (status?.clusterId ?? name);
  };
  return chosen.some((name) => identity(name) === identity(clusterName));
}
