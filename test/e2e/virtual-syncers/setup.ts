import { expect } from 'vitest';
import { HOST_CONTROL_PLANE } from '../../../infra/local/virtual-sandbox.ts';
import { eventually } from '../../support/eventually.ts';
import { useKubelet } from '../../support/kubelet.ts';
import { useWorld } from '../../support/world.ts';

export const controllerManager = [
  'serviceaccount-controller',
  'namespace-controller',
  'root-ca-certificate-publisher-controller',
  'persistentvolumeclaim-protection-controller',
  'persistentvolume-protection-controller',
];
export const world = useWorld({
  targets: {
    east: { ...HOST_CONTROL_PLANE, serviceRange: '10.96.0.0/15' },
    guest: { controllerManager, explicitOnly: true },
  },
});
useKubelet(world.targets.east, 'node-1', { pool: 'shared' });

export const [host, guest] = [world.targets.east, world.targets.guest];
export const ports = [{ port: 80 }];
export const FORCED = { annotations: { 'vcluster.loft.sh/force-sync': 'true' } };

export async function start(name, spec) {
  await world.apply('VirtualCluster', name, { virtual: 'guest', host: 'east', namespace: 'team', ...spec });
  return world.ready('VirtualCluster', name);
}

/** Created, changed, repaired and deleted. */
export async function goesDown([virtual, copy], body, shape, change, changed = change) {
  await guest.create(virtual, body);
  const first = await host.has(copy, shape);
  await guest.patch(virtual, change);
  await host.has(copy, changed);
  await host.remove(copy);
  await eventually(async () => expect((await host.has(copy)).metadata.uid).not.toBe(first.metadata.uid));
  await guest.remove(virtual);
  await host.lacks(copy);
  return first;
}

export async function comesUp([source, virtual = source], body, change) {
  await host.create(source, body);
  const first = await guest.has(virtual, body);
  await host.patch(source, change);
  await guest.has(virtual, change);
  await guest.remove(virtual);
  await eventually(async () => expect((await guest.has(virtual)).metadata.uid).not.toBe(first.metadata.uid));
  await host.remove(source);
  await guest.lacks(virtual);
}

export async function writesNothingOnResync() {
  await world.settle();
  for (const { proxy } of Object.values(world.targets)) proxy.requests.length = 0;
  await world.resync();
  const writes = Object.values(world.targets).flatMap((member) => member.writes());
  expect(writes.map(({ method, path }) => `${method} ${path}`)).toEqual([]);
}

/** Gives a host object the marks that it has after a restore, which changes every uid and the cluster's id. */
export async function isAdoptedAfterRestore(copy) {
  const [UID, CLUSTER] = ['vcluster.loft.sh/object-uid', 'kubeferry.dev/virtual-cluster-id'];
  const { virtualClusterId } = (await world.get('VirtualCluster', 'vc')).status;
  const { uid, annotations } = (await host.has(copy, { metadata: { annotations: { [CLUSTER]: virtualClusterId } } }))
    .metadata;
  await host.patch(copy, { metadata: { annotations: { [UID]: 'earlier', [CLUSTER]: 'earlier' } } });
  const { metadata } = await host.has(copy, { metadata: { annotations } });
  expect([metadata.uid, metadata.deletionTimestamp]).toEqual([uid, undefined]);
}

/** The real CRDs belong to the external-snapshotter project. These have the same names and accept any content. */
export function installSnapshotCrd(kind, plural, scope) {
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const versions = [{ name: 'v1', served: true, storage: true, schema, subresources: { status: {} } }];
  return host.create(`CustomResourceDefinition/${plural}.snapshot.storage.k8s.io`, {
    metadata: { annotations: { 'api-approved.kubernetes.io': 'unapproved, for tests' } },
    spec: { group: 'snapshot.storage.k8s.io', names: { kind, plural }, scope, versions },
  });
}
