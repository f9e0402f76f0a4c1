import { existsSync, readdirSync, statSync } from 'node:fs';
import { extname, join, resolve } from 'node:path';
import { hookName } from '../../shared/api/hook.ts';
import { InputError } from '../../shared/support/errors.ts';

/** The file of each hook that comes with kubeferry, by name. */
export function builtInHooks(): Record<string, string> {
  const hooks = join(import.meta.dirname, '..', '..', 'functions', 'hooks');
  const fileOf = (name: string): string => join(hooks, name, `index${extname(import.meta.filename)}`);
  // This avoids globSync, because a user's CDK app may run on Node 20.
  const names = readdirSync(hooks).filter((name) => existsSync(fileOf(name)));
  return Object.fromEntries(names.sort().map((name) => [name, fileOf(name)]));
}

/** Reads the values of `--hook NAME=FILE`. */
export function parseHookFlags(flags: readonly string[]): Record<string, string> {
  const files = new Map<string, string>();
  for (const flag of flags) {
    const [, name = '', path = ''] = /^([^=]*)=(.+)$/s.exec(flag) ?? [];
    const refuse = (cause: string): InputError => new InputError('InvalidHook', `--hook ${flag}: ${cause}`);
    if (!path) throw refuse('write it as NAME=FILE');
    const [issue] = hookName.safeParse(name).error?.issues ?? [];
    if (issue) throw refuse(`the name ${issue.message}`);
    if (files.has(name)) throw refuse('the name is given twice');
    if (!statSync(path, { throwIfNoEntry: false })?.isFile()) throw refuse('there is no such file');
    files.set(name, resolve(path));
  }
  return Object.fromEntries(files);
}
