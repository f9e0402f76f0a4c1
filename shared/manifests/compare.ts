import { MARK_KEYS } from '../api/marks.ts';
import { LAST_APPLIED_ANNOTATION } from '../api/names.ts';
import type { KubeObject } from '../api/object.ts';
import { isObject, sameJson, valueAt } from '../support/json.ts';
import { ownedFields } from './field-sets.ts';
import { counterpart } from './pointers.ts';

const BOOKKEEPING = new Set([...MARK_KEYS, LAST_APPLIED_ANNOTATION]);

/** An object without its status, its ownership marks and the metadata that the server sets. */
export function comparable({ metadata: { labels, annotations }, status: _status, ...content }: KubeObject): object {
  const own = (entries = {}): object =>
    Object.fromEntries(Object.entries(entries).filter(([key]) => !BOOKKEEPING.has(key)));
  return { metadata: { labels: own(labels), annotations: own(annotations) }, ...content };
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

/** JSON pointers to the desired fields that another manager has given other values. */
export function contestedFields(desired: KubeObject, live: KubeObject): string[] {
  return contested(comparable(desired), live, ownedFields(live), '');
}

function contested(desired: unknown, live: unknown, owned: unknown, pointer: string): string[] {
  if (live === undefined || isWithin(desired, live)) return [];
  if (isObject(desired)) {
    return Object.entries(desired).flatMap(([key, item]) => {
      const step = key.replaceAll('~', '~0').replaceAll('/', '~1');
      return contested(item, valueAt(live, key), valueAt(owned, key), `${pointer}/${step}`);
    });
  }
  if (owned === undefined) return [pointer];
  return (Array.isArray(desired) ? desired : []).flatMap((item, index) =>
    contested(item, counterpart(item, index, live), counterpart(item, index, owned), `${pointer}/${index}`),
  );
}
