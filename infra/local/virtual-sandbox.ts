import { isReady } from '../../shared/api/conditions.ts';
import { NAMESPACE, refOf } from '../../shared/api/object.ts';
import { VIRTUAL_CLUSTER, type VirtualCluster } from '../../shared/api/virtual-cluster.ts';
import { until } from '../../shared/support/async.ts';
import type { Logger } from '../../shared/support/telemetry.ts';
import type { ClusterOptions } from './clusters.ts';
import { startPretendKubelet } from './pretend-kubelet.ts';
import type { Sandbox, SandboxCluster, SandboxTarget } from './sandbox.ts';

/** Every default controller but those that would compete with the syncers. */
export const VIRTUAL_CONTROL_PLANE: ClusterOptions = {
  controllerManager: [
    '*',
    '-nodeipam',
    '-nodelifecycle',
    '-persistentvolume-binder',
    '-attachdetach',
    '-persistentvolume-expander',
    '-cloud-node-lifecycle',
    '-ttl',
  ],
};

/** The node lifecycle controller is left out, because the pretend kubelet sends no heartbeats. */
export const HOST_CONTROL_PLANE: ClusterOptions = {
  scheduler: true,
  controllerManager: [
    'namespace-controller',
    'garbage-collector-controller',
    'serviceaccount-controller',
    'endpoints-controller',
    'persistentvolume-binder-controller',
    'persistentvolumeclaim-protection-controller',
    'persistentvolume-protection-controller',
  ],
};

/** The same names as in examples/virtual/. */
const SPEC = { virtual: 'team-api', host: 'east', namespace: 'team' };

export const VIRTUAL_TARGETS: readonly SandboxTarget[] = [
  { name: SPEC.host, labels: { env: 'prod' }, cluster: HOST_CONTROL_PLANE },
  { name: SPEC.virtual, labels: {}, explicitOnly: true, cluster: VIRTUAL_CONTROL_PLANE },
];

/** Starts a VirtualCluster in a sandbox that has `VIRTUAL_TARGETS`. */
export async function startVirtualCluster({ hub, targets }: Sandbox, log: Logger): Promise<Disposable> {
  const host = targets.find(({ name }) => name === SPEC.host) as SandboxCluster;
  await host.api.create({ ...NAMESPACE, metadata: { name: SPEC.namespace } });
  const { apiVersion, kind } = VIRTUAL_CLUSTER;
  const ref = refOf(await hub.api.apply({ apiVersion, kind, metadata: { name: 'vc' }, spec: SPEC }));
  await until('the virtual cluster to be ready', async () => {
    const policy = await hub.api.get<VirtualCluster>(ref);
    return policy !== undefined && isReady(policy);
  });
  return startPretendKubelet(host.api, { node: 'pretend-node', log });
}
