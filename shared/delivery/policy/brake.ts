import { APPROVAL_ANNOTATION } from '../../api/names.ts';
import type { KubeObject } from '../../api/object.ts';
import { DEFAULT_MAX_REMOVALS, type PolicySpec, type PolicyStatus } from '../../api/policy.ts';
import type { HeldRemoval, RecentRemovals, RemovalStatus } from '../../api/removal-budget.ts';
import { shortHash } from '../../support/hash.ts';
import { countOf, listSome } from '../../support/text.ts';
import type { Summary } from '../inventory/summary.ts';
import { countRemovals, recentRemovals, spend } from './budget.ts';

/** What the brake reads of a policy of any kind. */
export type BrakedPolicy = Pick<KubeObject, 'kind' | 'metadata'> &
  Readonly<{
    spec: Pick<PolicySpec, 'maxRemovals' | 'removalBudget'>;
    status?: RemovalStatus & Pick<PolicyStatus, 'permits'>;
  }>;

type Removal = NonNullable<Summary['removal']>;

/** `recent` must be stored in the same write as the permits, so that no removal goes uncounted. */
export type RemovalDecision = Readonly<{ permits: string[]; held?: HeldRemoval; recent?: RecentRemovals }>;

const tokensOf = (removals: readonly Removal[]): string[] => removals.map(({ token }) => token).sort();

function heldRemovalOf(removals: readonly Removal[], overBudget: boolean): HeldRemoval | undefined {
  if (removals.length === 0) return undefined;
  const examples = removals.flatMap((removal) => removal.examples).slice(0, 5);
  return {
    id: shortHash(tokensOf(removals), 10),
    count: countRemovals(removals),
    examples,
    overBudget: overBudget || undefined,
  };
}

/**
 * Counts the whole removal set, and permits it if it is within both limits or approved. `counted` says that every key
 * has reported its removals, so that the set cannot be the first part of a larger one.
 */
export function decideRemovals(
  { metadata, spec, status }: BrakedPolicy,
  summaries: readonly Pick<Summary, 'removal'>[],
  counted: boolean,
  now: number,
): RemovalDecision {
  const earlier = new Set(status?.permits);
  const removals = summaries.flatMap(({ removal }) => removal ?? []);
  const permits = tokensOf(removals).filter((token) => earlier.has(token));
  const asked = removals.filter(({ token }) => !earlier.has(token));
  const deselected = asked.filter(({ budgetOnly }) => !budgetOnly);
  const tooMany = countRemovals(deselected) > (spec.maxRemovals ?? DEFAULT_MAX_REMOVALS);
  // A deleted source's copies do not wait behind a mistake in a selector.
  const candidates = tooMany ? asked.filter(({ budgetOnly }) => budgetOnly) : asked;

  const budget = spec.removalBudget;
  let recent = budget && recentRemovals(budget, status, now);
  const spent = budget && spend(budget, recent ?? [], countRemovals(candidates), now);
  const overBudget = Boolean(budget && !spent);
  if (counted && !overBudget) {
    permits.push(...tokensOf(candidates));
    recent = spent;
  }
  const stopped = overBudget ? asked : tooMany ? deselected : [];
  const held = heldRemovalOf(stopped, overBudget);
  if (recent?.length === 0) recent = undefined;
  const approved = held && metadata.annotations?.[APPROVAL_ANNOTATION] === held.id;
  return approved ? { permits: [...permits, ...tokensOf(stopped)], recent } : { permits, held, recent };
}

export function describeHeldRemoval({ kind, metadata, spec, status }: BrakedPolicy, held: HeldRemoval): string {
  const { count, examples, overBudget } = held;
  const name = kind === 'Sync' ? metadata.name : `${kind.toLowerCase()}/${metadata.name}`;
  const copies = countOf(count, 'copy is', 'copies are');
  const which = listSome(examples, 3, count);
  const approve = `run "kubeferry approve ${name}"`;
  if (!overBudget || !spec.removalBudget) {
    const limit = `maxRemovals (${spec.maxRemovals ?? DEFAULT_MAX_REMOVALS})`;
    return `${copies} no longer selected (${which}), which is more than ${limit}, so none is removed; undo the change, or ${approve}`;
  }
  const used = countRemovals(status?.recentRemovals ?? []);
  const limit = `removalBudget (${spec.removalBudget.copies} in ${spec.removalBudget.perSeconds} s, ${used} used)`;
  const otherwise = metadata.deletionTimestamp ? 'set spec.deletion to Keep' : 'undo the change';
  return `${copies} to be removed (${which}), which exceeds ${limit}, so none is; ${otherwise}, or ${approve}`;
}
