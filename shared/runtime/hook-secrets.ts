import type { KubeObject } from '../api/object.ts';
import { readDocuments } from '../manifests/yaml/read.ts';
import { isObject, mapStrings } from '../support/json.ts';
import { redactor } from '../support/redact.ts';

/** Returns a function that hides, in a hook's own words, the values of the Secrets that it was given. */
export function secretHider(
  objects: readonly KubeObject[],
  publicNames: readonly string[] = [],
): (text: string) => string {
  const forms = objects
    .flatMap(({ kind, data }) => (kind === 'Secret' && isObject(data) ? Object.values(data) : []))
    .flatMap((encoded) => [String(encoded), ...partsOf(Buffer.from(String(encoded), 'base64').toString())]);
  const names = objects.flatMap(({ metadata: { name, namespace = '' } }) => [name, namespace]);
  return redactor(forms, [...names, ...publicNames]);
}

/** A Secret often holds a whole file, and a hook would quote one setting from it. */
function partsOf(content: string): string[] {
  const lines = content.split('\n').map((line) => line.trim());
  const settings = lines.flatMap((line) => /^[^=:]+(?:=|: )\s*["']?(.*?)["']?,?$/.exec(line.slice(0, 2048))?.[1] ?? []);
  const passwords = Array.from(content.matchAll(/:\/\/[^:/@\s]{0,256}:([^@\s]{1,256})@/g), (match) => match[1] ?? '');
  return [content, ...lines, ...settings, ...passwords, ...stringsIn(content)].flatMap(encodingsOf);
}

function stringsIn(content: string): string[] {
  const found: string[] = [];
  try {
    mapStrings(readDocuments(content, 'a Secret'), (text) => {
      found.push(text);
      return text;
    });
  } catch {
    // Not YAML or JSON: its lines are all the structure that we know.
  }
  return found;
}

function encodingsOf(text: string): string[] {
  const bytes = Buffer.from(text);
  return [
    text,
    JSON.stringify(text).slice(1, -1),
    encodeURIComponent(text.toWellFormed()),
    bytes.toString('base64').replace(/=+$/, ''),
    bytes.toString('base64url'),
    bytes.toString('hex'),
  ];
}
