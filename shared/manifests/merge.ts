import type { KubeObject } from '../api/object.ts';
import { isObject, sameJson, valueAt } from '../support/json.ts';
import { allFields, childrenOf, type FieldSet, itemNamer, ourFieldSet } from './field-sets.ts';
import { hasKey } from './leftovers.ts';

/**
 * What a server-side apply of `desired` would make of `live`, by the managedFields of `live`. It serves only for dry
 * runs, where the server cannot first be told that we have claimed more fields.
 */
export function merged(live: KubeObject, desired: KubeObject): KubeObject {
  const others = { ...live, metadata: { ...live.metadata, managedFields: live.metadata.managedFields?.slice(1) } };
  const rest = without(live, ourFieldSet(live) ?? {}, allFields(others));
  return overlay(rest, desired, allFields(live)) as KubeObject;
}

/** A field goes if it is ours alone, and a map or a list goes with its last field. */
function without(value: unknown, ours: FieldSet, theirs: unknown): unknown {
  if (childrenOf(ours).length === 0) return theirs ? value : undefined;
  const rest = (item: unknown, name: string | undefined): unknown => {
    const inner = name && (valueAt(ours, name) as FieldSet | undefined);
    if (!inner) return item;
    return name.startsWith('k:') && inner['.'] && !valueAt(theirs, name)
      ? undefined
      : without(item, inner, valueAt(theirs, name));
  };
  if (Array.isArray(value)) {
    const nameOf = itemNamer(ours);
    const items = value.map((item, index) => rest(item, nameOf(item, index))).filter((item) => item !== undefined);
    return items.length > 0 ? items : undefined;
  }
  if (!isObject(value)) return value;
  const entries = Object.entries(value).map(([key, item]) => [key, rest(item, `f:${key}`)]);
  const kept = entries.filter(([, item]) => item !== undefined);
  return kept.length > 0 ? Object.fromEntries(kept) : undefined;
}

function overlay(base: unknown, desired: unknown, fields: unknown): unknown {
  if (isObject(base) && isObject(desired)) {
    const given = Object.entries(desired).filter(([, item]) => item !== undefined);
    const merged = given.map(([key, item]) => [key, overlay(base[key], item, valueAt(fields, `f:${key}`))]);
    return { ...base, ...Object.fromEntries(merged) };
  }
  const names = childrenOf(fields as FieldSet | undefined).map(([name]) => name);
  if (!Array.isArray(base) || !Array.isArray(desired) || names.length === 0) return desired;
  const nameOf = (item: unknown): string | undefined => names.find((name) => name[0] === 'k' && hasKey(item, name));
  const isSame = (one: unknown, other: unknown): boolean =>
    nameOf(one) ? nameOf(one) === nameOf(other) : sameJson(one, other);
  return [
    ...desired.map((item) =>
      overlay(
        base.find((other) => isSame(item, other)),
        item,
        valueAt(fields, nameOf(item) ?? ''),
      ),
    ),
    ...base.filter((item) => !desired.some((other) => isSame(item, other))),
  ];
}
