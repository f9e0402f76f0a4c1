import { GROUP } from '../../../api/names.ts';
import type { KubeObject, Labels } from '../../../api/object.ts';
import type { Pod } from '../kinds.ts';
import { mapKeys } from '../maps.ts';
import { vcluster } from '../marks.ts';
import type { Translator } from '../translator.ts';

export const SAFE_TO_EVICT = 'cluster-autoscaler.kubernetes.io/safe-to-evict';
export const OWNER_SET_KIND = vcluster('owner-set-kind');
const DAEMON_SET_POD = 'cluster-autoscaler.kubernetes.io/daemonset-pod';

/** The gates that came from the virtual pod. Any others are the host's to lift. */
export const OWN_GATES = `${GROUP}/scheduling-gates`;

/** The host annotation from which the downward API reads each field of the virtual pod. */
export const FIELD_ANNOTATIONS: ReadonlyMap<string, string> = new Map([
  ['metadata.name', vcluster('name')],
  ['metadata.namespace', vcluster('namespace')],
  ['metadata.uid', vcluster('uid')],
  ['spec.serviceAccountName', vcluster('service-account-name')],
  ['metadata.labels', vcluster('labels')],
]);

const SET_KINDS = ['DaemonSet', 'ReplicaSet', 'StatefulSet', 'Job'];

export function ownerSetKind({ metadata }: KubeObject): string | undefined {
  const sets = metadata.ownerReferences?.filter(({ apiVersion }) => ['apps/v1', 'batch/v1'].includes(apiVersion));
  return sets?.find(({ kind }) => SET_KINDS.includes(kind))?.kind;
}

/** Fixed when the host pod is made. The pod's own values win, since it may come from a nested cluster. */
export function identityAnnotations({ metadata, spec }: Pod): Labels {
  const { annotations = {}, ownerReferences = [] } = metadata;
  const identity = {
    [vcluster('name')]: metadata.name,
    [vcluster('namespace')]: metadata.namespace ?? '',
    [vcluster('uid')]: metadata.uid ?? '',
    [vcluster('service-account-name')]: spec.serviceAccountName ?? '',
  };
  const controller = ownerReferences.find((owner) => owner.controller);
  return {
    ...Object.fromEntries(Object.entries(identity).map(([key, value]) => [key, annotations[key] ?? value])),
    [SAFE_TO_EVICT]: annotations[SAFE_TO_EVICT] ?? String(Boolean(controller)),
    ...(controller?.kind === 'DaemonSet' && !annotations[SAFE_TO_EVICT] && { [DAEMON_SET_POD]: 'true' }),
  };
}

export function gateAnnotation({ spec }: Pod): Labels {
  const gates = spec.schedulingGates?.map(({ name }) => name).join('\n');
  return gates ? { [OWN_GATES]: gates } : {};
}

/** The metadata that is updated for as long as the pod lives. */
export function podMetadata(pod: Pod, namespace: KubeObject, translate: Translator) {
  const { labels = {}, ownerReferences = [] } = pod.metadata;
  const lines = Object.entries(labels).map(([key, value]) => `${key}=${JSON.stringify(value)}`);
  return {
    labels: mapKeys(namespace.metadata.labels ?? {}, (key) => translate.namespaceLabelKey(key)),
    annotations: {
      [vcluster('labels')]: lines.sort().join('\n'),
      [vcluster('owner-references')]: ownerReferences.length > 0 ? JSON.stringify(ownerReferences) : undefined,
      [OWNER_SET_KIND]: ownerSetKind(pod),
    },
  };
}
