import type { KubeObject, Labels } from '../../api/object.ts';
import { isObject, type JsonObject, valueAt } from '../../support/json.ts';

export function mapKeys(map: Labels, change: (key: string) => string): Labels {
  return Object.fromEntries(Object.entries(map).map(([key, value]) => [change(key), value]));
}

export function pickKeys<T>(map: Readonly<Record<string, T>>, keep: (key: string) => boolean): Record<string, T> {
  return Object.fromEntries(Object.entries(map).filter(([key]) => keep(key)));
}

/** An absent field comes back as undefined, so that spreading the result clears it. */
export function fieldsOf(object: object, names: readonly string[]): JsonObject {
  return Object.fromEntries(names.map((name) => [name, (object as JsonObject)[name]]));
}

/** All but an object's identity and status. A field that only `current` has comes back as undefined. */
export function contentOf(source: KubeObject, current?: KubeObject): JsonObject {
  const names = Object.keys({ ...current, ...source });
  return fieldsOf(
    source,
    names.filter((name) => !['apiVersion', 'kind', 'metadata', 'status'].includes(name)),
  );
}

/** The objects under a dotted path. A list on the way stands for each of its items. */
export function objectsAt<T = JsonObject>(root: unknown, path: string): T[] {
  const step = (found: unknown[], key: string) => found.flatMap((item) => valueAt(item, key));
  return path.split('.').reduce(step, [root]).filter(isObject) as T[];
}

/** A three-way merge. `tracked` lists, one to a line, the keys that came from the source last time. */
export function mergeTracked(source: Labels, current: Labels, tracked = ''): { merged: Labels; keys: string } {
  const earlier = new Set(tracked.split('\n'));
  return {
    merged: { ...pickKeys(current, (key) => !earlier.has(key)), ...source },
    keys: Object.keys(source).sort().join('\n'),
  };
}
