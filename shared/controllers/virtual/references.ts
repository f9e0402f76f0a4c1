import { describeRef, type Kind, type KubeObject } from '../../api/object.ts';
import { ProblemError } from '../../api/outcome.ts';
import { isImported } from './import-marks.ts';
import { objectsAt } from './maps.ts';
import { SKIP_TRANSLATE, TOKEN_OF } from './marks.ts';
import { isName } from './names.ts';
import { nameTaken } from './pair.ts';
import { type Plan, requireAllowance } from './plan.ts';
import { hostMetadata, type Scope } from './scope.ts';

/** A reference from one object to another. */
export type Reference = Kind & Readonly<{ namespace: string; name: string }>;

/** Is given each reference, and returns the name to put in its place. */
export type Rename = (reference: Reference, optional?: boolean) => string;

export function toHost({ translate }: Plan): Rename {
  return (reference) => translate.name(reference.name, reference.namespace, reference);
}

/** The kind that is named, the path to the objects that name it, and their field if it is not "name". */
export type ReferenceField = readonly [kind: Kind, path: string, field?: string];

/** Changes `spec` in place, and returns it. */
export function renameFields<T>(spec: T, fields: readonly ReferenceField[], namespace: string, rename: Rename): T {
  for (const [kind, path, field = 'name'] of fields) {
    for (const holder of objectsAt(spec, path)) {
      holder[field] &&= rename({ ...kind, namespace, name: String(holder[field]) }, holder.optional === true);
    }
  }
  return spec;
}

/** Each distinct reference that `walk` comes across. */
export function collectReferences(walk: (rename: Rename) => unknown): Reference[] {
  const found = new Map<string, Reference>();
  walk((reference) => {
    if (isName(reference.name) && isName(reference.namespace)) found.set(describeRef(reference), reference);
    return reference.name;
  });
  return [...found.values()];
}

/** The host makes this account itself, in each namespace that we make. */
export function isHostDefaultAccount({ spec }: Plan, { name }: { name: string }): boolean {
  return spec.multiNamespace && name === 'default';
}

/** Host names are ambiguous, so a translated reference could lead to somebody else's object. */
export async function requireOwnReferences(scope: Scope, references: readonly Reference[]): Promise<void> {
  await Promise.all(
    references.map(async (reference) => {
      const host = await hostMetadata(scope, scope.translate.hostRef(reference, reference));
      const { annotations = {} } = host?.metadata ?? {};
      if (!host || isImported(scope, reference, host)) return;
      if (scope.translate.isCopyOf(host, reference) && !annotations[TOKEN_OF]) return;
      throw new ProblemError(nameTaken(scope, reference, host));
    }),
  );
}

/** Whether an object asks for its references to be taken as host names. Throws unless that is allowed. */
export function skipsTranslation(plan: Plan, virtual: KubeObject): boolean {
  if (virtual.metadata.annotations?.[SKIP_TRANSLATE] !== 'true') return false;
  requireAllowance(plan, 'HostReferences', `the annotation ${SKIP_TRANSLATE}`);
  return true;
}
