import { CRD, groupKind, groupOf } from '../../../../api/object.ts';
import { type Outcome, ProblemError, waiting } from '../../../../api/outcome.ts';
import { ignoring } from '../../../../kube/errors.ts';
import { InputError } from '../../../../support/errors.ts';
import { copyCrd } from '../../crds.ts';
import { requireAllowance } from '../../plan.ts';
import type { Scope, Syncer } from '../../syncer.ts';
import { type Side, watchAll } from '../../syncer.ts';
import { reportToAdministrators } from '../objects.ts';
import { type Entry, patchingOf } from './entry.ts';

/** Checks the generic entries before anything starts, and keeps their kinds served in the virtual cluster. */
export function definitions(entries: readonly Entry[]): Syncer {
  const sides: Side[] = entries.some(({ settings }) => settings.optional) ? ['virtual', 'host'] : ['virtual'];
  const groups = new Set(entries.map(({ kind }) => groupOf(kind)));
  const ensureAll = async (scope: Scope): Promise<Outcome> => {
    const outcomes = await Promise.all(entries.map((entry) => ensureKind(scope, entry)));
    return outcomes.flat();
  };
  return {
    name: 'generic-kinds',
    watches: sides.map((side) =>
      watchAll(side, CRD, ({ metadata: { name } }) =>
        groups.has(name.slice(name.indexOf('.') + 1)) ? [{ name: 'all' }] : [],
      ),
    ),
    async prepare(scope) {
      for (const entry of entries) await patchingOf(entry);
      return ensureAll(scope);
    },
    reconcile: (scope) => ensureAll(scope).catch((error) => reportToAdministrators(scope, error)),
  };
}

async function ensureKind(scope: Scope, entry: Entry): Promise<Outcome> {
  const { kind, where, settings } = entry;
  const [host, virtual] = await Promise.all(
    [scope.host, scope.virtual].map(({ discovery }) => {
      discovery.forget(kind);
      return discovery.resource(kind).catch(ignoring('KindNotServed'));
    }),
  );
  if (!host) {
    const message = `${where}: ${scope.spec.host} does not serve ${kind.kind} in ${kind.apiVersion}; install its CRD, or set optional`;
    return settings.optional ? [] : [waiting('KindNotServed', message)];
  }
  if (!host.namespaced) checkClusterScoped(scope, entry);
  if (virtual?.namespaced === host.namespaced) return [];
  if (!virtual && (await copyCrd(scope, kind, `${host.plural}.${groupOf(kind)}`)) === 'missing') {
    const message = `${where}: ${groupKind(kind)} has no CRD on ${scope.spec.host} to copy; make the virtual cluster serve it`;
    throw new ProblemError(waiting('KindNotServed', message));
  }
  const message = virtual
    ? `${where}: ${groupKind(kind)} has another scope in the virtual cluster; delete its CRD there`
    : `${where}: the virtual cluster does not serve ${kind.kind} in ${kind.apiVersion} yet`;
  return [{ ...waiting('KindNotServed', message), eager: true }];
}

function checkClusterScoped(scope: Scope, { direction, kind, where, settings }: Entry): void {
  if (direction === 'export') {
    throw new InputError('InvalidSpec', `${where}: ${groupKind(kind)} is cluster-scoped, so it can only be imported`);
  }
  if (settings.reversePatches?.length) {
    requireAllowance(scope, 'HostReferences', `${where}: changing the host's own ${groupKind(kind)} by reversePatches`);
  }
}
