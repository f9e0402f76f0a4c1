import { SECRET_KEY } from '../../api/secret-source.ts';
import { isObject, parseExact, tryParseJson } from '../../support/json.ts';

/** What AWS holds. */
export type Value = Readonly<{
  fields: readonly (readonly [name: string, content: string | Uint8Array])[];
  version?: string;
  expires?: Date;
}>;

/** A JSON object gives a field for each of its own, unless a key is given for the whole. */
export function fieldsOf(content: string | Uint8Array, key: string | undefined): Value['fields'] {
  const text = key === undefined && typeof content === 'string' ? content.replace(/^\ufeff/, '') : '';
  if (!isObject(tryParseJson(text))) return [[key ?? 'value', content]];
  return Object.entries(parseExact(text) as object).map(([name, item]) => [
    name,
    typeof item === 'string' ? item : JSON.stringify(item),
  ]);
}

/** The data of a Secret, and the names of the fields that are left out because they cannot be keys, or would share one. */
export function dataOf({ fields }: Value): { data: Record<string, string>; refused: string[] } {
  const byName = [...Map.groupBy(fields, ([name]) => name)];
  const isUsable = ([name, same]: (typeof byName)[number]): boolean => SECRET_KEY.test(name) && same.length === 1;
  return {
    data: Object.fromEntries(
      byName.filter(isUsable).map(([name, [field]]) => [name, Buffer.from(field?.[1] ?? '').toString('base64')]),
    ),
    refused: byName.filter((entry) => !isUsable(entry)).map(([name]) => name),
  };
}
