import type { Kind } from '../../../../api/object.ts';
import type { GenericEntry } from '../../../../api/virtual-extras.ts';
import type { Rule } from './patch-rules.ts';
import type { Patcher } from './patcher.ts';

export type Entry = Readonly<{ direction: 'export' | 'import'; kind: Kind; where: string; settings: GenericEntry }>;

export type Patching = Readonly<{ forward: readonly Rule[]; reverse: readonly Rule[]; Patcher: typeof Patcher }>;

/** Throws an InputError for a patch that cannot work. The regex engine is large, so it loads here and no earlier. */
export async function patchingOf({ direction, where, settings }: Entry): Promise<Patching> {
  const [{ compilePatches }, { Patcher }] = await Promise.all([import('./patch-rules.ts'), import('./patcher.ts')]);
  const status = direction === 'export' ? [{ op: 'copyFromObject', path: 'status', fromPath: 'status' } as const] : [];
  return {
    Patcher,
    forward: compilePatches(settings.patches ?? [], `${where}.patches`),
    reverse: [
      ...compilePatches(status, where),
      ...compilePatches(settings.reversePatches ?? [], `${where}.reversePatches`),
    ],
  };
}
