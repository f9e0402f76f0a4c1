import type { ConditionState } from '../../api/conditions.ts';
import type { PolicyStatus } from '../../api/policy.ts';
import { countOf } from '../../support/text.ts';
import type { Summary } from '../inventory/summary.ts';
import type { DesiredKeys } from './kind.ts';
import type { RolloutHalt } from './rollout.ts';

export type Totals = Required<Pick<PolicyStatus, 'synced' | 'waiting' | 'failed' | 'held'>> &
  Pick<PolicyStatus, 'problems'>;

export function totalsOf(summaries: readonly Summary[]): Totals {
  const sum = (field: 'synced' | 'waiting' | 'failed' | 'held'): number =>
    summaries.reduce((total, summary) => total + summary[field], 0);
  const worstFirst = summaries.toSorted((a, b) => Math.sign(b.failed) - Math.sign(a.failed));
  const problems = new Map(
    worstFirst.flatMap((summary) => summary.problems.map((problem) => [problem.message, problem])),
  );
  return {
    synced: sum('synced'),
    waiting: sum('waiting'),
    failed: sum('failed'),
    held: sum('held'),
    problems: problems.size > 0 ? [...problems.values().take(10)] : undefined,
  };
}

type Facts = Readonly<{
  suspended: boolean;
  desiredKeys: DesiredKeys;
  totals: Totals;
  targets: number;
  /** Keys whose Delivery is missing or out of date. */
  behind: number;
  hold?: string;
  halt?: RolloutHalt;
}>;

/** The one thing that most needs a person's attention, or that all is well. */
export function readyConditionOf({
  suspended,
  desiredKeys,
  totals,
  targets,
  behind,
  hold,
  halt,
}: Facts): ConditionState {
  const not = ({ reason, message }: Omit<ConditionState, 'ok'>): ConditionState => ({ ok: false, reason, message });
  const [listing] = desiredKeys.problems;
  const [problem] = totals.problems ?? [];
  if (suspended)
    return not({ reason: 'Suspended', message: 'nothing is written or removed until the policy is resumed' });
  if (hold) return not({ reason: 'RemovalHeld', message: hold });
  if (listing) return not(listing);
  if (halt?.reason === 'RolloutHalted') return not(halt);
  if (problem) return not(problem);
  if (behind > 0)
    return not({ reason: 'Progressing', message: `${countOf(behind, 'key is', 'keys are')} not yet delivered` });
  if (halt) return not(halt);
  if (totals.waiting + totals.held > 0)
    return not({ reason: 'Progressing', message: 'copies are being written or removed' });
  if (desiredKeys.lacking) return not(desiredKeys.lacking);
  if (targets === 0)
    return not({
      reason: 'NoTargets',
      message: 'spec.targets chooses no Target; compare it with "kubectl get targets --show-labels"',
    });
  return {
    ok: true,
    reason: 'Synced',
    message: `${countOf(totals.synced, 'copy', 'copies')} on ${countOf(targets, 'target')}`,
  };
}
