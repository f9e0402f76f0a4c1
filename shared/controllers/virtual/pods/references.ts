import type { V1Container, V1PodSpec, V1Volume } from '@kubernetes/client-node';
import { CONFIG_MAP, type Kind, SECRET } from '../../../api/object.ts';
import { cloneJson } from '../../../support/json.ts';
import { CLAIM, ENDPOINTS, type Pod } from '../kinds.ts';
import { collectReferences, type Reference, type Rename } from '../references.ts';

const RESOURCE_CLAIM: Kind = { apiVersion: 'resource.k8s.io/v1', kind: 'ResourceClaim' };
const RESOURCE_CLAIM_TEMPLATE: Kind = { ...RESOURCE_CLAIM, kind: 'ResourceClaimTemplate' };

const WITH_SECRET_REF = ['iscsi', 'rbd', 'flexVolume', 'cinder', 'cephfs', 'scaleIO', 'storageos'] as const;

type Holder<Field extends string> = { [key in Field]?: string } & { optional?: boolean };
type Visit = <Field extends string>(kind: Kind, holder: Holder<Field> | undefined, field: Field) => void;

export function allContainers(spec: V1PodSpec): V1Container[] {
  return [...(spec.initContainers ?? []), ...spec.containers, ...(spec.ephemeralContainers ?? [])];
}

/** A copy of the pod's spec in which every reference to another object has been through `rename`. */
export function renameReferences(pod: Pod, rename: Rename): V1PodSpec {
  const spec = cloneJson(pod.spec);
  const namespace = pod.metadata.namespace ?? '';
  const visit: Visit = (kind, holder, field) => {
    const name = holder?.[field];
    if (holder && name) Object.assign(holder, { [field]: rename({ ...kind, namespace, name }, holder.optional) });
  };
  for (const container of allContainers(spec)) visitContainer(container, visit);
  for (const secret of spec.imagePullSecrets ?? []) visit(SECRET, secret, 'name');
  for (const claim of spec.resourceClaims ?? []) {
    visit(RESOURCE_CLAIM, claim, 'resourceClaimName');
    visit(RESOURCE_CLAIM_TEMPLATE, claim, 'resourceClaimTemplateName');
  }
  for (const volume of spec.volumes ?? []) {
    // The virtual control plane makes this claim.
    if (volume.ephemeral) volume.persistentVolumeClaim = { claimName: `${pod.metadata.name}-${volume.name}` };
    delete volume.ephemeral;
    visitVolume(volume, visit);
  }
  return spec;
}

function visitContainer({ env = [], envFrom = [] }: V1Container, visit: Visit): void {
  for (const { valueFrom } of env) {
    visit(CONFIG_MAP, valueFrom?.configMapKeyRef, 'name');
    visit(SECRET, valueFrom?.secretKeyRef, 'name');
  }
  for (const source of envFrom) {
    visit(CONFIG_MAP, source.configMapRef, 'name');
    visit(SECRET, source.secretRef, 'name');
  }
}

function visitVolume(volume: V1Volume, visit: Visit): void {
  visit(CONFIG_MAP, volume.configMap, 'name');
  visit(SECRET, volume.secret, 'secretName');
  visit(CLAIM, volume.persistentVolumeClaim, 'claimName');
  visit(ENDPOINTS, volume.glusterfs, 'endpoints');
  visit(SECRET, volume.azureFile, 'secretName');
  visit(SECRET, volume.csi?.nodePublishSecretRef, 'name');
  for (const type of WITH_SECRET_REF) visit(SECRET, volume[type]?.secretRef, 'name');
  for (const source of volume.projected?.sources ?? []) {
    visit(CONFIG_MAP, source.configMap, 'name');
    visit(SECRET, source.secret, 'name');
  }
}

/** The ConfigMaps, Secrets and claims that a pod uses. */
export function podReferences(pod: Pod): Reference[] {
  return collectReferences((rename) => renameReferences(pod, rename)).filter(isSynced);
}

/** Those without which it cannot start. The kubelet ignores a missing pull Secret. */
export function requiredReferences(pod: Pod): Reference[] {
  const rest = { ...pod, spec: { ...pod.spec, imagePullSecrets: [] } };
  return collectReferences((rename) =>
    renameReferences(rest, (reference, optional) => (optional ? reference.name : rename(reference))),
  ).filter(isSynced);
}

function isSynced({ kind }: Reference): boolean {
  return [CONFIG_MAP.kind, SECRET.kind, CLAIM.kind].includes(kind);
}
