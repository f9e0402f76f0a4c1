import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { KubeObject } from '../../shared/api/object.ts';
import { readManifests } from '../../shared/manifests/read.ts';
import { InputError } from '../../shared/support/errors.ts';
import { readUserInput } from './files.ts';

export type Manifest = Readonly<{ file: string; object: KubeObject }>;

/** As with kubectl without --recursive, a directory gives the manifests directly in it, in order of name. */
function filesAt(path: string): string[] {
  if (path === '-' || !statSync(path, { throwIfNoEntry: false })?.isDirectory()) return [path];
  const names = readdirSync(path).filter((name) => /\.(ya?ml|json)$/.test(name));
  return names.sort().map((name) => join(path, name));
}

/** The objects in these files and directories. "-" is standard input. */
export async function readManifestFiles(paths: readonly string[]): Promise<Manifest[]> {
  const manifests: Manifest[] = [];
  for (const path of paths.flatMap(filesAt)) {
    const file = path === '-' ? 'standard input' : path;
    for (const object of readManifests(await readUserInput(path), file)) manifests.push({ file, object });
  }
  if (manifests.length > 0) return manifests;
  throw new InputError('InvalidManifest', `found no objects in ${paths.join(', ')}; give YAML or JSON manifests`);
}
