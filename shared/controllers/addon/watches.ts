import type { Addon, AddonInput, AddonSpec } from '../../api/addon.ts';
import { type Scope, servedTargets } from '../../delivery/policy/kind.ts';
import { POLICY_DEBOUNCE, resyncOf } from '../../delivery/policy/watches.ts';
import type { Query } from '../../kube/cluster.ts';
import { specHashOf } from '../../kube/version.ts';
import { hubRefs } from '../../sources/hub-inputs.ts';
import { isOutOfService } from '../../sources/nodes.ts';
import type { Emission, Watch } from '../../watch/watch.ts';
import { queryFor } from '../../watch/watch.ts';
import { dependencyWatches } from './dependencies.ts';
import { ADDON_CONTROLLER, ADDON_TARGET_CONTROLLER, addonKey } from './key.ts';

const FINGERPRINTS: Readonly<Record<AddonInput['follow'], Watch['fingerprint']>> = {
  presence: () => 'present',
  spec: specHashOf,
  readiness: (node) => String(isOutOfService(node)),
  all: undefined,
};

function queryOf(input: AddonInput): Query {
  return { ...queryFor(input), labelSelector: input.labelSelector, metadataOnly: input.follow !== 'readiness' };
}

/** A watch opens after the reconcile that asked for it, so each list queues the key again: nothing in between is lost. */
export function inputWatches(scope: Scope<AddonSpec>): Watch[] {
  const addon = scope.policy as Addon;
  const { name } = addon.metadata;
  if (addon.spec.managementState !== 'Managed') return [];
  const id = `${ADDON_CONTROLLER} ${name}`;
  const everyTarget = (): Emission[] => [resyncOf({ controller: ADDON_CONTROLLER }, name)];
  const onHub = hubRefs(addon.spec).map((ref) => ({
    id,
    query: queryFor(ref),
    skipListed: true,
    onEvent: everyTarget,
    onList: everyTarget,
  }));
  const onTargets = servedTargets(scope).flatMap((target) => {
    const changed = (): Emission[] => [
      { controller: ADDON_TARGET_CONTROLLER, key: addonKey(addon, target), debounce: POLICY_DEBOUNCE },
    ];
    return (addon.status?.inputs ?? []).map((input) => ({
      id: `${id} ${input.follow}`,
      target,
      query: queryOf(input),
      skipListed: input.follow === 'all',
      fingerprint: FINGERPRINTS[input.follow],
      onEvent: changed,
      onList: changed,
    }));
  });
  return [...onHub, ...onTargets, ...dependencyWatches(scope)];
}
