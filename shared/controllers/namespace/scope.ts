import { NAMESPACE_POLICY, type NamespacePolicy } from '../../api/namespace-policy.ts';
import type { KubeObject } from '../../api/object.ts';
import type { Cluster } from '../../kube/cluster.ts';
import type { Context } from '../../runtime/context.ts';
import type { Claimant } from './claim.ts';

/** One policy in one cluster. */
export type Scope = Readonly<{
  policy: NamespacePolicy;
  clusterName: string;
  cluster: Cluster;
  claimant: Claimant;
  context: Context;
}>;

export function readPolicy(hub: Cluster, name: string): Promise<KubeObject | undefined> {
  return hub.get({ apiVersion: NAMESPACE_POLICY.apiVersion, kind: NAMESPACE_POLICY.kind, name });
}

export async function claimantOf(policy: string, context: Context): Promise<Claimant> {
  return { policy, installation: (await context.installation()).id };
}
