import { isObject, type JsonObject, valueAt } from '../support/json.ts';
import { truncate } from '../support/text.ts';

const isText = (item: unknown): boolean => typeof (item ?? '') === 'string';

/** Why a value cannot be applied as an object, in words that quote none of its values. Undefined if it can. */
export function manifestFault(value: unknown): string | undefined {
  if (!isObject(value)) return 'expected an object with apiVersion, kind and metadata; separate objects with "---"';
  for (const path of [['apiVersion'], ['kind'], ['metadata', 'name']]) {
    const field = valueAt(value, ...path) ?? '';
    if (field === '') return `${path.join('.')} is missing`;
    if (typeof field !== 'string') return `${path.join('.')} must be a string; put it in quotes`;
  }
  if (!isText(valueAt(value, 'metadata', 'namespace'))) return 'metadata.namespace must be a string; put it in quotes';
  for (const field of ['labels', 'annotations']) {
    const map = valueAt(value, 'metadata', field) ?? {};
    if (!isObject(map) || !Object.values(map).every(isText)) {
      return `metadata.${field} must map keys to strings; put numbers and words such as true, yes and no in quotes`;
    }
  }
  return value.apiVersion === 'v1' && ['Secret', 'ConfigMap'].includes(String(value.kind))
    ? dataFault(value)
    : undefined;
}

function dataFault(object: JsonObject): string | undefined {
  for (const field of ['data', 'stringData', 'binaryData']) {
    const where = `${field} of ${object.kind} ${valueAt(object, 'metadata', 'name')}`;
    const map = object[field] ?? {};
    if (!isObject(map)) return `${where} must map keys to strings`;
    const [key] = Object.entries(map).find(([, item]) => !isText(item)) ?? [];
    if (key !== undefined)
      return `key ${JSON.stringify(truncate(key, 100))} in ${where} is not a string; put its value in quotes`;
  }
  return undefined;
}
