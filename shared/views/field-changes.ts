import { groupOf, isConfidential, type KubeObject } from '../api/object.ts';
import { comparable } from '../manifests/compare.ts';
import { isObject, sameJson, valueAt } from '../support/json.ts';

/** `from` and `to` are left out where the values are hidden. */
export type FieldChange = Readonly<{
  path: string;
  change: 'added' | 'changed' | 'removed';
  from?: unknown;
  to?: unknown;
  hidden?: true;
}>;

function pathTo(parent: string, key: string, inList: boolean): string {
  if (inList) return `${parent}[${key}]`;
  if (!/^[-\w]+$/.test(key)) return `${parent}[${JSON.stringify(key)}]`;
  return parent ? `${parent}.${key}` : key;
}

/** Every leaf that differs, with its values. */
export function differences(from: unknown, to: unknown, path: string): FieldChange[] {
  if (sameJson(from, to)) return [];
  const lists = Array.isArray(from) && Array.isArray(to);
  if (lists || (isObject(from ?? {}) && isObject(to ?? {}))) {
    const keys = new Set([...Object.keys(from ?? {}), ...Object.keys(to ?? {})]);
    if (keys.size > 0)
      return [...keys].flatMap((key) => differences(valueAt(from, key), valueAt(to, key), pathTo(path, key, lists)));
  }
  return [{ path, change: from === undefined ? 'added' : to === undefined ? 'removed' : 'changed', from, to }];
}

/** A custom resource may hold credentials in any field, as a Kubermatic Preset does. */
function isCustom(object: KubeObject): boolean {
  const group = groupOf(object);
  return group.includes('.') && !group.endsWith('.k8s.io');
}

/** The fields that differ, apart from ownership marks and server-set metadata. No option shows a Secret's values. */
export function fieldChanges(before: KubeObject, after: KubeObject, showCustomValues: boolean): FieldChange[] {
  const hide = isConfidential(before) || isConfidential(after) || (isCustom(after) && !showCustomValues);
  return differences(comparable(before), comparable(after), '').map(({ path, change, ...values }) =>
    hide && !path.startsWith('metadata.labels') ? { path, change, hidden: true } : { path, change, ...values },
  );
}
