import type { V1Container, V1PodSpec } from '@kubernetes/client-node';
import { CONFIG_MAP, type Kind, SECRET } from '../../../api/object.ts';
import { cloneJson } from '../../../support/json.ts';
import { CLAIM, ENDPOINTS, type Pod } from '../kinds.ts';
import { collectReferences, type Reference, type ReferenceField, type Rename, renameFields } from '../references.ts';

const RESOURCE_CLAIM: Kind = { apiVersion: 'resource.k8s.io/v1', kind: 'ResourceClaim' };
const WITH_SECRET_REF = ['iscsi', 'rbd', 'flexVolume', 'cinder', 'cephfs', 'scaleIO', 'storageos'];

/** Where a pod's spec names another object. */
const REFERENCES: readonly ReferenceField[] = [
  ...['initContainers', 'containers', 'ephemeralContainers'].flatMap((list): ReferenceField[] => [
    [CONFIG_MAP, `${list}.env.valueFrom.configMapKeyRef`],
    [SECRET, `${list}.env.valueFrom.secretKeyRef`],
    [CONFIG_MAP, `${list}.envFrom.configMapRef`],
    [SECRET, `${list}.envFrom.secretRef`],
  ]),
  [SECRET, 'imagePullSecrets'],
  [RESOURCE_CLAIM, 'resourceClaims', 'resourceClaimName'],
  [{ ...RESOURCE_CLAIM, kind: 'ResourceClaimTemplate' }, 'resourceClaims', 'resourceClaimTemplateName'],
  [CONFIG_MAP, 'volumes.configMap'],
  [SECRET, 'volumes.secret', 'secretName'],
  [CLAIM, 'volumes.persistentVolumeClaim', 'claimName'],
  [ENDPOINTS, 'volumes.glusterfs', 'endpoints'],
  [SECRET, 'volumes.azureFile', 'secretName'],
  [SECRET, 'volumes.csi.nodePublishSecretRef'],
  ...WITH_SECRET_REF.map((type): ReferenceField => [SECRET, `volumes.${type}.secretRef`]),
  [CONFIG_MAP, 'volumes.projected.sources.configMap'],
  [SECRET, 'volumes.projected.sources.secret'],
];

export function allContainers(spec: V1PodSpec): V1Container[] {
  return [...(spec.initContainers ?? []), ...spec.containers, ...(spec.ephemeralContainers ?? [])];
}

/** A copy of the pod's spec in which every reference to another object has been through `rename`. */
export function renameReferences(pod: Pod, rename: Rename): V1PodSpec {
  const spec = cloneJson(pod.spec);
  for (const volume of spec.volumes ?? []) {
    // The virtual control plane makes this claim.
    if (volume.ephemeral) volume.persistentVolumeClaim = { claimName: `${pod.metadata.name}-${volume.name}` };
    delete volume.ephemeral;
  }
  return renameFields(spec, REFERENCES, pod.metadata.namespace ?? '', rename);
}

/** The ConfigMaps, Secrets and claims that a pod uses. */
export function podReferences(pod: Pod, { requiredOnly = false } = {}): Reference[] {
  return collectReferences((rename) =>
    renameReferences(pod, (reference, optional) => (optional && requiredOnly ? reference.name : rename(reference))),
  ).filter(({ kind }) => [CONFIG_MAP.kind, SECRET.kind, CLAIM.kind].includes(kind));
}

/** Those without which it cannot start. The kubelet ignores a missing pull Secret. */
export function requiredReferences(pod: Pod): Reference[] {
  return podReferences({ ...pod, spec: { ...pod.spec, imagePullSecrets: [] } }, { requiredOnly: true });
}
