import { describeRef, type KubeObject, refOf } from '../../api/object.ts';
import type { Problem } from '../../api/outcome.ts';
import type { SourceRule, SyncSpec } from '../../api/sync.ts';
import type { Revision } from '../../delivery/copies/desired-state.ts';
import {
  type DesiredKeys,
  missingTargets,
  type Scope,
  servedTargets,
  targetNotFound,
} from '../../delivery/policy/kind.ts';
import { problemOf } from '../../kube/problem.ts';
import type { Context } from '../../runtime/context.ts';
import { InputError } from '../../support/errors.ts';
import { sourceKeys } from './key.ts';
import { isLeaving, queryOf, revisionOf, ruleSelects } from './selection.ts';

async function* selectedBy(rule: SourceRule, context: Context): AsyncGenerator<KubeObject> {
  const [{ namespaced }, { id }] = await Promise.all([context.hub.discovery.resource(rule), context.installation()]);
  if (namespaced && rule.name && !rule.namespace)
    throw new InputError('InvalidSpec', `${rule.kind} is namespaced; add namespace`);
  if (!namespaced && rule.namespace)
    throw new InputError('InvalidSpec', `${rule.kind} is cluster-scoped; remove namespace`);
  for await (const { items } of context.hub.pages(queryOf(rule, id)))
    yield* items.filter((item) => ruleSelects(rule, item, id));
}

/** Lists the sources' metadata. A rule that fails is reported, and the others carry on. */
export async function desiredKeysOf(scope: Scope<SyncSpec>, context: Context): Promise<DesiredKeys> {
  const { policy } = scope;
  const targets = servedTargets(scope).map(({ metadata }) => metadata.name);
  const keys = new Map<string, Revision>();
  const sources = new Set<string>();
  const problems: Problem[] = [];
  const empty: number[] = [];
  for (const [index, rule] of policy.spec.sources.entries()) {
    try {
      let found = false;
      for await (const source of selectedBy(rule, context)) {
        if (isLeaving(policy.spec, source)) continue;
        found = true;
        sources.add(source.metadata.uid ?? '');
        for (const key of sourceKeys(policy, refOf(source), targets)) keys.set(key, revisionOf(policy.spec, source));
      }
      if (!found) empty.push(index);
    } catch (error) {
      const problem = problemOf(error);
      problems.push({ ...problem, message: `spec.sources[${index}]: ${problem.message}` });
    }
  }
  return { keys, problems, lacking: lacking(scope, empty), status: { sources: sources.size } };
}

/** A selector may well match nothing for now. A named source, or a whole Sync, that finds nothing is more likely a typo. */
function lacking(scope: Scope<SyncSpec>, empty: readonly number[]): DesiredKeys['lacking'] {
  const { sources, targets } = scope.policy.spec;
  for (const index of empty) {
    const { name, ...rule } = sources[index] as SourceRule;
    if (!name && empty.length < sources.length) continue;
    const what = name
      ? `${describeRef({ ...rule, name })} does not exist on the hub`
      : `no ${rule.kind} on the hub matches`;
    return {
      reason: 'SourceNotFound',
      message: `spec.sources[${index}] selects nothing: ${what}; create it, or check the spelling`,
    };
  }
  const [missing] = targets.fromAnnotation ? [] : missingTargets(scope);
  return missing ? targetNotFound(missing) : undefined;
}
