import { groupKind, type KubeObject } from '../api/object.ts';
import { isObject } from '../support/json.ts';

/** Moves a Secret's stringData into its data, because server-side apply never removes a key sent as stringData. */
export function withoutStringData(object: KubeObject): KubeObject {
  const { stringData, ...rest } = object;
  if (groupKind(object) !== 'Secret' || !isObject(stringData)) return object;
  const given = Object.entries(stringData).filter(([, text]) => text !== null);
  const encoded = given.map(([key, text]) => [key, Buffer.from(String(text)).toString('base64')]);
  return { ...rest, data: { ...(object.data as object), ...Object.fromEntries(encoded) } };
}
