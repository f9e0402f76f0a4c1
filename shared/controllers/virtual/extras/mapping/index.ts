import type { Kind } from '../../../../api/object.ts';
import { ENDPOINT_SLICE, ENDPOINTS, SERVICE } from '../../kinds.ts';
import type { Plan } from '../../plan.ts';
import { reportToAdministrators } from '../../report.ts';
import type { Scope } from '../../scope.ts';
import { type Side, type Syncer, type SyncerWatch, watchAll, watchOne } from '../../syncer.ts';
import type { Key } from '../../translator.ts';
import { describeService, type Mapping, parseMappings, type ServiceRef } from './syntax.ts';
import { removeTarget, slicesOf, syncTarget, TARGET_SELECTOR } from './target.ts';

function kindsOf({ syncers }: Plan): Kind[] {
  return [SERVICE, ENDPOINTS, ...(syncers.has('endpointslices') ? [ENDPOINT_SLICE] : [])];
}

/** A Service's name has no dots, so the key is unambiguous. */
function keyOfTarget({ side, namespace, name }: ServiceRef): Key {
  return { namespace, name: `${side}.${name}` };
}

/** Shows Services of one side on the other. With no mappings it watches nothing, and only removes earlier targets. */
export function serviceMapping(plan: Plan): Syncer {
  const mappings = parseMappings(plan.spec);
  return {
    name: 'service-mapping',
    hostKinds: mappings.some(({ target }) => target.side === 'host') ? kindsOf(plan) : [],
    watches: mappings.flatMap((mapping) => watchesOf(plan, mapping)),
    async reconcile(scope, key) {
      const mapping = mappings.find(
        ({ target }) => target.namespace === key.namespace && keyOfTarget(target).name === key.name,
      );
      if (mapping) return syncTarget(scope, mapping).catch((error) => reportToAdministrators(scope, error));
    },
    async health(scope) {
      if (plan.policy.metadata.generation === 1) return;
      const usedHost = plan.policy.status?.hostKinds?.some(({ kind }) => kind === SERVICE.kind);
      await removeUnmapped(scope, 'virtual', mappings);
      if (usedHost) await removeUnmapped(scope, 'host', mappings);
    },
  };
}

function watchesOf(plan: Plan, { source, target }: Mapping): SyncerWatch[] {
  const key = keyOfTarget(target);
  const at = (ref: ServiceRef, kinds = kindsOf(plan)) =>
    kinds.map((kind) =>
      kind === ENDPOINT_SLICE
        ? watchAll(ref.side, slicesOf(ref), () => [key])
        : watchOne(ref.side, { ...kind, namespace: ref.namespace, name: ref.name }, key),
    );
  if (source.side === 'host') return [...at(source), ...at(target)];
  const { namespace = '', name } = plan.translate.hostRef(SERVICE, source);
  return [...at(source, [SERVICE]), ...at({ side: 'host', namespace, name }), ...at(target)];
}

async function removeUnmapped(scope: Scope, side: Side, mappings: readonly Mapping[]): Promise<void> {
  const desired = new Set(mappings.map(({ target }) => describeService(target)));
  const within = side === 'host' ? scope.spec.namespace : undefined;
  const query = { ...SERVICE, namespace: within, labelSelector: TARGET_SELECTOR, metadataOnly: true };
  for (const { metadata } of await scope[side].list(query)) {
    const ref = { side, namespace: metadata.namespace ?? '', name: metadata.name };
    if (!desired.has(describeService(ref)) && scope.context.now() < scope.context.deadline)
      await removeTarget(scope, ref);
  }
}
