import { splitKey } from '../api/message.ts';
import { NAMESPACE_POLICY, type NamespacePolicy } from '../api/namespace-policy.ts';
import { NAMESPACE } from '../api/object.ts';
import type { Policy } from '../api/policy.ts';
import type { Cluster } from '../kube/cluster.ts';
import { InputError } from '../support/errors.ts';
import { type CopyRow, type PolicyRow, policyRow } from './overview.ts';

/** What `status` shows for "namespacepolicy/NAME", which has no copies. Undefined for any other argument. */
export async function namespacePolicyView(
  hub: Cluster,
  argument: string,
): Promise<{ policy: PolicyRow; namespaces: CopyRow[] } | undefined> {
  const [, name] = /^namespacepolic(?:y|ies)\/(.+)$/i.exec(argument) ?? [];
  if (!name) return undefined;
  const policy = await hub.get<NamespacePolicy & Policy>({ ...NAMESPACE_POLICY, name });
  if (!policy)
    throw new InputError('NotFound', `there is no NamespacePolicy named "${name}"; "kubeferry status" lists them`);
  const namespaces = Object.entries(policy.status?.troubles ?? {}).map(([id, { kind, reason, message }]) => {
    const [clusterName, namespace = ''] = splitKey(id);
    return { object: { ...NAMESPACE, name: namespace }, target: clusterName || '(hub)', state: kind, reason, message };
  });
  return { policy: policyRow(policy), namespaces };
}
