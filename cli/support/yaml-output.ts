import { stringify } from 'yaml';
import { isObject } from '../../shared/support/json.ts';
import { print } from './output.ts';

/** As YAML 1.1, so that kubectl takes "no" and "0123" for text. */
export function printYaml(objects: readonly object[]): void {
  const exact = (_key: unknown, value: unknown): unknown =>
    value && typeof value === 'object' && !Array.isArray(value) && !isObject(value)
      ? BigInt(JSON.stringify(value))
      : value;
  const documents = objects.map((object) => stringify(object, exact, { version: '1.1', aliasDuplicateObjects: false }));
  print(documents.join('---\n').trimEnd());
}
