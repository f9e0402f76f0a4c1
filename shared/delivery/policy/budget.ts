import type { RecentRemovals, RemovalBudget, RemovalStatus } from '../../api/removal-budget.ts';
import { sumOf } from '../../support/collections.ts';

/** Removals close in time share one record, so that a status holds about this many at most. */
const RECORDS_PER_WINDOW = 60;

/**
 * The recorded removals that still count. None expires while the budget holds a removal, so that waiting never takes
 * the place of an approval.
 */
export function recentRemovals(budget: RemovalBudget, status: RemovalStatus | undefined, now: number): RecentRemovals {
  const recorded = status?.recentRemovals ?? [];
  return status?.heldRemoval?.overBudget ? recorded : recorded.filter(({ at }) => at + budget.perSeconds > now / 1000);
}

export function countRemovals(removals: readonly Readonly<{ count: number }>[]): number {
  return sumOf(removals, ({ count }) => count);
}

/** The records with `count` more removals, or undefined if those do not fit the budget. */
export function spend(
  budget: RemovalBudget,
  recent: RecentRemovals,
  count: number,
  now: number,
): RecentRemovals | undefined {
  if (count === 0) return recent;
  if (countRemovals(recent) + count > budget.copies) return undefined;
  const step = Math.ceil(budget.perSeconds / RECORDS_PER_WINDOW);
  const at = Math.ceil(now / 1000 / step) * step;
  const same = recent.filter((record) => record.at === at);
  return [...recent.filter((record) => record.at !== at), { at, count: count + countRemovals(same) }];
}
