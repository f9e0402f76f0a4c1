import { NAMESPACE_POLICY, type NamespacePolicy } from '../../shared/api/namespace-policy.ts';
import { refOf } from '../../shared/api/object.ts';
import { parseValid } from '../../shared/api/schema.ts';
import { TARGET } from '../../shared/api/target.ts';
import { describeCluster, HUB } from '../../shared/controllers/namespace/clusters.ts';
import { releaseAll } from '../../shared/controllers/namespace/release.ts';
import { Fleet } from '../../shared/fleet/fleet.ts';
import { ensureInstallation } from '../../shared/fleet/installation.ts';
import type { Cluster } from '../../shared/kube/cluster.ts';
import { ignoring } from '../../shared/kube/errors.ts';
import { messageOf } from '../../shared/support/errors.ts';

/** Deletes every NamespacePolicy and lifts its finalizers, with or without a pipeline. It needs the Targets. */
export async function releaseNamespaces(hub: Cluster): Promise<void> {
  const policies = (await hub.list<NamespacePolicy>(NAMESPACE_POLICY).catch(ignoring('KindNotServed'))) ?? [];
  if (policies.length === 0) return;
  // A pipeline that still runs does not put back the finalizers of a policy that is being deleted.
  for (const policy of policies) await hub.delete(refOf(policy), { uid: policy.metadata.uid ?? '' });
  const { id: installation } = await ensureInstallation(hub);
  const targets = parseValid(TARGET, (await hub.list(TARGET).catch(ignoring('KindNotServed'))) ?? []);
  const fleet = new Fleet({ hub });
  const release = async (policy: string, clusterName: string): Promise<void> => {
    const target = targets.find(({ metadata }) => metadata.name === clusterName);
    const cluster = clusterName === HUB ? hub : target && (await fleet.current(target)).cluster;
    if (cluster) await releaseAll(cluster, { policy, installation });
  };
  const failures: string[] = [];
  for (const { metadata, status } of policies) {
    for (const clusterName of status?.visited ?? []) {
      await release(metadata.name, clusterName).catch((error) => {
        failures.push(`NamespacePolicy ${metadata.name} on ${describeCluster(clusterName)}: ${messageOf(error)}`);
      });
    }
  }
  fleet.close();
  if (failures.length === 0) return;
  const fix = 'Uninstall again when they can be, or give up on a cluster with "kubeferry target remove NAME".';
  throw new Error(['the finalizers on some namespaces could not be lifted:', ...failures, fix].join('\n'));
}
