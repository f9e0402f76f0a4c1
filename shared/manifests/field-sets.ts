import { FIELD_MANAGER } from '../api/names.ts';
import type { KubeObject, ManagedFields } from '../api/object.ts';
import { isObject, type JsonObject, pointerPath, sameJson, valueAt } from '../support/json.ts';

// A field set, as in managedFields: "f:name" is a field, "k:{…}" a list item by its keys, "v:…" one by its value, and
// "." the node itself.
type FieldSet = JsonObject;

function isOurs({ manager, operation, subresource }: ManagedFields): boolean {
  return manager === FIELD_MANAGER && operation === 'Apply' && !subresource;
}

function ourFieldSet(object: KubeObject): FieldSet | undefined {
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

function extract(value: unknown, fields: FieldSet): unknown {
  const children = Object.entries(fields).filter(([name]) => name !== '.') as [string, FieldSet][];
  if (children.length === 0) return value;
  if (!Array.isArray(value)) {
    const present = children.filter(([name]) => valueAt(value, name.slice(2)) !== undefined);
    return Object.fromEntries(
      present.map(([name, inner]) => [name.slice(2), extract(valueAt(value, name.slice(2)), inner)]),
    );
  }
  const selectors = children.map(([name, inner]) => ({ by: name[0], desired: JSON.parse(name.slice(2)), inner }));
  return value.flatMap((item, index) => {
    const selector = selectors.find(({ by, desired }) => {
      if (by === 'k') return Object.entries(desired).every(([key, part]) => sameJson(valueAt(item, key), part));
      return by === 'i' ? desired === index : sameJson(item, desired);
    });
    return selector ? [extract(item, selector.inner)] : [];
  });
}

/**
 * managedFields with our fields taken from the other managers, or undefined if they hold none. A field that an earlier
 * manager still shares would never go when the source drops it.
 */
export function soleOwnership(object: KubeObject): ManagedFields[] | undefined {
  const ours = ourFieldSet(object);
  const entries = object.metadata.managedFields ?? [];
  if (!ours) return undefined;
  const taken = entries
    .map((entry) =>
      isOurs(entry) || entry.subresource ? entry : { ...entry, fieldsV1: subtract(entry.fieldsV1 ?? {}, ours) },
    )
    .filter((entry) => Object.keys(entry.fieldsV1 ?? {}).length > 0);
  return sameJson(taken, entries) ? undefined : taken;
}

function subtract(theirs: FieldSet, ours: FieldSet): FieldSet {
  const kept = Object.entries(theirs).flatMap(([name, inner]) => {
    const mine = ours[name];
    if (!isObject(mine) || !isObject(inner)) return [[name, inner]];
    // If the other manager kept defaulted fields of our list item, part of the item would survive its removal.
    const rest = name.startsWith('k:') ? {} : subtract(inner, mine);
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

/** `value` with the fields at these JSON pointers as they are in `from`, or dropped where `from` has none. */
export function carryOver<T>(value: T, pointers: readonly string[], from: unknown): T {
  return pointers.map(pointerPath).reduce<unknown>((result, path) => carry(result, path, from), value) as T;
}

function carry(value: unknown, [step, ...rest]: readonly string[], from: unknown): unknown {
  if (step === undefined) return from;
  if (Array.isArray(value)) {
    const next = value.map((item, index) => {
      if (step !== '*' && step !== String(index)) return item;
      const name = valueAt(item, 'name');
      const items = Array.isArray(from) ? from : [];
      return carry(
        item,
        rest,
        name === undefined ? items[index] : items.find((other) => valueAt(other, 'name') === name),
      );
    });
    return next.filter((item) => item !== undefined);
  }
  if (!isObject(value)) return value;
  const next = Object.entries(value).map(([key, item]) => [
    key,
    step === '*' || step === key ? carry(item, rest, valueAt(from, key)) : item,
  ]);
  return Object.fromEntries(next.filter(([, item]) => item !== undefined));
}

/** Whether applying `desired` would leave `live` as it is. `live` may have more fields, but no more data keys. */
export function hasSameContent(desired: KubeObject, live: KubeObject): boolean {
  const { metadata: _metadata, status: _status, ...content } = desired;
  return (
    isWithin(content, live) &&
    ['data', 'binaryData'].every((field) => sameJson(desired[field] ?? {}, live[field] ?? {}))
  );
}

function isWithin(part: unknown, whole: unknown): boolean {
  if (Array.isArray(part)) {
    const items = Array.isArray(whole) ? whole : [];
    return part.length === items.length && part.every((item, index) => isWithin(item, items[index]));
  }
  if (isObject(part)) return Object.entries(part).every(([key, item]) => isWithin(item, valueAt(whole, key)));
  return sameJson(part, whole);
}
