import { FIELD_MANAGER } from '../api/names.ts';
import type { KubeObject, ManagedFields } from '../api/object.ts';
import { isObject, type JsonObject, valueAt } from '../support/json.ts';
import { allFields, type FieldSet, fieldsOf, isOurs, itemNamer, ourFieldSet, union } from './field-sets.ts';
import { podSpecPath } from './pod-spec.ts';
import { counterpart } from './pointers.ts';

/** The tools that apply whole manifests. A controller, or a person with `kubectl edit`, is not among them. */
const APPLIERS = new Set([
  ...['kubectl', 'kubectl-client-side-apply', 'kubectl-last-applied', 'helm', 'helm-controller'],
  ...['kustomize-controller', 'argocd-controller', 'argocd-application-controller', FIELD_MANAGER],
]);

/** What earlier tools applied to an object that we take over. What we do not apply in turn must go. */
export function appliedEarlier({ metadata: { managedFields = [] } }: KubeObject): FieldSet {
  const isApplier = (entry: ManagedFields): boolean =>
    APPLIERS.has(entry.manager ?? '') && !entry.subresource && !isOurs(entry);
  const applied = union(managedFields.filter(isApplier).map(({ fieldsV1 }) => fieldsV1));
  return union([applied, { ...(applied['f:stringData'] ? { 'f:data': applied['f:stringData'] } : {}) }]);
}

/** Keys that we once applied as stringData have no manager under data, so no apply would remove them. */
export function appliedAsStringData(live: KubeObject): FieldSet {
  const managed = valueAt(allFields(live), 'f:data');
  const keys = Object.entries(valueAt(ourFieldSet(live), 'f:stringData') ?? {}).filter(
    ([key]) => !valueAt(managed, key),
  );
  return keys.length > 0 ? { 'f:data': Object.fromEntries(keys) } : {};
}

/** The server copies serviceAccountName into a deprecated field with no manager, and would restore the name from it. */
export function serviceAccountAlias(live: KubeObject, claimed: FieldSet): FieldSet {
  const path = podSpecPath(live)?.map((field) => `f:${field}`) ?? [];
  const pod = valueAt(union([ourFieldSet(live), claimed]), ...path);
  if (!valueAt(pod, 'f:serviceAccountName') || valueAt(pod, 'f:serviceAccount') || path.length === 0) return {};
  return path.reduceRight<FieldSet>((inner, field) => ({ [field]: inner }), { 'f:serviceAccount': {} });
}

type Node = Readonly<{ desired: unknown; live: unknown; fields: unknown; depth: number }>;

/**
 * The fields of the live object that make ours invalid once the two are merged, given the fields that the server named
 * in its refusal. They are defaults of an earlier version, or someone's edit of a list key or a one-of.
 */
export function obstacles(desired: KubeObject, live: KubeObject, refused: readonly string[]): FieldSet {
  const root = { desired, live, fields: allFields(live), depth: 0 };
  // An index counts items of the merged list, which we never see, so every item is looked at.
  const paths = refused.map((field) => field.replace(/\[\d+\]/g, '.*').split('.'));
  return union(paths.map((path) => obstaclesAt(root, path)));
}

function obstaclesAt(node: Node, [step = '', ...rest]: readonly string[]): FieldSet {
  const { desired, live, fields, depth } = node;
  if (Array.isArray(live) && Array.isArray(desired)) return obstaclesInList(node, live, desired, rest);
  if (!isObject(live) || !isObject(desired)) return {};
  const isForeign = (key: string): boolean => live[key] !== undefined && desired[key] === undefined;
  if (isForeign(step)) return depth > 0 ? { [`f:${step}`]: fieldsOf(live[step]) } : {};
  const child = { desired: desired[step], live: live[step], fields: valueAt(fields, `f:${step}`), depth: depth + 1 };
  const inner = obstaclesAt(child, rest);
  if (Object.keys(inner).length > 0) return { [`f:${step}`]: inner };
  // The server named our member of a one-of, or the one-of itself. Directly under spec, too much else would be hit.
  if (rest.length > 0 || depth < 2) return {};
  const rivals = Object.keys(live).filter((key) => isForeign(key) && (isObject(live[key]) || key === 'value'));
  return Object.fromEntries(rivals.map((key) => [`f:${key}`, fieldsOf(live[key])]));
}

function obstaclesInList(node: Node, live: unknown[], desired: unknown[], rest: readonly string[]): FieldSet {
  const nameOf = itemNamer(node.fields as FieldSet | undefined);
  return union(
    live.map((item, index) => {
      const name = nameOf(item, index);
      if (!name?.startsWith('k:')) return {};
      const ours = desired.find((candidate) => hasKey(candidate, name));
      // Someone has changed the key of our item, so a repair would add a second item of the same name.
      if (!ours) return rest.join() === 'name' && counterpart(item, index, desired) ? { [name]: fieldsOf(item) } : {};
      const child = { desired: ours, live: item, fields: valueAt(node.fields, name), depth: node.depth + 1 };
      const inner = obstaclesAt(child, rest);
      return Object.keys(inner).length > 0 ? { [name]: inner } : {};
    }),
  );
}

/** Whether a manifest's list item is the one that a field set names. A manifest may leave out the default protocol. */
export function hasKey(item: unknown, name: string): boolean {
  const key = Object.entries(JSON.parse(name.slice(2)) as JsonObject);
  return key.every(([field, value]) => (valueAt(item, field) ?? (field === 'protocol' ? 'TCP' : '')) === value);
}
