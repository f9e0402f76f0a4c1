import { conditionOf } from '../../api/conditions.ts';
import { TARGET, type Target } from '../../api/target.ts';
import { VIRTUAL_CLUSTER, type VirtualCluster } from '../../api/virtual-cluster.ts';
import { InputError } from '../../support/errors.ts';
import { shortHash } from '../../support/hash.ts';
import type { Configuration, Watch } from '../../watch/watch.ts';
import { partsOf } from './connect.ts';
import { partMessage, policyMessage, SWEEP } from './part.ts';
import { acceptedPlan } from './plan.ts';

export function virtualWatches(configuration: Configuration): Watch[] {
  const policies = configuration.all(VIRTUAL_CLUSTER);
  const targets = new Map(configuration.all(TARGET).map((target) => [target.metadata.name, target]));
  return [
    ...policyWatches(policies),
    ...policies.flatMap((policy) => {
      try {
        return partWatches(policy, targets, configuration.installationId);
      } catch (error) {
        // Its own pass reports it.
        if (error instanceof InputError) return [];
        throw error;
      }
    }),
  ];
}

function policyWatches(policies: readonly VirtualCluster[]): Watch[] {
  const naming = (target: string) => policies.filter(({ spec }) => spec.virtual === target || spec.host === target);
  return [
    {
      id: 'virtual-cluster',
      query: VIRTUAL_CLUSTER,
      // One that goes may free its virtual cluster for another.
      onEvent: ({ metadata }, type) =>
        type === 'DELETED'
          ? policies.map((policy) => policyMessage(policy.metadata.name))
          : [policyMessage(metadata.name)],
      fingerprint: ({ metadata }) => `${metadata.generation}/${metadata.finalizers}`,
    },
    {
      id: `virtual-cluster-targets/${shortHash(policies.map(({ metadata }) => metadata.uid))}`,
      query: TARGET,
      onEvent: ({ metadata }) => naming(metadata.name).map((policy) => policyMessage(policy.metadata.name)),
    },
  ];
}

function partWatches(policy: VirtualCluster, targets: ReadonlyMap<string, Target>, installationId: string): Watch[] {
  const plan = acceptedPlan(policy, installationId);
  const [virtual, host] = [targets.get(policy.spec.virtual), targets.get(policy.spec.host)];
  if (!plan || !virtual?.spec.explicitOnly || !host) return [];
  // Keys from either side are dropped while one Target is not ready, so both sides list again when it returns.
  const readiness = [virtual, host].map((target) => [conditionOf(target), target.status?.clusterId]);
  const epoch = shortHash([policy.metadata.uid, policy.status?.activation, readiness]);
  return partsOf(plan).flatMap((part) =>
    part.watches.map(({ side, query, keys, fingerprint }, index) => ({
      id: `virtual/${plan.name}/${part.name}/${index}/${epoch}`,
      target: { virtual, host }[side],
      query,
      fingerprint,
      skipListed: true,
      onEvent: (object, type) => keys(object, type).map((trigger) => partMessage(plan, part.name, trigger)),
      onList: () => [partMessage(plan, part.name, SWEEP)],
    })),
  );
}
