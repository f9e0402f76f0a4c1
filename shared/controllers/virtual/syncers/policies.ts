import type { V1LabelSelector, V1NetworkPolicyPeer } from '@kubernetes/client-node';
import type { Shaped } from '../kinds.ts';
import { downSyncer } from '../loop.ts';
import type { Plan } from '../plan.ts';
import type { Syncer } from '../syncer.ts';

type Rule = { from?: V1NetworkPolicyPeer[]; to?: V1NetworkPolicyPeer[] };
type NetworkPolicySpec = { podSelector?: V1LabelSelector; ingress?: Rule[]; egress?: Rule[] };

export function podDisruptionBudgets(plan: Plan): Syncer {
  return downSyncer<Shaped<{ selector?: V1LabelSelector }>>(plan, {
    name: 'poddisruptionbudgets',
    kind: { apiVersion: 'policy/v1', kind: 'PodDisruptionBudget' },
    content: ({ spec }, { namespace }) => ({
      spec: { ...spec, selector: spec.selector && plan.translate.podSelector(spec.selector, namespace) },
    }),
  });
}

export function networkPolicies(plan: Plan): Syncer {
  return downSyncer<Shaped<NetworkPolicySpec>>(plan, {
    name: 'networkpolicies',
    kind: { apiVersion: 'networking.k8s.io/v1', kind: 'NetworkPolicy' },
    content: ({ spec }, { namespace }) => ({ spec: translateNetworkPolicy(spec, namespace, plan) }),
  });
}

function translateNetworkPolicy(spec: NetworkPolicySpec, namespace: string, { translate }: Plan): NetworkPolicySpec {
  const peer = (original: V1NetworkPolicyPeer): V1NetworkPolicyPeer => {
    const { ipBlock, podSelector = {}, namespaceSelector } = original;
    if (ipBlock) return { ipBlock };
    if (!namespaceSelector) return { podSelector: translate.podSelector(podSelector, namespace) };
    return translate.multiNamespace
      ? { ...original, namespaceSelector: translate.clusterSelector(namespaceSelector) }
      : { podSelector: translate.podsAcrossNamespaces(podSelector, namespaceSelector) };
  };
  return {
    ...spec,
    podSelector: translate.podSelector(spec.podSelector ?? {}, namespace),
    ingress: spec.ingress?.map((rule) => ({ ...rule, from: rule.from?.map(peer) })),
    egress: spec.egress?.map((rule) => ({ ...rule, to: rule.to?.map(peer) })),
  };
}
