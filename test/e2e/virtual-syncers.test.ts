import { beforeAll, describe, expect, test } from 'vitest';
import { HOST_CONTROL_PLANE } from '../../infra/local/virtual-sandbox.ts';
import { Names } from '../../shared/controllers/virtual/names.ts';
import { eventually } from '../support/eventually.ts';
import { useKubelet } from '../support/kubelet.ts';
import { aClaim, aPod, aVolume, RUNNING } from '../support/objects.ts';
import { useWorld } from '../support/world.ts';

const controllerManager = [
  'serviceaccount-controller',
  'namespace-controller',
  'root-ca-certificate-publisher-controller',
  'persistentvolumeclaim-protection-controller',
  'persistentvolume-protection-controller',
];
const world = useWorld({
  targets: {
    east: { ...HOST_CONTROL_PLANE, serviceRange: '10.96.0.0/15' },
    guest: { controllerManager, explicitOnly: true },
  },
});
useKubelet(world.targets.east, 'node-1', { pool: 'shared' });

const [host, guest] = [world.targets.east, world.targets.guest];
const ports = [{ port: 80 }];
const FORCED = { annotations: { 'vcluster.loft.sh/force-sync': 'true' } };

async function start(name, spec) {
  await world.apply('VirtualCluster', name, { virtual: 'guest', host: 'east', namespace: 'team', ...spec });
  return world.ready('VirtualCluster', name);
}

/** Created, changed, repaired and deleted. */
async function goesDown([virtual, copy], body, shape, change, changed = change) {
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

async function comesUp([source, virtual = source], body, change) {
  await host.create(source, body);
  const first = await guest.has(virtual, body);
  await host.patch(source, change);
  await guest.has(virtual, change);
  await guest.remove(virtual);
  await eventually(async () => expect((await guest.has(virtual)).metadata.uid).not.toBe(first.metadata.uid));
  await host.remove(source);
  await guest.lacks(virtual);
}

async function writesNothingOnResync() {
  await world.settle();
  for (const { proxy } of Object.values(world.targets)) proxy.requests.length = 0;
  await world.resync();
  const writes = Object.values(world.targets).flatMap((member) => member.writes());
  expect(writes.map(({ method, path }) => `${method} ${path}`)).toEqual([]);
}

/** Gives a host object the marks that it has after a restore, which changes every uid and the cluster's id. */
async function isAdoptedAfterRestore(copy) {
  const [UID, CLUSTER] = ['vcluster.loft.sh/object-uid', 'kubeferry.dev/virtual-cluster-id'];
  const { virtualClusterId } = (await world.get('VirtualCluster', 'vc')).status;
  const { uid, annotations } = (await host.has(copy, { metadata: { annotations: { [CLUSTER]: virtualClusterId } } }))
    .metadata;
  await host.patch(copy, { metadata: { annotations: { [UID]: 'earlier', [CLUSTER]: 'earlier' } } });
  const { metadata } = await host.has(copy, { metadata: { annotations } });
  expect([metadata.uid, metadata.deletionTimestamp]).toEqual([uid, undefined]);
}

/** The real CRDs belong to the external-snapshotter project. These have the same names and accept any content. */
function installSnapshotCrd(kind, plural, scope) {
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const versions = [{ name: 'v1', served: true, storage: true, schema, subresources: { status: {} } }];
  return host.create(`CustomResourceDefinition/${plural}.snapshot.storage.k8s.io`, {
    metadata: { annotations: { 'api-approved.kubernetes.io': 'unapproved, for tests' } },
    spec: { group: 'snapshot.storage.k8s.io', names: { kind, plural }, scope, versions },
  });
}

describe('the optional syncers', () => {
  const names = new Names('vc', 'team', false);
  const both = (path) => {
    const [kind, ...rest] = path.split('/');
    return [
      path,
      rest.length === 1 ? `${kind}/${names.clusterScoped(rest[0])}` : `${kind}/team/${names.name(rest[1], rest[0])}`,
    ];
  };

  const settings = {
    sync: [
      'ingresses,priorityclasses',
      'storageclasses',
      'poddisruptionbudgets',
      'serviceaccounts',
      'nodes',
      'persistentvolumes',
      'volumesnapshots',
      'csistoragecapacities',
      '-events',
    ],
    controlService: 'control',
    dnsAddress: '10.96.0.53',
    endpointRanges: ['192.0.2.0/24'],
    nodes: { selector: { pool: 'shared' }, fakeKubeletIPs: true },
  };

  /** A claim that is bound to a volume which the host made. */
  async function hostBornVolume(name) {
    const claimRef = { namespace: 'team', name: names.name(name, 'app') };
    await host.create(`PersistentVolume/${name}`, aVolume({ claimRef }));
    await guest.create(`PersistentVolumeClaim/app/${name}`, aClaim());
    await guest.has(`PersistentVolume/${name}`, { status: { phase: 'Bound' } });
    return [`PersistentVolume/${name}`, `PersistentVolumeClaim/app/${name}`];
  }

  /** A snapshot, its host copy, and the content that the host made for it. */
  async function hostBornContent(name) {
    const [virtual, copy] = both(`VolumeSnapshot/app/${name}`);
    await guest.create(virtual, { spec: { source: { persistentVolumeClaimName: 'data' } } });
    const { metadata } = await host.has(copy);
    const content = `VolumeSnapshotContent/${name}`;
    await host.create(content, { spec: { volumeSnapshotRef: { namespace: 'team', name: metadata.name } } });
    await guest.has(content);
    return [virtual, copy, content];
  }

  beforeAll(async () => {
    await host.namespaceForPods('team');
    await guest.namespaceForPods('app');
    const controlPorts = [
      { name: 'https', port: 443, targetPort: 8443 },
      { name: 'kubelet', port: 10250 },
    ];
    await host.create('Service/team/control', {
      spec: { clusterIP: '10.96.200.1', selector: { app: 'vc' }, ports: controlPorts },
    });
    await installSnapshotCrd('VolumeSnapshot', 'volumesnapshots', 'Namespaced');
    await installSnapshotCrd('VolumeSnapshotClass', 'volumesnapshotclasses', 'Cluster');
    await installSnapshotCrd('VolumeSnapshotContent', 'volumesnapshotcontents', 'Cluster');
    await start('vc', settings);
  });

  test('default/kubernetes follows the control Service, which owns the host objects', async () => {
    await guest.has('Service/default/kubernetes', {
      spec: { clusterIP: '10.96.200.1', ports: [{ name: 'https', targetPort: 8443 }] },
    });
    const control = await host.get('Service/team/control');
    await host.has('ServiceAccount/team/default-x-app-x-vc', {
      metadata: { ownerReferences: [{ uid: control.metadata.uid, controller: false }] },
    });
    expect(await host.get('Service/team/kubernetes-x-default-x-vc')).toBeUndefined();
  });

  test('a Service whose host address does not fit the virtual range is kept and reported', async () => {
    const { metadata } = await guest.create('Service/app/far', { spec: { ports } });
    const copy = await host.has('Service/team/far-x-app-x-vc');
    await world.stop();
    await host.remove('Service/team/far-x-app-x-vc');
    const { labels, annotations } = copy.metadata;
    await host.create('Service/team/far-x-app-x-vc', {
      metadata: { labels, annotations },
      spec: { clusterIP: '10.97.0.9', ports },
    });
    await world.start();
    await guest.event('Service/app/far', 'SyncError', 'give both clusters the same range');
    expect((await guest.get('Service/app/far')).metadata.uid).toBe(metadata.uid);
  });

  test('endpoints stay within endpointRanges', async () => {
    await guest.create('Endpoints/app/far', { subsets: [{ addresses: [{ ip: '198.51.100.1' }], ports }] });
    await guest.event('Endpoints/app/far', 'SyncError', 'spec.endpointRanges');
    expect(await host.get('Endpoints/team/far-x-app-x-vc')).toBeUndefined();
    const subsets = [{ addresses: [{ ip: '192.0.2.1' }], ports }];
    await guest.patch('Endpoints/app/far', { subsets });
    await host.has('Endpoints/team/far-x-app-x-vc', { subsets });
    await guest.remove('Service/app/far');
    await host.lacks('Endpoints/team/far-x-app-x-vc');
  });

  test('a token Secret goes down as an opaque one', async () => {
    const metadata = { annotations: { ...FORCED.annotations, 'kubernetes.io/service-account.name': 'default' } };
    const body = { metadata, type: 'kubernetes.io/service-account-token' };
    await goesDown(both('Secret/app/token'), body, { type: 'Opaque' }, { data: { a: 'Yg==' } });
  });

  test('ingresses, with the Secrets that they use', async () => {
    const [virtual, copy] = both('Ingress/app/site');
    for (const name of ['app/tls', 'default/users']) await guest.create(`Secret/${name}`);
    const annotations = { 'nginx.ingress.kubernetes.io/auth-secret': 'default/users' };
    const spec = { defaultBackend: { service: { name: 'web', port: { number: 80 } } }, tls: [{ secretName: 'tls' }] };
    await guest.create(virtual, { metadata: { annotations }, spec });
    await host.has(copy, {
      metadata: { annotations: { 'nginx.ingress.kubernetes.io/auth-secret': 'team/users-x-default-x-vc' } },
      spec: { defaultBackend: { service: { name: 'web-x-app-x-vc' } }, tls: [{ secretName: 'tls-x-app-x-vc' }] },
    });
    await Promise.all([host.has('Secret/team/tls-x-app-x-vc'), host.has('Secret/team/users-x-default-x-vc')]);

    const status = { loadBalancer: { ingress: [{ hostname: 'lb.example.com' }] } };
    await host.patch(copy, { status }, 'status');
    await host.patch(copy, { spec: { ingressClassName: 'chosen' } });
    await guest.has(virtual, { status, spec: { ingressClassName: 'chosen' } });
    await guest.patch(virtual, { spec: { tls: null } });
    await host.lacks('Secret/team/tls-x-app-x-vc');

    await guest.patch(virtual, {
      metadata: { annotations: { 'nginx.ingress.kubernetes.io/server-snippet': 'gzip on;' } },
    });
    await guest.event(virtual, 'SyncError', 'server-snippet .* HostReferences');
    expect(JSON.stringify(await host.get(copy))).not.toContain('snippet');
    await guest.remove(virtual);
    await Promise.all([host.lacks(copy), host.lacks('Secret/team/users-x-default-x-vc')]);
  });

  test('ingressclasses', async () => {
    await comesUp(
      ['IngressClass/edge'],
      { spec: { controller: 'example.com/edge' } },
      { metadata: { labels: { a: 'b' } } },
    );
    await guest.create('IngressClass/own', { spec: { controller: 'example.com/own' } });
    await guest.lacks('IngressClass/own');
  });

  test('storageclasses', async () => {
    const metadata = { annotations: { 'storageclass.kubernetes.io/is-default-class': 'true' } };
    const fields = { provisioner: 'disk.example.com', parameters: { speed: 'high' } };
    const copy = await goesDown(both('StorageClass/fast'), { metadata, ...fields }, fields, {
      allowVolumeExpansion: true,
    });
    expect(JSON.stringify(copy)).not.toContain('is-default-class');
  });

  test('priorityclasses', async () => {
    const copy = await goesDown(
      both('PriorityClass/high'),
      { value: 5, globalDefault: true },
      { value: 5 },
      { description: 'changed' },
    );
    expect(copy.globalDefault).toBeUndefined();
    await host.has(both('PriorityClass/system-node-critical')[1], { value: 1_000_000_000 });
  });

  test('poddisruptionbudgets select within their own namespace', async () => {
    const matchLabels = {
      [names.labelKey('app')]: 'web',
      'vcluster.loft.sh/managed-by': 'vc',
      'vcluster.loft.sh/namespace': 'app',
    };
    const body = { spec: { minAvailable: 1, selector: { matchLabels: { app: 'web' } } } };
    await goesDown(
      both('PodDisruptionBudget/app/web'),
      body,
      { spec: { selector: { matchLabels } } },
      { spec: { minAvailable: 2 } },
    );
  });

  test('serviceaccounts', async () => {
    const body = { imagePullSecrets: [{ name: 'registry' }], secrets: [{ name: 'token' }] };
    const change = { metadata: { annotations: { role: 'reader' } } };
    const copy = await goesDown(
      both('ServiceAccount/app/robot'),
      body,
      { automountServiceAccountToken: false },
      change,
    );
    expect([copy.secrets, copy.imagePullSecrets]).toEqual([undefined, undefined]);
  });

  test('a pod uses its synced account and class, the control Service and the node selector', async () => {
    await guest.create('Pod/app/web', aPod({ priorityClassName: 'system-node-critical' }));
    await guest.has('Pod/app/web', RUNNING);
    const { spec } = await host.has('Pod/team/web-x-app-x-vc', {
      spec: {
        serviceAccountName: 'default-x-app-x-vc',
        priority: 1_000_000_000,
        nodeSelector: { pool: 'shared' },
        hostAliases: [{ ip: '10.96.200.1' }],
        dnsConfig: { nameservers: ['10.96.0.53'] },
      },
    });
    expect(spec.containers[0].env).toContainEqual({ name: 'KUBERNETES_SERVICE_HOST', value: '10.96.200.1' });
    await world.settle();
    expect((await guest.list('Event', 'app')).filter(({ reason }) => reason === 'Scheduled')).toEqual([]);
  });

  test("real nodes follow the host's, and keep the tenant's own labels and taints", async () => {
    const [theirs, ours] = ['theirs', 'ours'].map((key) => ({ key, effect: 'NoSchedule' }));
    await host.create('Node/private');
    await host.create('Node/node-2', {
      metadata: { labels: { pool: 'shared', rack: 'a' } },
      status: { capacity: { cpu: '4' } },
    });
    await host.patch('Node/node-2', { spec: { taints: [theirs] } });
    const { spec } = await host.has('Service/team/vc-node-node-2', { spec: { selector: { app: 'vc' } } });
    const addresses = [{ address: 'node-2.nodes.vcluster.com' }, { type: 'InternalIP', address: spec.clusterIP }];
    await guest.has('Node/node-2', { spec: { taints: [theirs] }, status: { capacity: { cpu: '4' }, addresses } });

    await guest.patch('Node/node-2', { metadata: { labels: { own: 'yes' } }, spec: { taints: [theirs, ours] } });
    await host.patch('Node/node-2', { metadata: { labels: { rack: null } }, spec: { taints: null } });
    const { metadata } = await guest.has('Node/node-2', { spec: { taints: [ours] } });
    expect(metadata.labels).toEqual({ pool: 'shared', own: 'yes' });
    await host.remove('Node/node-2');
    await Promise.all([guest.lacks('Node/node-2'), host.lacks('Service/team/vc-node-node-2')]);
    expect(await guest.get('Node/private')).toBeUndefined();
  });

  test("capacities of the tenant's own classes come up under the virtual class", async () => {
    await guest.create('StorageClass/local', { provisioner: 'disk.example.com' });
    const capacity = (storageClassName, pool) => ({
      storageClassName,
      capacity: '5Gi',
      nodeTopology: { matchLabels: { pool } },
    });
    await host.create('CSIStorageCapacity/default/near', capacity(names.clusterScoped('local'), 'shared'));
    await host.create('CSIStorageCapacity/default/far', capacity(names.clusterScoped('local'), 'private'));
    await host.create('CSIStorageCapacity/default/foreign', capacity('theirs', 'shared'));
    await guest.has('CSIStorageCapacity/kube-system/near-x-default', { storageClassName: 'local' });
    await world.settle();
    expect(await guest.list('CSIStorageCapacity')).toHaveLength(1);
    for (const name of ['near', 'far', 'foreign']) await host.remove(`CSIStorageCapacity/default/${name}`);
    await guest.lacks('CSIStorageCapacity/kube-system/near-x-default');
  });

  test("a tenant's volume goes down with its Secret references, and its binding comes back", async () => {
    const [virtual, copy] = both('PersistentVolume/own');
    const csi = {
      driver: 'disk.example.com',
      volumeHandle: 'own',
      nodeStageSecretRef: { namespace: 'kube-system', name: 'key' },
    };
    await guest.create(virtual, aVolume({ storageClassName: 'manual', csi }));
    const nodeStageSecretRef = { namespace: 'team', name: 'key-x-kube-system-x-vc' };
    await host.has(copy, { spec: { storageClassName: names.clusterScoped('manual'), csi: { nodeStageSecretRef } } });
    const claim = await guest.create(
      'PersistentVolumeClaim/app/own',
      aClaim({ storageClassName: 'manual', volumeName: 'own' }),
    );
    await guest.has(virtual, {
      spec: { claimRef: { namespace: 'app', name: 'own', uid: claim.metadata.uid } },
      status: { phase: 'Bound' },
    });
    await guest.has('PersistentVolumeClaim/app/own', { status: { phase: 'Bound' } });
    await guest.patch(virtual, { spec: { mountOptions: ['ro'] } });
    await host.has(copy, { spec: { mountOptions: ['ro'] } });
    await guest.remove('PersistentVolumeClaim/app/own');
    await guest.has(virtual, { status: { phase: 'Released' } });
    await guest.remove(virtual);
    await Promise.all([host.lacks(copy), guest.lacks(virtual)]);
  });

  test("the host's volume comes up once bound, a claim can grow, and a stranger's volume stays hidden", async () => {
    const storageClassName = names.clusterScoped('local');
    await host.create(
      'PersistentVolume/strangers',
      aVolume({ claimRef: { namespace: 'team', name: 'data-x-app-x-other' } }),
    );
    await host.create('PersistentVolume/provided', aVolume({ storageClassName }));
    await guest.patch('StorageClass/local', { allowVolumeExpansion: true });
    await guest.create('PersistentVolumeClaim/app/data', aClaim({ storageClassName: 'local' }));
    await guest.has('PersistentVolumeClaim/app/data', { spec: { volumeName: 'provided' }, status: { phase: 'Bound' } });
    await guest.has('PersistentVolume/provided', {
      metadata: { annotations: { 'vcluster.loft.sh/host-pv': 'provided' } },
      spec: { storageClassName: 'local', claimRef: { namespace: 'app', name: 'data' } },
      status: { phase: 'Bound' },
    });
    const grown = { spec: { resources: { requests: { storage: '2Gi' } } } };
    await guest.patch('PersistentVolumeClaim/app/data', grown);
    await host.has('PersistentVolumeClaim/team/data-x-app-x-vc', grown);

    const forged = { annotations: { 'vcluster.loft.sh/host-pv': 'strangers' } };
    await guest.create('PersistentVolume/strangers', {
      metadata: forged,
      ...aVolume({ claimRef: { namespace: 'app', name: 'data' } }),
    });
    await guest.lacks('PersistentVolume/strangers');
    expect((await host.get('PersistentVolume/strangers')).metadata.deletionTimestamp).toBeUndefined();
  });

  test('a claim that names another volume than the host bound is replaced, and its host claim stays', async () => {
    const [virtual, copy] = both('PersistentVolumeClaim/app/raced');
    await guest.create(virtual, aClaim({ storageClassName: 'local' }, { labels: { keep: 'me' } }));
    const { metadata } = await host.has(copy);
    await world.stop();
    await guest.patch(virtual, { spec: { volumeName: 'wished' } });
    await host.create('PersistentVolume/actual', aVolume({ storageClassName: names.clusterScoped('local') }));
    await host.patch(copy, { spec: { volumeName: 'actual' } });
    const lift = world.targets.guest.proxy.intercept(({ method, path }) => {
      if (method !== 'POST' || !path.endsWith('/persistentvolumeclaims')) return undefined;
      lift();
      return 'reset';
    });
    await world.start();
    await guest.has(virtual, {
      metadata: { labels: { keep: 'me' } },
      spec: { volumeName: 'actual' },
      status: { phase: 'Bound' },
    });
    await host.has(copy, { metadata: { uid: metadata.uid } });

    // A sweep from the restart would take the deletion for one that was missed.
    await world.settle();
    await host.remove(copy);
    await guest.lacks(virtual);
  });

  test('volume snapshot classes', async () => {
    await comesUp(
      ['VolumeSnapshotClass/daily'],
      { driver: 'disk.example.com', deletionPolicy: 'Delete' },
      { deletionPolicy: 'Retain' },
    );
  });

  test('a volume snapshot goes down, and the content that the host makes for it comes up', async () => {
    const [virtual, copy] = both('VolumeSnapshot/app/monday');
    const snapshot = await guest.create(virtual, { spec: { source: { persistentVolumeClaimName: 'data' } } });
    const { metadata } = await host.has(copy, { spec: { source: { persistentVolumeClaimName: 'data-x-app-x-vc' } } });
    const [finalizers, status] = [['example.com/snapshotter'], { readyToUse: true }];
    const volumeSnapshotRef = { namespace: 'team', name: metadata.name, uid: metadata.uid };
    await host.create('VolumeSnapshotContent/made', { spec: { volumeSnapshotRef } });
    await host.patch(copy, { metadata: { finalizers } });
    for (const path of [copy, 'VolumeSnapshotContent/made']) await host.patch(path, { status }, 'status');
    await guest.has(virtual, { metadata: { finalizers }, status });
    await guest.has('VolumeSnapshotContent/made', {
      spec: { volumeSnapshotRef: { namespace: 'app', name: 'monday', uid: snapshot.metadata.uid } },
      status,
    });

    await guest.remove(virtual);
    await host.has(copy, { metadata: { deletionTimestamp: expect.any(String) } });
    await host.patch(copy, { metadata: { finalizers: null } });
    await guest.lacks(virtual);
    await host.remove('VolumeSnapshotContent/made');
    await guest.lacks('VolumeSnapshotContent/made');
  });

  test("a tenant's snapshot content goes down", async () => {
    const body = {
      spec: { deletionPolicy: 'Retain', volumeSnapshotRef: { namespace: 'app', name: 'old', uid: 'virtual' } },
    };
    const shape = { spec: { volumeSnapshotRef: { namespace: 'team', name: 'old-x-app-x-vc' } } };
    await goesDown(both('VolumeSnapshotContent/imported'), body, shape, { spec: { deletionPolicy: 'Delete' } });
    await guest.lacks('VolumeSnapshotContent/imported');
  });

  test("what the host made of a pod's image and resources stays, and a refused change holds back no label", async () => {
    const [virtual, copy] = both('Pod/app/tuned');
    const app = (fields) => ({ spec: { containers: [{ name: 'app', ...fields }] } });
    const asking = (requests) => ({ resources: { requests } });
    await guest.create(virtual, aPod({}, {}, asking({ cpu: '100m', memory: '64Mi' })));
    await guest.has(virtual, RUNNING);
    await host.patch(copy, app({ image: 'mirror/app:1' }), undefined, 'strategic');
    await host.patch(copy, app(asking({ memory: '96Mi' })), 'resize', 'strategic');
    await guest.patch(virtual, app(asking({ cpu: '200m' })), 'resize', 'strategic');
    await host.has(copy, app({ image: 'mirror/app:1', ...asking({ cpu: '200m', memory: '96Mi' }) }));
    await guest.patch(virtual, app({ image: 'app:2' }), undefined, 'strategic');
    await host.has(copy, app({ image: 'app:2', ...asking({ memory: '96Mi' }) }));

    const ephemeralContainers = [{ name: 'debug', image: 'debug:1', securityContext: { privileged: true } }];
    await guest.patch(virtual, { spec: { ephemeralContainers } }, 'ephemeralcontainers', 'strategic');
    await guest.event(virtual, 'SyncError', 'HostAccess');
    await guest.patch(virtual, { metadata: { labels: { stage: 'late' } } });
    const { spec } = await host.has(copy, { metadata: { labels: { [names.labelKey('stage')]: 'late' } } });
    expect(spec.ephemeralContainers).toBeUndefined();
    await guest.remove(virtual, 0);
  });

  test('a pod that was placed while its Node was missing is not run again', async () => {
    const [virtual, copy] = both('Pod/app/early');
    const { uid } = (await guest.create(virtual, aPod({ nodeSelector: { disk: 'none' } }))).metadata;
    const { name, namespace } = (await host.has(copy)).metadata;
    await world.targets.east.api.create(
      { apiVersion: 'v1', kind: 'Binding', metadata: { name, namespace }, target: { name: 'unlisted' } },
      { under: { apiVersion: 'v1', kind: 'Pod', name, namespace }, subresource: 'binding' },
    );
    const { spec } = await guest.has(virtual, { metadata: { annotations: { 'kubeferry.dev/placed': uid } } });
    expect(spec.nodeName).toBeUndefined();
    await world.stop();
    await host.remove(copy, 0);
    await world.start();
    await guest.lacks(virtual);
    expect(await host.get(copy)).toBeUndefined();
    await world.settle();
  });

  test("a tenant's classless volume is kept for its own classless claims", async () => {
    const [virtual, copy] = both('PersistentVolume/plain');
    await guest.create(virtual, aVolume());
    await host.has(copy, { spec: { storageClassName: names.classless } });
    await guest.create('PersistentVolumeClaim/app/plain', aClaim({ storageClassName: '' }));
    await guest.has('PersistentVolumeClaim/app/plain', { spec: { volumeName: 'plain' }, status: { phase: 'Bound' } });
    await guest.remove('PersistentVolumeClaim/app/plain');
    await guest.remove(virtual);
    await host.lacks(copy);
  });

  test("a claim's data source is translated", async () => {
    const [virtual, copy] = both('PersistentVolumeClaim/app/clone');
    const dataSource = { kind: 'PersistentVolumeClaim', name: 'data' };
    await guest.create(virtual, aClaim({ storageClassName: 'local', dataSource }));
    const translated = { ...dataSource, name: 'data-x-app-x-vc' };
    await host.has(copy, { spec: { dataSource: translated, dataSourceRef: translated } });
    await guest.remove(virtual);
  });

  test("a host-born volume outlives its copy, and the copy goes with the host's", async () => {
    const [[kept, keptClaim], [dropped, droppedClaim]] = await Promise.all(['kept', 'dropped'].map(hostBornVolume));
    for (const claim of [keptClaim, droppedClaim]) await guest.remove(claim);
    for (const volume of [kept, dropped]) await guest.has(volume, { status: { phase: 'Released' } });
    await guest.patch(kept, { metadata: { finalizers: ['example.com/hold'] } });
    await guest.remove(kept);
    await host.remove(dropped);
    await guest.lacks(dropped);
    await world.settle();
    await guest.patch(kept, { metadata: { finalizers: null } });
    await guest.lacks(kept);
    expect((await host.get(kept)).metadata.deletionTimestamp).toBeUndefined();
  });

  test('a host-born content outlives its copy; its snapshot survives a restore, and goes with the host copy', async () => {
    const [virtual, copy, content] = await hostBornContent('tuesday');
    const { uid } = (await guest.get(content)).metadata;
    await guest.remove(content);
    await eventually(async () => expect((await guest.has(content)).metadata.uid).not.toBe(uid));
    expect((await host.get(content)).metadata.deletionTimestamp).toBeUndefined();
    await isAdoptedAfterRestore(copy);
    // One that never had a status holds no data, and may be made again.
    await host.patch(copy, { status: { readyToUse: true } }, 'status');
    await guest.has(virtual, { status: { readyToUse: true } });
    await world.settle();
    await host.remove(copy);
    await guest.lacks(virtual);
    await host.remove(content);
  });

  test("a tenant's content gets its status from the host, and survives a restore but not a namesake", async () => {
    const [virtual, copy] = both('VolumeSnapshotContent/archived');
    await guest.create(virtual, { spec: { volumeSnapshotRef: { namespace: 'app', name: 'archived' } } });
    const { uid } = (await host.has(copy)).metadata;
    await host.patch(copy, { status: { readyToUse: true } }, 'status');
    await guest.has(virtual, { status: { readyToUse: true } });
    await isAdoptedAfterRestore(copy);
    await host.patch(copy, { metadata: { annotations: { 'vcluster.loft.sh/object-uid': 'namesake' } } });
    await eventually(async () => expect((await host.has(copy)).metadata.uid).not.toBe(uid));
    await guest.remove(virtual);
    await guest.lacks(virtual);
  });

  test('once settled, nothing is written', writesNothingOnResync);

  describe('with other settings', () => {
    beforeAll(() =>
      start('vc', {
        ...settings,
        sync: [...settings.sync, '-storageclasses'],
        allow: ['HostReferences'],
        syncAllSecrets: true,
        syncAllConfigMaps: true,
        setOwner: false,
        nodes: { ...settings.nodes, clearImages: true },
      }),
    );

    test('unused Secrets and ConfigMaps go down, without an owner', async () => {
      for (const [virtual, copy] of ['Secret/app/idle', 'ConfigMap/app/idle'].map(both)) {
        await guest.create(virtual);
        expect((await host.has(copy)).metadata.ownerReferences).toBeUndefined();
      }
    });

    test("a node's images are hidden", async () => {
      const status = { capacity: { cpu: '2' }, images: [{ names: ['private/app:1'] }] };
      await host.create('Node/stocked', { metadata: { labels: { pool: 'shared' } }, status });
      expect((await guest.has('Node/stocked', { status: { capacity: { cpu: '2' } } })).status.images).toBeUndefined();
      await host.remove('Node/stocked');
    });

    test("HostReferences lets a tenant delete the host's volume and content through their copies", async () => {
      const [[volume, claim], [snapshot, , content]] = await Promise.all([
        hostBornVolume('spent'),
        hostBornContent('friday'),
      ]);
      for (const path of [volume, content]) await guest.remove(path);
      await host.has(volume, { metadata: { deletionTimestamp: expect.any(String) } });
      await host.lacks(content);
      for (const path of [claim, snapshot]) await guest.remove(path);
      await Promise.all([host.lacks(volume), guest.lacks(volume), guest.lacks(content)]);
    });

    test('a class that may not be read holds its claim back, with one dead letter', async () => {
      const [virtual, copy] = both('PersistentVolumeClaim/app/gold');
      await host.create('StorageClass/gold', { provisioner: 'disk.example.com' });
      const message =
        'storageclasses.storage.k8s.io "gold" is forbidden: User "kubeferry" cannot get resource "storageclasses" in API group "storage.k8s.io" at the cluster scope';
      const body = JSON.stringify({ kind: 'Status', status: 'Failure', reason: 'Forbidden', code: 403, message });
      const dead = await world.queueDepth('dead');
      const lift = world.targets.east.proxy.intercept(({ path }) =>
        path.endsWith('/storageclasses/gold') ? { respond: { status: 403, body } } : undefined,
      );
      await guest.create(virtual, aClaim({ storageClassName: 'gold' }));
      await guest.event(virtual, 'SyncError', 'permission to get');
      await world.settle();
      await guest.patch(virtual, { metadata: { labels: { attempt: '2' } } });
      await world.settle();
      expect([await host.get(copy), await world.queueDepth('dead')]).toEqual([undefined, dead + 1]);
      lift();
      await guest.patch(virtual, { metadata: { labels: { attempt: '3' } } });
      await host.has(copy, { spec: { storageClassName: 'gold' } });
      await guest.remove(virtual);
      await host.remove('StorageClass/gold');
    });
  });

  test('deleting the VirtualCluster removes its cluster-scoped objects too, even of a syncer turned off since', async () => {
    await start('vc', { sync: [] });
    await world.remove('VirtualCluster', 'vc');
    for (const kind of [
      'StorageClass',
      'PriorityClass',
      'PersistentVolume',
      'ServiceAccount',
      'Service',
      'Pod',
      'Secret',
      'PersistentVolumeClaim',
    ]) {
      expect(await host.list(kind, undefined, 'vcluster.loft.sh/managed-by'), kind).toEqual([]);
    }
    await Promise.all([host.has('Service/team/control'), host.has('PersistentVolume/provided')]);
  });
});

describe('with a scheduler of its own', () => {
  beforeAll(async () => {
    await guest.remove('PersistentVolumeClaim/app/data');
    const { status } = await start('scheduled', { scheduler: true, sync: ['nodes'] });
    expect(status.syncers).toEqual(
      expect.arrayContaining(['csinodes', 'csidrivers', 'csistoragecapacities', 'hoststorageclasses']),
    );
  });

  test('hoststorageclasses', () =>
    comesUp(['StorageClass/standard'], { provisioner: 'disk.example.com' }, { allowVolumeExpansion: true }));

  test('csidrivers', () =>
    comesUp(['CSIDriver/disk.example.com'], { spec: { attachRequired: false } }, { spec: { storageCapacity: true } }));

  test('csinodes, only for nodes that the virtual cluster has', async () => {
    await host.create('CSINode/absent', { spec: { drivers: [] } });
    const drivers = [{ name: 'disk.example.com', nodeID: 'one' }];
    await comesUp(
      ['CSINode/node-1'],
      { spec: { drivers } },
      { spec: { drivers: [{ ...drivers[0], name: 'file.example.com' }] } },
    );
    expect(await guest.get('CSINode/absent')).toBeUndefined();
  });

  test('csistoragecapacities', async () => {
    const paths = ['CSIStorageCapacity/team/room', 'CSIStorageCapacity/kube-system/room-x-team'];
    await comesUp(paths, { storageClassName: 'standard', capacity: '5Gi' }, { capacity: '4Gi' });
  });

  test("every node is shown, less the room that the host's other pods take", async () => {
    await host.create('Node/idle');
    await guest.has('Node/idle');
    await host.create(
      'Pod/team/neighbour',
      aPod({ nodeName: 'node-1' }, {}, { resources: { requests: { cpu: '1500m' } } }),
    );
    await guest.has('Node/node-1', { status: { allocatable: { cpu: '62500m', pods: '999' } } });
    await writesNothingOnResync();
    await host.remove('Pod/team/neighbour');
    await guest.has('Node/node-1', { status: { allocatable: { cpu: '64' } } });
  });

  test('a pod goes down only once it is bound', async () => {
    await guest.create('Pod/app/placed', aPod({ nodeSelector: { only: 'virtual' } }));
    await world.settle();
    expect(await host.get('Pod/team/placed-x-app-x-scheduled')).toBeUndefined();
    const binding = {
      apiVersion: 'v1',
      kind: 'Binding',
      metadata: { name: 'placed', namespace: 'app' },
      target: { name: 'node-1' },
    };
    await world.targets.guest.api.create(binding, {
      under: { ...binding.metadata, apiVersion: 'v1', kind: 'Pod' },
      subresource: 'binding',
    });
    await guest.has('Pod/app/placed', RUNNING);
    expect((await host.get('Pod/team/placed-x-app-x-scheduled')).spec.nodeSelector).toBeUndefined();
    await world.remove('VirtualCluster', 'scheduled');
  });
});

describe('multi-namespace mode', () => {
  const names = new Names('vc', 'team', true);
  const shop = names.namespace('shop');

  beforeAll(async () => {
    await start('vc', {
      multiNamespace: true,
      sync: ['networkpolicies'],
      namespaceLabels: { tenant: 'team' },
      pods: { serviceAccount: 'workload' },
    });
  });

  test('a namespace goes down, without what would steer the host', async () => {
    await guest.namespaceForPods('shop', { 'pod-security.kubernetes.io/enforce': 'privileged' });
    await guest.patch('Namespace/shop', {
      metadata: { annotations: { note: 'kept', 'scheduler.alpha.kubernetes.io/node-selector': '' } },
    });
    const { metadata } = await host.has(`Namespace/${shop}`, {
      metadata: { labels: { tenant: 'team', 'vcluster.loft.sh/vcluster-name': 'vc' }, annotations: { note: 'kept' } },
    });
    expect(JSON.stringify(metadata)).not.toMatch(/pod-security|node-selector/);
  });

  test('objects keep their names and labels, except the root certificate', async () => {
    await guest.create('Service/shop/web', { spec: { selector: { app: 'web' }, ports } });
    await guest.create('Pod/shop/web', aPod({}, { labels: { app: 'web', 'vcluster.loft.sh/managed-by': 'other' } }));
    await guest.has('Pod/shop/web', RUNNING);
    const { metadata } = await host.has(`Pod/${shop}/web`, {
      metadata: { labels: { app: 'web' } },
      spec: { serviceAccountName: 'workload' },
    });
    expect(metadata.labels['vcluster.loft.sh/managed-by']).toBeUndefined();
    await host.has(`ConfigMap/${shop}/vcluster-kube-root-ca.crt-x-vc`, { data: { 'ca.crt': world.targets.guest.ca } });
    await host.has(`Endpoints/${shop}/web`, { subsets: [{ addresses: [{ targetRef: { name: 'web' } }] }] });
    await guest.event('Pod/shop/web', 'Scheduled', 'shop/web');
  });

  test("a NetworkPolicy's namespace selector finds only this cluster's namespaces", async () => {
    const from = [
      { namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': 'shop' } } },
      { namespaceSelector: {} },
    ];
    await guest.create('NetworkPolicy/shop/rules', { spec: { podSelector: {}, ingress: [{ from }] } });
    const { spec } = await host.has(`NetworkPolicy/${shop}/rules`);
    const [one, all] = await Promise.all(
      spec.ingress[0].from.map(async ({ namespaceSelector }) => {
        const selector = Object.entries(namespaceSelector.matchLabels).map((pair) => pair.join('='));
        return (await host.list('Namespace', undefined, selector.join())).map(({ metadata }) => metadata.name);
      }),
    );
    expect(one).toEqual([shop]);
    expect(all).toEqual((await guest.list('Namespace')).map(({ metadata }) => names.namespace(metadata.name)).sort());
  });

  test('a host namespace survives a restore', () => isAdoptedAfterRestore(`Namespace/${names.namespace('default')}`));

  test('a pod waits until what it requires is on the host', async () => {
    const copy = `Pod/${names.namespace('default')}/patient`;
    const envFrom = [{ secretRef: { name: 'late' } }, { secretRef: { name: 'never', optional: true } }];
    await guest.create('Pod/default/patient', aPod({}, {}, { envFrom }));
    const looks = () => world.targets.east.proxy.requests.filter(({ path }) => path.endsWith('/secrets/late'));
    await eventually(() => expect(looks().length).toBeGreaterThan(3));
    expect(await host.get(copy)).toBeUndefined();
    await guest.create('Secret/default/late');
    await guest.patch('Pod/default/patient', { metadata: { labels: { poked: 'yes' } } });
    await guest.has('Pod/default/patient', RUNNING);
    await guest.remove('Pod/default/patient', 0);
  });

  test('two namespaces with one hash are reported, and do not mix', async () => {
    await guest.namespaceForPods('ns-10430');
    await host.has('Namespace/vcluster-b09a3a98-7c6afc3a');
    await guest.namespaceForPods('ns-87247');
    await guest.create('ConfigMap/ns-87247/lost', { metadata: FORCED });
    await guest.event('ConfigMap/ns-87247/lost', 'NameCollision', 'and so is Namespace ns-10430');
    expect(await host.get('ConfigMap/vcluster-b09a3a98-7c6afc3a/lost')).toBeUndefined();
  });

  test('once settled, nothing is written', writesNothingOnResync);

  test('host namespaces go with their virtual ones, and with the VirtualCluster', async () => {
    await guest.remove('Namespace/shop');
    await host.lacks(`Namespace/${shop}`);
    await world.remove('VirtualCluster', 'vc');
    expect((await host.list('Namespace')).filter(({ metadata }) => metadata.name.startsWith('vcluster-'))).toEqual([]);
  });
});
