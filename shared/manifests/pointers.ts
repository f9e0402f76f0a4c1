import { isObject, pointerPath, valueAt } from '../support/json.ts';

type Change = (value: unknown, other: unknown) => unknown;

/** The item of another list that stands for this one: the one of the same name, or else of the same index. */
export function counterpart(item: unknown, index: number, others: unknown): unknown {
  const name = valueAt(item, 'name');
  const items = Array.isArray(others) ? others : [];
  return name === undefined ? items[index] : items.find((other) => valueAt(other, 'name') === name);
}

/** `value` with the fields at these JSON pointers as they are in `from`, or dropped where `from` has none. */
export function carryOver<T>(value: T, pointers: readonly string[], from: unknown): T {
  return changeAt(value, pointers, from, (_value, other) => other);
}

/** `value` with each field at these pointers changed, in view of the same field of `other`. Undefined drops it. */
export function changeAt<T>(value: T, pointers: readonly string[], other: unknown, change: Change): T {
  return pointers.map(pointerPath).reduce<unknown>((result, path) => walk(result, path, other, change), value) as T;
}

function walk(value: unknown, [step, ...rest]: readonly string[], other: unknown, change: Change): unknown {
  if (step === undefined) return change(value, other);
  const matches = (key: string | number): boolean => step === '*' || step === String(key);
  if (Array.isArray(value)) {
    return value
      .map((item, index) => (matches(index) ? walk(item, rest, counterpart(item, index, other), change) : item))
      .filter((item) => item !== undefined);
  }
  if (!isObject(value) && (value !== undefined || !isObject(other))) return value;
  const entries = Object.keys({ ...value, ...(isObject(other) && other) })
    .map((key) => [
      key,
      matches(key) ? walk(valueAt(value, key), rest, valueAt(other, key), change) : valueAt(value, key),
    ])
    .filter(([, item]) => item !== undefined);
  return value || entries.length > 0 ? Object.fromEntries(entries) : undefined;
}
