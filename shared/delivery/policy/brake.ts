import { APPROVAL_ANNOTATION } from '../../api/names.ts';
import { DEFAULT_MAX_REMOVALS, type Policy, type PolicyStatus } from '../../api/policy.ts';
import { shortHash } from '../../support/hash.ts';
import { countOf, listSome } from '../../support/text.ts';
import type { Summary } from '../inventory/summary.ts';

export type HeldRemoval = NonNullable<PolicyStatus['heldRemoval']>;

/**
 * Counts the whole removal set, and permits it if it is small or approved. `counted` says that every key has
 * reported its removals, so that the set cannot be the first part of a larger one.
 */
export function decideRemovals(
  policy: Policy,
  summaries: readonly Pick<Summary, 'removal'>[],
  counted: boolean,
): { permits: string[]; held?: HeldRemoval } {
  const earlier = new Set(policy.status?.permits);
  const removals = summaries.flatMap(({ removal }) => removal ?? []);
  const permits = removals.map(({ token }) => token).filter((token) => earlier.has(token));
  const asked = removals.filter(({ token }) => !earlier.has(token));
  if (asked.length === 0) return { permits };
  const tokens = asked.map(({ token }) => token).sort();
  const id = shortHash(tokens, 10);
  const count = asked.reduce((sum, removal) => sum + removal.count, 0);
  const small = count <= (policy.spec.maxRemovals ?? DEFAULT_MAX_REMOVALS);
  if ((small && counted) || policy.metadata.annotations?.[APPROVAL_ANNOTATION] === id)
    return { permits: [...permits, ...tokens] };
  return small
    ? { permits }
    : { permits, held: { id, count, examples: asked.flatMap(({ examples }) => examples).slice(0, 5) } };
}

export function describeHeldRemoval({ kind, metadata, spec }: Policy, { count, examples }: HeldRemoval): string {
  const name = kind === 'Sync' ? metadata.name : `${kind.toLowerCase()}/${metadata.name}`;
  return (
    `${countOf(count, 'copy is', 'copies are')} no longer selected (${listSome(examples, 3, count)}), which is more than ` +
    `maxRemovals (${spec.maxRemovals ?? DEFAULT_MAX_REMOVALS}), so none is removed; undo the change, or run "kubeferry approve ${name}"`
  );
}
