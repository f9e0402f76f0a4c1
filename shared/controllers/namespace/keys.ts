import { joinKey, type Message } from '../../api/message.ts';

export const POLICY_CONTROLLER = 'namespace-policy';
export const NAMESPACE_CONTROLLER = 'namespace';
export const GROUP_CONTROLLER = 'namespace-group';

export function policyMessage(policy: string): Message {
  return { controller: POLICY_CONTROLLER, key: policy };
}

export function namespaceMessage(policy: string, clusterName: string, namespace: string): Message {
  return { controller: NAMESPACE_CONTROLLER, key: joinKey(policy, clusterName, namespace) };
}

/** The namespaces whose label names this owner or, without one, all that the policy selects. */
export function groupMessage(policy: string, clusterName: string, owner?: string): Message {
  return { controller: GROUP_CONTROLLER, key: joinKey(policy, clusterName, owner) };
}
