import type { Patch, PatchCondition } from '../../../../api/virtual-extras.ts';
import { InputError } from '../../../../support/errors.ts';
import type { Path } from './path-search.ts';
import { parsePath } from './path-syntax.ts';
import { Pattern } from './pattern.ts';

export type Condition = Pick<PatchCondition, 'empty' | 'equal' | 'notEqual'> &
  Readonly<{ path: Path; relative: boolean }>;

/** A patch that has been checked, with its paths and regex parsed. */
export type Rule = Pick<Patch, 'op' | 'value' | 'ignore'> &
  Readonly<{
    /** Such as "spec.generic.export[0].patches[2]". */
    where: string;
    path: Path;
    fromPath?: Path;
    namePath?: Path;
    namespacePath?: Path;
    pattern?: Pattern;
    conditions: readonly Condition[];
  }>;

/** NAMESPACE comes first, because $NAME is a prefix of it. */
const GROUPS = { NAMESPACE: '[a-z0-9](?:[-a-z0-9]*[a-z0-9])?', NAME: '[a-z](?:[-a-z0-9]*[a-z0-9])?' };

const FIELDS: Readonly<Partial<Record<keyof Patch, readonly Patch['op'][]>>> = {
  value: ['add', 'replace'],
  fromPath: ['copyFromObject'],
  namePath: ['rewriteName'],
  namespacePath: ['rewriteName'],
  regex: ['rewriteName'],
};

function refuse(message: string): never {
  throw new InputError('InvalidSpec', message);
}

/** Prefixes an InputError with the patch's path in the spec. */
export function within<T>(where: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw error instanceof InputError ? new InputError(error.reason, `${where}: ${error.message}`) : error;
  }
}

export function compilePatches(patches: readonly Patch[], list: string): Rule[] {
  return patches.map((patch, index) => {
    const where = `${list}[${index}]`;
    return within(where, () => compile(patch, where));
  });
}

function compile(patch: Patch, where: string): Rule {
  const { op, value, ignore, regex } = patch;
  for (const [field, ops] of Object.entries(FIELDS)) {
    if (patch[field as keyof Patch] !== undefined && !ops.includes(op)) refuse(`${op} takes no ${field}; remove it`);
  }
  if (FIELDS.value?.includes(op) && value === undefined) refuse(`${op} needs a value`);
  if (op === 'copyFromObject' && !patch.fromPath) refuse('copyFromObject needs fromPath');
  if (patch.namespacePath && !patch.namePath) refuse('namespacePath needs namePath');
  const path = parsePath(patch.path);
  if (path.length === 0) refuse('the path names the whole object; name a field');
  const pattern = regex ? new Pattern(regex, GROUPS) : undefined;
  if (pattern && !pattern.hasGroup('NAME') && !pattern.hasGroup('NAMESPACE'))
    refuse('the regex needs $NAME or $NAMESPACE');
  const [fromPath, namePath, namespacePath] = [patch.fromPath, patch.namePath, patch.namespacePath].map((text) =>
    text ? parsePath(text) : undefined,
  );
  const conditions = (patch.conditions ?? []).map(compileCondition);
  return { where, op, value, ignore, path, fromPath, namePath, namespacePath, pattern, conditions };
}

function compileCondition({ path, subPath, ...test }: PatchCondition): Condition {
  if (Object.values(test).every((given) => given === undefined)) refuse('a condition needs empty, equal or notEqual');
  const text = subPath ?? path ?? refuse('a condition needs path or subPath');
  return { ...test, path: parsePath(text), relative: subPath !== undefined };
}
