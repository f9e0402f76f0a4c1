import type { ConditionState } from '../../api/conditions.ts';
import { splitKey } from '../../api/message.ts';
import type { NamespacePolicy, NamespacePolicyStatus } from '../../api/namespace-policy.ts';
import type { Problem } from '../../api/outcome.ts';
import { isFailure } from '../../api/troubles.ts';
import type { ReadyState } from '../../runtime/resource-status.ts';
import { countOf } from '../../support/text.ts';

const SHOWN_PROBLEMS = 5;

/** What the policy found in its clusters. */
export type Survey = Readonly<{
  /** By CLUSTER/NAMESPACE: whether it is as the policy asks. */
  namespaces: ReadonlyMap<string, boolean>;
  /** Clusters that could not be read, so that their namespaces are missing above. */
  unread: readonly string[];
  problems: readonly Problem[];
}>;

/** The counts for the status, the Ready condition, and the recorded problems whose namespaces have gone. */
export function aggregateStatus(
  policy: Pick<NamespacePolicy, 'metadata' | 'status'>,
  { namespaces, unread, problems: general }: Survey,
): { summary: NamespacePolicyStatus; ready: ReadyState; stale: string[] } {
  const { current = [], stale = [] } = Object.groupBy(Object.entries(policy.status?.troubles ?? {}), ([id]) =>
    namespaces.has(id) || unread.includes(splitKey(id)[0] ?? '') ? 'current' : 'stale',
  );
  const withProblem = new Set(current.map(([id]) => id));
  const synced = [...namespaces].filter(([id, done]) => done && !withProblem.has(id)).length;
  const failed = current.filter(([, problem]) => isFailure(problem)).length;
  const problems = [
    ...general,
    ...current.map(([id, problem]) => ({ ...problem, target: splitKey(id)[0] || undefined })),
  ].map(({ target, reason, message }) => ({ target, reason, message }));
  const summary = {
    namespaces: namespaces.size,
    synced,
    failed,
    waiting: Math.max(namespaces.size - synced - failed, 0),
    problems: problems.slice(0, SHOWN_PROBLEMS),
  };
  const stalled = [...general, ...current.map(([, problem]) => problem)].some(({ kind }) => kind === 'stalled');
  const ready = { ...readyConditionOf(problems, namespaces.size, synced), stalled };
  return { summary, ready, stale: stale.map(([id]) => id) };
}

function readyConditionOf(problems: readonly Omit<ConditionState, 'ok'>[], total: number, synced: number) {
  const [first, ...more] = problems;
  if (first) {
    const rest = more.length > 0 ? ` (and ${countOf(more.length, 'more problem')})` : '';
    return { ok: false, reason: first.reason, message: first.message + rest };
  }
  const message = `${synced} of ${countOf(total, 'namespace')} synced`;
  return synced < total ? { ok: false, reason: 'Progressing', message } : { ok: true, reason: 'Synced', message };
}
