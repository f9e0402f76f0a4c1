import { spawnSync } from 'node:child_process';
import { resolve } from 'node:path';
import { ownModule, revisionOf } from '../controllers/compile.ts';
import { SettingError } from './check-props.ts';

export type ControllerFile = Readonly<{ path: string; revision: string }>;

/** Loads the files now, so that a bad one fails the synthesis and not every invocation of the deployed functions. */
export function checkedControllers(files: readonly string[] = []): ControllerFile[] {
  if (files.length === 0) return [];
  const paths = [...new Set(files.map((file) => resolve(file)))];
  const check = spawnSync(process.execPath, [ownModule('infra/controllers/check'), ...paths], { encoding: 'utf8' });
  if (check.status !== 0) throw new SettingError(check.error?.message ?? check.stderr.trim());
  return paths.map((path) => ({ path, revision: revisionOf(path) }));
}
