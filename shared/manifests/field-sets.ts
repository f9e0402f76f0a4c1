import { FIELD_MANAGER } from '../api/names.ts';
import type { KubeObject, ManagedFields } from '../api/object.ts';
import { isObject, type JsonObject, sameJson, valueAt } from '../support/json.ts';

/**
 * As in managedFields: "f:name" is a field, "k:{…}" a list item by its keys, "v:…" one by its value, and "." the node
 * itself.
 */
export type FieldSet = JsonObject;

export function isOurs({ manager, operation, subresource }: ManagedFields): boolean {
  return manager === FIELD_MANAGER && operation === 'Apply' && !subresource;
}

export function ourFieldSet(object: KubeObject): FieldSet | undefined {
  return object.metadata.managedFields?.find(isOurs)?.fieldsV1;
}

/**
 * The values of the fields that we manage. It changes when anyone edits or removes one of them, and not when
 * admission, a controller or a person adds others.
 */
export function ownedFields(object: KubeObject): unknown {
  const fields = ourFieldSet(object);
  return fields && extract(object, fields);
}

export function childrenOf(fields: FieldSet | undefined): [string, FieldSet][] {
  return Object.entries(fields ?? {}).filter(([name]) => name !== '.') as [string, FieldSet][];
}

/** Returns a function that gives the name under which a list's field set holds an item. */
export function itemNamer(fields: FieldSet | undefined): (item: unknown, index: number) => string | undefined {
  const selectors = childrenOf(fields).map(([name]) => ({ name, desired: JSON.parse(name.slice(2)) }));
  return (item, index) =>
    selectors.find(({ name, desired }) => {
      if (name[0] === 'k') return Object.entries(desired).every(([key, part]) => sameJson(valueAt(item, key), part));
      return name[0] === 'i' ? desired === index : sameJson(item, desired);
    })?.name;
}

function extract(value: unknown, fields: FieldSet): unknown {
  const children = childrenOf(fields);
  if (children.length === 0) return value;
  if (!Array.isArray(value)) {
    const present = children.filter(([name]) => valueAt(value, name.slice(2)) !== undefined);
    return Object.fromEntries(
      present.map(([name, inner]) => [name.slice(2), extract(valueAt(value, name.slice(2)), inner)]),
    );
  }
  const nameOf = itemNamer(fields);
  return value.flatMap((item, index) => {
    const name = nameOf(item, index);
    return name ? [extract(item, fields[name] as FieldSet)] : [];
  });
}

export function union(sets: readonly (FieldSet | undefined)[]): FieldSet {
  const byName = Map.groupBy(
    sets.flatMap((fields) => Object.entries(fields ?? {})),
    ([name]) => name,
  );
  return Object.fromEntries([...byName].map(([name, all]) => [name, union(all.map(([, inner]) => inner as FieldSet))]));
}

/** The fields of all managers together. Its list items show by which keys the server merges each list. */
export function allFields({ metadata }: KubeObject): FieldSet {
  return union((metadata.managedFields ?? []).map(({ fieldsV1 }) => fieldsV1));
}

/** The object's managedFields, with these fields added to ours and taken from the other managers. */
export function withClaimed(object: KubeObject, claimed: FieldSet): ManagedFields[] {
  const {
    apiVersion,
    metadata: { managedFields = [] },
  } = object;
  const others = managedFields
    .filter((entry) => !isOurs(entry))
    .map((entry) => (entry.subresource ? entry : { ...entry, fieldsV1: subtract(entry.fieldsV1 ?? {}, claimed) }))
    .filter(({ fieldsV1 = {} }) => Object.keys(fieldsV1).length > 0);
  const own = managedFields.find(isOurs) ?? {
    manager: FIELD_MANAGER,
    operation: 'Apply',
    fieldsType: 'FieldsV1',
    apiVersion,
  };
  return [{ ...own, fieldsV1: union([own.fieldsV1, claimed]) }, ...others];
}

/**
 * managedFields with our fields taken from the other managers, or undefined if they hold none. A field that an earlier
 * manager still shares would never go when the source drops it.
 */
export function soleOwnership(object: KubeObject): ManagedFields[] | undefined {
  const ours = ourFieldSet(object);
  const taken = ours && withClaimed(object, ours);
  const others = (entries: ManagedFields[] = []): ManagedFields[] => entries.filter((entry) => !isOurs(entry));
  return taken && !sameJson(others(taken), others(object.metadata.managedFields)) ? taken : undefined;
}

function subtract(theirs: FieldSet, ours: FieldSet): FieldSet {
  const kept = Object.entries(theirs).flatMap(([name, inner]) => {
    const mine = ours[name];
    if (!isObject(mine) || !isObject(inner)) return [[name, inner]];
    // If the other manager kept defaulted fields of our list item, part of the item would survive its removal.
    const rest = name.startsWith('k:') || sameJson(mine, WHOLE) ? {} : subtract(inner, mine);
    return Object.keys(rest).length > 0 ? [[name, rest]] : [];
  });
  return Object.fromEntries(kept);
}

/** The field manager, other than kubeferry, that wrote to the object last. */
export function lastRival(object: KubeObject): string | undefined {
  const rivals = (object.metadata.managedFields ?? []).filter(
    (entry) => !isOurs(entry) && entry.subresource !== 'status',
  );
  return rivals.toSorted((a, b) => (a.time ?? '').localeCompare(b.time ?? '')).at(-1)?.manager;
}

const WHOLE: FieldSet = { '.': {} };

/** The field set of a value with all that is in it. A list is not spelled out, since only the server knows its keys. */
export function fieldsOf(value: unknown): FieldSet {
  if (!isObject(value)) return WHOLE;
  return { ...WHOLE, ...Object.fromEntries(Object.entries(value).map(([key, item]) => [`f:${key}`, fieldsOf(item)])) };
}
