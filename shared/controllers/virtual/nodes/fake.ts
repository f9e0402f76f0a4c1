import type { V1NodeAddress } from '@kubernetes/client-node';
import type { KubeObject } from '../../../api/object.ts';
import { updateIfChanged } from '../../../kube/writes.ts';
import { shortHash } from '../../../support/hash.ts';
import { NODE, type Node } from '../kinds.ts';
import { vcluster } from '../marks.ts';
import { joinName } from '../names.ts';
import type { Scope } from '../syncer.ts';
import { fakeAddresses, KUBELET_PORT } from './addresses.ts';

/** The API server puts it on every new Node, and only the node lifecycle controller would lift it. */
export const NOT_READY = 'node.kubernetes.io/not-ready';

const RESOURCES = {
  cpu: '16',
  memory: '32Gi',
  'ephemeral-storage': '100Gi',
  pods: '110',
  'hugepages-1Gi': '0',
  'hugepages-2Mi': '0',
};

const CONDITIONS = [
  { type: 'MemoryPressure', status: 'False', reason: 'KubeletHasSufficientMemory' },
  { type: 'DiskPressure', status: 'False', reason: 'KubeletHasNoDiskPressure' },
  { type: 'PIDPressure', status: 'False', reason: 'KubeletHasSufficientPID' },
  { type: 'Ready', status: 'True', reason: 'KubeletReady' },
];

async function fakeNode(name: string, addresses: V1NodeAddress[], scope: Scope): Promise<KubeObject> {
  const version = await scope.virtual.version();
  const now = new Date(scope.context.now()).toISOString();
  const platform = Object.entries({ arch: 'amd64', os: 'linux' }).flatMap(([key, value]) => [
    [`kubernetes.io/${key}`, value],
    [`beta.kubernetes.io/${key}`, value],
  ]);
  const id = (purpose: string): string => shortHash([scope.name, name, purpose], 32);
  return {
    ...NODE,
    metadata: {
      name,
      labels: {
        ...Object.fromEntries(platform),
        [vcluster('fake-node')]: 'true',
        'kubernetes.io/hostname': joinName('fake', name),
      },
      annotations: {
        'node.alpha.kubernetes.io/ttl': '0',
        'volumes.kubernetes.io/controller-managed-attach-detach': 'false',
      },
    },
    status: {
      addresses,
      capacity: RESOURCES,
      allocatable: RESOURCES,
      conditions: CONDITIONS.map((condition) => ({ ...condition, lastHeartbeatTime: now, lastTransitionTime: now })),
      daemonEndpoints: { kubeletEndpoint: { Port: KUBELET_PORT } },
      nodeInfo: {
        architecture: 'amd64',
        operatingSystem: 'linux',
        kubeletVersion: version,
        kubeProxyVersion: version,
        kernelVersion: 'fake',
        osImage: 'Fake node',
        containerRuntimeVersion: 'fake://0',
        machineID: id('machine'),
        bootID: id('boot'),
        systemUUID: id('system'),
      },
    },
  };
}

/** Writes a Node that reveals nothing of the host's. Every step is checked each time, in case of an earlier crash. */
export async function writeFakeNode(name: string, existing: Node | undefined, scope: Scope): Promise<void> {
  const addresses = await fakeAddresses(name, scope);
  let node = existing ?? (await scope.virtual.create<Node>(await fakeNode(name, addresses, scope)));
  node = await updateIfChanged(scope.virtual, node, { status: { ...node.status, addresses } }, 'status');
  const taints = node.spec.taints?.filter(({ key }) => key !== NOT_READY);
  await updateIfChanged(scope.virtual, node, { spec: { ...node.spec, taints } });
}
