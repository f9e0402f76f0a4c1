import { ENDPOINTS, SERVICE } from '../../kinds.ts';
import type { Part, Scope } from '../../part.ts';
import { type PartWatch, type Side, watchOne } from '../../part.ts';
import type { Plan } from '../../plan.ts';
import type { Key } from '../../translator.ts';
import { reportToAdministrators } from '../objects.ts';
import { desiredTarget } from './desired-state.ts';
import { describePlace, type Mapping, type Place, parseMappings } from './syntax.ts';
import { MappedService, TARGET_SELECTOR } from './target.ts';

const KINDS = [SERVICE, ENDPOINTS];

/** Names hold no dots. */
function keyOfTarget({ side, namespace, name }: Place): Key {
  return { namespace, name: `${side}.${name}` };
}

/** Shows Services of one side on the other. With no mappings it watches nothing, and only clears up after earlier ones. */
export function serviceMapping(plan: Plan): Part {
  const mappings = parseMappings(plan.spec);
  return {
    name: 'service-mapping',
    hostKinds: mappings.some(({ target }) => target.side === 'host') ? KINDS : [],
    watches: mappings.flatMap((mapping) => watchesOf(plan, mapping)),
    async reconcile(scope, key) {
      const mapping = mappings.find(
        ({ target }) => target.namespace === key.namespace && keyOfTarget(target).name === key.name,
      );
      if (!mapping) return;
      try {
        const desire = await desiredTarget(scope, mapping);
        const target = new MappedService(scope, mapping.target);
        await (desire ? target.write(desire) : target.remove());
      } catch (error) {
        return reportToAdministrators(scope, error);
      }
    },
    async health(scope) {
      if (plan.policy.metadata.generation === 1) return;
      const usedHost = plan.policy.status?.hostKinds?.some(({ kind }) => kind === SERVICE.kind);
      await removeUnmapped(scope, 'virtual', mappings);
      if (usedHost) await removeUnmapped(scope, 'host', mappings);
    },
  };
}

function watchesOf({ translate }: Plan, { source, target }: Mapping): PartWatch[] {
  const key = keyOfTarget(target);
  const at = ({ side, ...place }: Place, kinds = KINDS) =>
    kinds.map((kind) => watchOne(side, { ...kind, ...place }, key));
  if (source.side === 'host') return [...at(source), ...at(target)];
  const { namespace = '', name } = translate.hostRef(SERVICE, source);
  return [...at(source, [SERVICE]), ...at({ side: 'host', namespace, name }), ...at(target)];
}

async function removeUnmapped(scope: Scope, side: Side, mappings: readonly Mapping[]): Promise<void> {
  const wanted = new Set(mappings.map(({ target }) => describePlace(target)));
  const within = side === 'host' ? scope.spec.namespace : undefined;
  const query = { ...SERVICE, namespace: within, labelSelector: TARGET_SELECTOR, metadataOnly: true };
  for (const { metadata } of await scope[side].list(query)) {
    const place = { side, namespace: metadata.namespace ?? '', name: metadata.name };
    if (!wanted.has(describePlace(place)) && scope.context.now() < scope.context.deadline)
      await new MappedService(scope, place).remove();
  }
}
