import type { AddonResource } from '../../api/addon.ts';
import { manifestFault } from '../../api/manifest-fault.ts';
import { CRD, groupKind, groupOf, type KubeObject } from '../../api/object.ts';
import { filledIn } from '../../sources/manifests.ts';
import type { Variables } from '../../sources/variables.ts';
import { InputError } from '../../support/errors.ts';
import { mergePatch } from '../../support/json.ts';

export function withPatches(
  objects: KubeObject[],
  patches: AddonResource['patches'] = [],
  variables: Variables,
): KubeObject[] {
  return patches.reduce((current, { kind, name, merge }, index) => {
    const matches = (object: KubeObject): boolean =>
      object.kind === kind && (name ?? object.metadata.name) === object.metadata.name;
    if (name && current.length > 0 && !current.some(matches)) {
      throw new InputError(
        'InvalidSpec',
        `patches[${index}] is for ${kind} ${name}, which is not among these objects; check the spelling`,
      );
    }
    const patch = filledIn(merge, variables);
    return current.map((object) => checked(matches(object) ? mergePatch(object, patch) : object));
  }, objects.map(checked));
}

/** A variable or a patch can spoil what was a valid manifest. */
function checked(object: unknown): KubeObject {
  const fault = manifestFault(object);
  if (fault) throw new InputError('InvalidManifest', `after variables and patches, ${fault}`);
  return object as KubeObject;
}

/** Less what a server assigns, so that the output of `kubectl get` serves as a manifest. */
export function withoutServerFields({ status: _status, metadata, ...content }: KubeObject): KubeObject {
  const { name, namespace, labels, annotations, finalizers, ownerReferences } = metadata;
  return { ...content, metadata: { name, namespace, labels, annotations, finalizers, ownerReferences } };
}

/** As written, but Namespaces and CRDs first, and RBAC before ServiceAccounts: no pod starts without its permissions. */
export function inApplyOrder(objects: readonly KubeObject[]): KubeObject[] {
  const firstAccount = objects.findIndex((object) => groupKind(object) === 'ServiceAccount');
  const rank = (object: KubeObject, index: number): number => {
    if (['Namespace', groupKind(CRD)].includes(groupKind(object))) return -1;
    const late = firstAccount >= 0 && index > firstAccount && groupOf(object) === 'rbac.authorization.k8s.io';
    return late ? firstAccount - 0.5 : index;
  };
  return objects
    .map((object, index) => ({ object, rank: rank(object, index) }))
    .sort((a, b) => a.rank - b.rank)
    .map(({ object }) => object);
}
