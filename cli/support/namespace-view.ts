import { splitKey } from '../../shared/api/message.ts';
import { NAMESPACE_POLICY, type NamespacePolicy } from '../../shared/api/namespace-policy.ts';
import { NAMESPACE } from '../../shared/api/object.ts';
import type { Policy } from '../../shared/api/policy.ts';
import type { Cluster } from '../../shared/kube/cluster.ts';
import { InputError } from '../../shared/support/errors.ts';
import { copyTable, policyRow, policyTable } from './overview.ts';

/** What `status` shows for "namespacepolicy/NAME", which has no copies. Undefined for any other argument. */
export async function namespacePolicyView(
  hub: Cluster,
  argument: string,
): Promise<{ json: object; text: string } | undefined> {
  const [, name] = /^namespacepolic(?:y|ies)\/(.+)$/i.exec(argument) ?? [];
  if (!name) return undefined;
  const policy = await hub.get<NamespacePolicy & Policy>({ ...NAMESPACE_POLICY, name });
  if (!policy)
    throw new InputError('NotFound', `there is no NamespacePolicy named "${name}"; "kubeferry status" lists them`);
  const namespaces = Object.entries(policy.status?.troubles ?? {}).map(([id, { kind, reason, message }]) => {
    const [clusterName, namespace = ''] = splitKey(id);
    return { object: { ...NAMESPACE, name: namespace }, target: clusterName || '(hub)', state: kind, reason, message };
  });
  const row = policyRow(policy);
  const details = namespaces.length > 0 ? copyTable(namespaces) : 'No namespace has a problem on record.';
  return { json: { policy: row, namespaces }, text: `${policyTable([row])}\n\n${details}` };
}
