import { groupKind, type KubeObject } from '../api/object.ts';
import { ownedFields } from './field-sets.ts';
import { changeAt } from './pointers.ts';

const WEBHOOKS = ['/webhooks/*/clientConfig/caBundle', '/webhooks/*/rules', '/webhooks'];

/**
 * The fields that manifests leave empty for something in the cluster to fill. Elsewhere an empty value is meant as it
 * stands: a Role without rules must not keep the rules that someone adds.
 */
const FILLED_IN = new Map([
  ['Secret', ['/data/*']],
  ['ConfigMap', ['/data/*']],
  ['ServiceAccount', ['/secrets', '/imagePullSecrets']],
  ['Service', ['/spec/clusterIP']],
  ['Endpoints', ['/subsets']],
  ['PersistentVolumeClaim', ['/spec/volumeName']],
  ['APIService.apiregistration.k8s.io', ['/spec/caBundle']],
  ['CustomResourceDefinition.apiextensions.k8s.io', ['/spec/conversion/webhook/clientConfig/caBundle']],
  ['MutatingWebhookConfiguration.admissionregistration.k8s.io', WEBHOOKS],
  ['ValidatingWebhookConfiguration.admissionregistration.k8s.io', WEBHOOKS],
]);

/** "Cg==" is a line break in base64, which generators write where a certificate is required. */
function isPlaceholder(value: unknown): boolean {
  return value === '' || value === 'Cg==' || (Array.isArray(value) && value.length === 0);
}

export function hasPlaceholders(object: KubeObject): boolean {
  let found = false;
  changeAt(object, FILLED_IN.get(groupKind(object)) ?? [], undefined, (value) => {
    found ||= isPlaceholder(value);
    return value;
  });
  return found;
}

/** The desired object without the placeholders that another manager has filled. */
export function withoutFilledPlaceholders(desired: KubeObject, live: KubeObject): KubeObject {
  if (!hasPlaceholders(desired)) return desired;
  const pointers = FILLED_IN.get(groupKind(desired)) ?? [];
  return pointers.reduce((result, pointer) => {
    const theirs = changeAt(live, [pointer], ownedFields(live), (value, owned) => (owned ? undefined : value));
    return changeAt(result, [pointer], theirs, (value, filled) =>
      isPlaceholder(value) && filled !== undefined && !isPlaceholder(filled) ? undefined : value,
    );
  }, desired);
}
