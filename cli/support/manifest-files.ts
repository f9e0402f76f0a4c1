import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { KubeObject } from '../../shared/api/object.ts';
import { readManifests } from '../../shared/manifests/read.ts';
import { InputError } from '../../shared/support/errors.ts';
import { readUserFile } from './files.ts';

export type Manifest = Readonly<{ file: string; object: KubeObject }>;

/** As with kubectl without --recursive, a directory gives the manifests directly in it, in order of name. */
function filesAt(path: string): string[] {
  if (path === '-' || !statSync(path, { throwIfNoEntry: false })?.isDirectory()) return [path];
  const names = readdirSync(path).filter((name) => /\.(ya?ml|json)$/.test(name));
  return names.sort().map((name) => join(path, name));
}

/** The objects in these files and directories. "-" is standard input. */
export function readManifestFiles(paths: readonly string[]): Manifest[] {
  const manifests = paths.flatMap(filesAt).flatMap((path) => {
    const file = path === '-' ? 'standard input' : path;
    return readManifests(readUserFile(path), file).map((object) => ({ file, object }));
  });
  if (manifests.length > 0) return manifests;
  throw new InputError('InvalidManifest', `found no objects in ${paths.join(', ')}; give YAML or JSON manifests`);
}
