import { isReady } from '../../api/conditions.ts';
import { SECRET } from '../../api/object.ts';
import { TARGET, targetMessage } from '../../api/target.ts';
import { wakeParked } from '../../delivery/inventory/parked.ts';
import { credentialsRef } from '../../fleet/fleet.ts';
import { specHashOf } from '../../kube/version.ts';
import { shortHash } from '../../support/hash.ts';
import { valueAt } from '../../support/json.ts';
import type { Configuration, Watch } from '../../watch/watch.ts';
import { defineController } from '../define-controller.ts';
import { reconcileTarget } from './probe.ts';

function targetWatch(configuration: Configuration): Watch {
  const clusterIdOf = (target: unknown): unknown => valueAt(target, 'status', 'clusterId');
  const byCluster = Map.groupBy(configuration.all(TARGET), clusterIdOf);
  return {
    id: 'target',
    query: { apiVersion: TARGET.apiVersion, kind: TARGET.kind },
    fingerprint: (target) => shortHash([specHashOf(target), clusterIdOf(target)]),
    onEvent(target) {
      const twins = clusterIdOf(target) ? (byCluster.get(clusterIdOf(target)) ?? []) : [];
      return [target, ...twins].map(({ metadata }) => targetMessage(metadata.name));
    },
  };
}

function credentialWatches(configuration: Configuration): Watch[] {
  const users = configuration.all(TARGET).flatMap((target) => {
    const ref = credentialsRef(target);
    return ref ? [{ ref, message: targetMessage(target.metadata.name) }] : [];
  });
  return [...Map.groupBy(users, ({ ref }) => ref.namespace)].map(([namespace, group]) => ({
    id: 'target-credentials',
    query: { ...SECRET, namespace, metadataOnly: true },
    skipListed: true,
    onList: () => group.map(({ message }) => message),
    onEvent: ({ metadata }) => group.filter(({ ref }) => ref.name === metadata.name).map(({ message }) => message),
  }));
}

export const targetController = defineController({
  ...TARGET,
  name: 'target',
  reconcile: reconcileTarget,
  reconcileWhileTerminating: true,
  async absent(name, context) {
    context.fleet.forget(name);
    await wakeParked(name, context);
    return [];
  },
  watches: (configuration) => [targetWatch(configuration), ...credentialWatches(configuration)],
  everyMinute: (configuration) =>
    configuration.all(TARGET).flatMap((target) => (isReady(target) ? [] : [targetMessage(target.metadata.name)])),
});
