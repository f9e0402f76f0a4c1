import { beforeAll, describe, expect, test } from 'vitest';
import { HOST_CONTROL_PLANE, VIRTUAL_CONTROL_PLANE } from '../../infra/local/virtual-sandbox.ts';
import { matchesSelector } from '../../shared/api/selector.ts';
import { Names } from '../../shared/controllers/virtual/names.ts';
import { eventually } from '../support/eventually.ts';
import { MANUAL, useKubelet } from '../support/kubelet.ts';
import { aClaim, aPod, aVolume, base64, RUNNING } from '../support/objects.ts';
import { useWorld } from '../support/world.ts';

const world = useWorld({
  targets: {
    east: HOST_CONTROL_PLANE,
    'team-api': { ...VIRTUAL_CONTROL_PLANE, explicitOnly: true },
    'other-api': { controllerManager: ['serviceaccount-controller'] },
  },
});
useKubelet(world.targets.east, 'node-1');

const [hub, host, team, other] = [world.hub, world.targets.east, world.targets['team-api'], world.targets['other-api']];
const names = new Names('vc', 'team', false);
const SECRET_VALUE = 'correct-horse-battery';

/** "Pod/shop/web" as the host knows it. */
function onHost(path, cluster = 'vc') {
  const [kind, namespace, name] = path.split('/');
  return `${kind}/team/${new Names(cluster, 'team', false).name(name, namespace)}`;
}

async function hostObjects(selector) {
  const kinds = ['Pod', 'Service', 'ConfigMap', 'Secret', 'PersistentVolumeClaim', 'Endpoints', 'NetworkPolicy'];
  const lists = await Promise.all(kinds.map((kind) => host.list(kind, 'team', selector)));
  return lists
    .flat()
    .map(({ kind, metadata }) => `${kind}/${metadata.name}`)
    .sort();
}

const inNamespace = (namespace) => `vcluster.loft.sh/managed-by=vc,vcluster.loft.sh/namespace=${namespace}`;
const writesTo = (...targets) =>
  targets.flatMap((name) => world.targets[name].writes().map(({ method, path }) => `${method} ${path}`));
const forgetRequests = () => {
  for (const { proxy } of [world.hub, ...Object.values(world.targets)]) proxy.requests.length = 0;
};

beforeAll(async () => {
  await world.hub.kubectl(['apply', '-f', 'examples/virtual/virtual-cluster.yaml']);
  await world.ready('VirtualCluster', 'vc', 'NamespaceMissing');
  await host.namespaceForPods('team');
  await world.ready('VirtualCluster', 'vc');
});

describe('starting', () => {
  test('the example runs its workload', async () => {
    const { kubectl } = world.targets['team-api'];
    await kubectl(['apply', '-f', 'examples/virtual/workload.yaml']);
    await team.has('Deployment/default/hello', { status: { availableReplicas: 2 } });
    await kubectl(['delete', '-f', 'examples/virtual/workload.yaml']);
    await eventually(async () => expect(await hostObjects(inNamespace('default'))).toEqual([]));
    await team.lacks('Node/node-1');
  });

  test('settings that cannot work are refused with their cause', async () => {
    const spec = { virtual: 'other-api', host: 'east', namespace: 'team' };
    for (const [name, changes, reason, words] of [
      ['open', {}, 'TargetNotExplicitOnly', 'set its spec.explicitOnly'],
      ['typo', { sync: ['ingreses'] }, 'InvalidSync', '"ingreses" is not a syncer'],
      ['a-x-vc', {}, 'InvalidName', 'ambiguous'],
      ['lost', { host: 'nowhere' }, 'TargetMissing', 'Target nowhere'],
      ['same', { virtual: 'east' }, 'InvalidTargets', 'is the host'],
      ['twin', { virtual: 'team-api' }, 'VirtualTargetTaken', 'VirtualCluster vc already serves'],
    ]) {
      await world.apply('VirtualCluster', name, { ...spec, ...changes });
      const { status } = await world.ready('VirtualCluster', name, reason);
      expect(status.conditions[0].message).toContain(words);
      expect(status.acceptedGeneration).toBeUndefined();
      await world.remove('VirtualCluster', name);
    }
    const moved = { virtual: 'team-api', host: 'east', namespace: 'elsewhere' };
    await expect(world.apply('VirtualCluster', 'vc', moved)).rejects.toThrow('cannot be changed');
  });
});

describe('a Deployment with a ConfigMap, a Secret, a claim and a Service', () => {
  const hostPods = () => host.list('Pod', 'team', inNamespace('shop'));
  const rolledOut = (replicas, image) =>
    eventually(async () => {
      const { metadata, status } = await team.get('Deployment/shop/web');
      expect(status).toMatchObject({
        observedGeneration: metadata.generation,
        replicas,
        updatedReplicas: replicas,
        availableReplicas: replicas,
      });
      expect((await hostPods()).map(({ spec }) => spec.containers[0].image)).toEqual(Array(replicas).fill(image));
      const tokens = (await hostObjects(inNamespace('shop'))).filter((name) => name.includes('-sa-token-'));
      expect(tokens).toHaveLength(replicas);
    });

  test('becomes host pods with translated references, and turns Available', async () => {
    await team.namespaceForPods('shop');
    await host.create('PersistentVolume/disk-1', aVolume());
    await team.create('ConfigMap/shop/settings', { data: { MODE: 'fast' } });
    await team.create('Secret/shop/password', { data: { PASSWORD: base64(SECRET_VALUE) } });
    await team.create('Secret/shop/unused', { data: { PASSWORD: base64(SECRET_VALUE) } });
    await team.create('PersistentVolumeClaim/shop/data', aClaim());
    const service = await team.create('Service/shop/web', {
      spec: { selector: { app: 'web' }, ports: [{ port: 80 }] },
    });
    const volumes = [
      { name: 'password', secret: { secretName: 'password' } },
      { name: 'data', persistentVolumeClaim: { claimName: 'data' } },
    ];
    const template = aPod(
      { volumes },
      { labels: { app: 'web' } },
      { envFrom: [{ configMapRef: { name: 'settings' } }] },
    );
    await team.create('Deployment/shop/web', {
      spec: { replicas: 2, selector: { matchLabels: { app: 'web' } }, template },
    });
    await rolledOut(2, 'app:1');

    const [pod] = await hostPods();
    expect(pod.metadata.ownerReferences).toBeUndefined();
    expect(pod.metadata.annotations['vcluster.loft.sh/owner-set-kind']).toBe('ReplicaSet');
    expect(pod.spec.containers[0].envFrom).toEqual([{ configMapRef: { name: 'settings-x-shop-x-vc' } }]);
    expect(pod.spec.containers[0].env).toContainEqual({ name: 'WEB_SERVICE_HOST', value: service.spec.clusterIP });
    expect(pod.spec.volumes.slice(0, 2)).toMatchObject([
      { secret: { secretName: 'password-x-shop-x-vc' } },
      { persistentVolumeClaim: { claimName: 'data-x-shop-x-vc' } },
    ]);
    await host.has(onHost('ConfigMap/shop/settings'), { data: { MODE: 'fast' } });
    await host.has(onHost('Secret/shop/password'), { data: { PASSWORD: base64(SECRET_VALUE) } });
    await eventually(async () =>
      expect((await host.get(onHost('Endpoints/shop/web'))).subsets[0].addresses).toHaveLength(2),
    );
    await team.has('PersistentVolumeClaim/shop/data', { spec: { volumeName: 'disk-1' }, status: { phase: 'Bound' } });
    await team.has('PersistentVolume/disk-1', {
      spec: { flexVolume: { driver: 'fake' }, claimRef: { name: 'data' } },
      status: { phase: 'Bound' },
    });
    const node = await team.has('Node/node-1', { metadata: { labels: { 'kubernetes.io/hostname': 'fake-node-1' } } });
    expect(node.spec.taints).toBeUndefined();
    const { clusterIP } = service.spec;
    await host.has(onHost('Service/shop/web'), { spec: { clusterIP } });
    expect((await team.get('Service/shop/web')).metadata.uid).toBe(service.metadata.uid);
  });

  test("the host's Events come back under virtual names", async () => {
    const [{ metadata }] = await team.list('Pod', 'shop');
    const event = await team.event(`Pod/shop/${metadata.name}`, 'Scheduled');
    expect(event.message).toBe(`Successfully assigned shop/${metadata.name} to node-1`);
    expect(event.involvedObject.uid).toBe(metadata.uid);
  });

  test('edits go down, and drift on the host is repaired', async () => {
    await team.patch('ConfigMap/shop/settings', { data: { MODE: 'slow' }, metadata: { annotations: { a: '1' } } });
    await host.has(onHost('ConfigMap/shop/settings'), {
      data: { MODE: 'slow' },
      metadata: { annotations: { a: '1' } },
    });
    await host.patch(onHost('ConfigMap/shop/settings'), {
      data: { MODE: 'drifted' },
      metadata: { annotations: { theirs: 'kept' }, labels: { theirs: 'kept' } },
    });
    await team.patch('ConfigMap/shop/settings', { metadata: { annotations: { a: null } } });
    await eventually(async () => {
      const { data, metadata } = await host.get(onHost('ConfigMap/shop/settings'));
      expect([data.MODE, metadata.annotations.theirs, metadata.annotations.a]).toEqual(['slow', 'kept', undefined]);
      expect(metadata.labels.theirs).toBe('kept');
    });
    await host.remove(onHost('Secret/shop/password'));
    await host.has(onHost('Secret/shop/password'));
  });

  test('scaling and rolling leave nothing behind', async () => {
    await team.patch('Deployment/shop/web', { spec: { replicas: 4 } });
    await rolledOut(4, 'app:1');
    const containers = [{ name: 'app', image: 'app:2' }];
    await team.patch(
      'Deployment/shop/web',
      { spec: { replicas: 2, template: { spec: { containers } } } },
      undefined,
      'strategic',
    );
    await rolledOut(2, 'app:2');
  });

  test('once settled, nothing is written, and an unused Secret never reached the host', async () => {
    await world.settle();
    expect(world.targets.east.proxy.requests.filter(({ body }) => body.includes('unused-x-shop'))).toEqual([]);
    forgetRequests();
    await world.resync();
    expect(world.targets.east.proxy.requests.some(({ path }) => path.endsWith('/settings-x-shop-x-vc'))).toBe(true);
    expect(writesTo('east', 'team-api')).toEqual([]);
    expect(world.hub.writes().filter(({ path }) => path.includes('virtualclusters'))).toEqual([]);
  });

  test('an outage of the virtual API server deletes nothing on the host', async () => {
    const { proxy } = world.targets['team-api'];
    const before = await hostObjects(inNamespace('shop'));
    forgetRequests();
    for (const respond of [
      { status: 500, body: 'etcd is down' },
      { status: 404, body: '404 page not found' },
    ]) {
      proxy.requests.length = 0;
      const lift = proxy.intercept(({ path }) => (path.includes('/namespaces/shop/') ? { respond } : undefined));
      await host.patch(onHost('Service/shop/web'), { metadata: { annotations: { poked: String(respond.status) } } });
      await eventually(() =>
        expect(proxy.requests.filter(({ path }) => path.endsWith('/services/web')).length).toBeGreaterThan(1),
      );
      lift();
    }
    proxy.cut();
    await world.ready('VirtualCluster', 'vc', 'TargetNotReady');
    await host.remove(onHost('ConfigMap/shop/settings'));
    await world.settle();
    proxy.restore();
    await world.ready('VirtualCluster', 'vc');
    await eventually(async () => expect(await hostObjects(inNamespace('shop'))).toEqual(before));
    expect(writesTo('east').filter((write) => write.startsWith('DELETE'))).toEqual([]);
  });

  test('deleting it leaves nothing behind, even with the pipeline down meanwhile', async () => {
    await team.remove('Deployment/shop/web');
    await eventually(async () =>
      expect((await hostObjects(inNamespace('shop'))).filter((name) => /^(Pod|Secret|ConfigMap)\//.test(name))).toEqual(
        [],
      ),
    );
    await world.stop();
    await team.remove('Service/shop/web');
    await team.remove('PersistentVolumeClaim/shop/data');
    await team.lacks('PersistentVolumeClaim/shop/data');
    await world.start();
    await eventually(async () => expect(await hostObjects(inNamespace('shop'))).toEqual([]));
    await team.lacks('PersistentVolume/disk-1');
    await team.lacks('Node/node-1');
  });
});

describe('pods', () => {
  beforeAll(() => team.namespaceForPods('pods', { tier: 'gold' }));
  const creations = (name) =>
    world.targets.east
      .writes()
      .filter(
        ({ method, path, body }) =>
          method === 'POST' && path.endsWith('/pods') && body.includes(`"${name}-x-pods-x-vc"`),
      );

  test('carry exactly the translated labels, and follow those of their Namespace', async () => {
    await team.create('Pod/pods/labelled', aPod({}, { labels: { app: 'web' } }));
    const { metadata } = await host.has(onHost('Pod/pods/labelled'));
    expect(metadata.labels).toEqual({
      'vcluster.loft.sh/label-vc-x-a172cedcae': 'web',
      'vcluster.loft.sh/managed-by': 'vc',
      'vcluster.loft.sh/namespace': 'pods',
      'vcluster.loft.sh/ns-label-vc-x-cf1227b7b2': 'pods',
      [names.namespaceLabelKey('tier')]: 'gold',
    });
    await team.has('Pod/pods/labelled', { spec: { nodeName: 'node-1' }, ...RUNNING });
    await world.settle();
    await team.patch('Namespace/pods', { metadata: { labels: { tier: 'lead' } } });
    await host.has(onHost('Pod/pods/labelled'), {
      metadata: { labels: { [names.namespaceLabelKey('tier')]: 'lead' } },
    });
  });

  test('get a token of the virtual cluster from their own Secret, which is renewed when due', async () => {
    const path = onHost('Secret/pods/labelled-sa-token');
    const tokenIn = ({ data }) => Buffer.from(Object.values(data)[0], 'base64').toString();
    const token = tokenIn(await host.has(path));
    const review = {
      apiVersion: 'authentication.k8s.io/v1',
      kind: 'TokenReview',
      metadata: { name: 'review' },
      spec: { token },
    };
    expect((await world.targets['team-api'].api.create(review)).status.user).toMatchObject({
      username: 'system:serviceaccount:pods:default',
      extra: { 'authentication.kubernetes.io/pod-name': ['labelled'] },
    });
    const pod = await host.get(onHost('Pod/pods/labelled'));
    expect(pod.spec.automountServiceAccountToken).toBe(false);
    expect(JSON.stringify(pod)).not.toMatch(new RegExp(`serviceAccountToken":\\{|${token.slice(-40)}`));

    await host.patch(path, { metadata: { annotations: { 'kubeferry.dev/renew-at': '2000-01-01T00:00:00Z' } } });
    await eventually(async () => expect(tokenIn(await host.get(path))).not.toBe(token));
    expect(JSON.stringify(world.logs)).not.toContain(token.slice(-40));
  });

  test('send down images, resources, ephemeral containers, gates and custom conditions', async () => {
    const [virtual, copy] = ['Pod/pods/changing', onHost('Pod/pods/changing')];
    const resources = (cpu) => ({ requests: { cpu } });
    const gated = {
      schedulingGates: [{ name: 'example.com/hold' }],
      readinessGates: [{ conditionType: 'example.com/warm' }],
    };
    await team.create(virtual, aPod(gated, {}, { resources: resources('100m') }));
    await host.has(copy, { spec: { schedulingGates: gated.schedulingGates } });
    await team.patch(virtual, { spec: { schedulingGates: null } });
    await team.has(virtual, RUNNING);

    const change = (body, subresource) => team.patch(virtual, body, subresource, 'strategic');
    await change({ spec: { containers: [{ name: 'app', image: 'app:2' }], activeDeadlineSeconds: 900 } });
    await change({ spec: { containers: [{ name: 'app', resources: resources('200m') }] } }, 'resize');
    const env = [{ name: 'A', valueFrom: { secretKeyRef: { name: 'debug', key: 'a' } } }];
    const debuggers = ['one', 'two'].map((name) => ({ name, image: 'debug:1', targetContainerName: 'app', env }));
    await change({ spec: { ephemeralContainers: debuggers } }, 'ephemeralcontainers');
    await change({ status: { conditions: [{ type: 'example.com/warm', status: 'True' }] } }, 'status');
    const translated = {
      targetContainerName: 'app',
      env: [{ valueFrom: { secretKeyRef: { name: 'debug-x-pods-x-vc' } } }],
    };
    await host.has(copy, {
      spec: {
        activeDeadlineSeconds: 900,
        containers: [{ image: 'app:2', resources: resources('200m') }],
        ephemeralContainers: [translated, translated],
      },
      status: { conditions: expect.arrayContaining([expect.objectContaining({ type: 'example.com/warm' })]) },
    });
  });

  test('stop gracefully: the virtual pod stays until the host pod has gone', async () => {
    const [virtual, copy] = ['Pod/pods/slow', onHost('Pod/pods/slow')];
    await team.create(virtual, aPod({}, { annotations: MANUAL }));
    await team.has(virtual, { spec: { nodeName: 'node-1' } });
    await team.remove(virtual, 77);
    await host.has(copy, { metadata: { deletionGracePeriodSeconds: 77 } });
    await host.patch(copy, { status: { message: 'stopping' } }, 'status');
    await team.has(virtual, { status: { message: 'stopping' } });
    await host.has(onHost('Secret/pods/slow-sa-token'));
    await host.remove(copy, 0);
    await team.lacks(virtual);
    await host.lacks(onHost('Secret/pods/slow-sa-token'));
  });

  test('that have started are never run again', async () => {
    for (const [name, grace] of [
      ['evicted', 30],
      ['vanished', 0],
    ]) {
      await team.create(`Pod/pods/${name}`, aPod());
      await team.has(`Pod/pods/${name}`, RUNNING);
      await host.remove(onHost(`Pod/pods/${name}`), grace);
      await team.lacks(`Pod/pods/${name}`);
      expect(creations(name)).toHaveLength(1);
    }
  });

  test('that started and went while the pipeline was down are not run again either', async () => {
    const [virtual, copy] = ['Pod/pods/brief', onHost('Pod/pods/brief')];
    await team.create(virtual, aPod({}, { annotations: MANUAL }));
    await team.has(virtual, { spec: { nodeName: 'node-1' } });
    await world.stop();
    await host.patch(copy, { status: { phase: 'Running', startTime: new Date().toISOString() } }, 'status');
    await host.remove(copy, 0);
    await world.start();
    await team.lacks(virtual);
    expect(creations('brief')).toHaveLength(1);
  });

  test('that never started come back', async () => {
    await team.create('Pod/pods/waiting', aPod({ nodeSelector: { disk: 'none' } }));
    const first = await host.has(onHost('Pod/pods/waiting'));
    await team.has('Pod/pods/waiting', { status: { conditions: [{ reason: 'Unschedulable' }] } });
    await host.remove(onHost('Pod/pods/waiting'));
    await eventually(async () =>
      expect((await host.has(onHost('Pod/pods/waiting'))).metadata.uid).not.toBe(first.metadata.uid),
    );
  });

  test("use the host's copy of kube-dns, and are accepted with every placement rule", async () => {
    const dns = await team.create('Service/kube-system/kube-dns', {
      spec: { selector: { app: 'dns' }, ports: [{ port: 53 }] },
    });
    const term = { topologyKey: 'zone', labelSelector: { matchLabels: { app: 'web' } }, matchLabelKeys: ['version'] };
    const spec = {
      subdomain: 'peers',
      affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } },
      topologySpreadConstraints: [{ ...term, maxSkew: 1, whenUnsatisfiable: 'ScheduleAnyway' }],
    };
    await team.create('Pod/pods/named', aPod(spec, { labels: { app: 'web', version: 'one' } }));
    await host.has(onHost('Pod/pods/named'), {
      spec: { dnsPolicy: 'None', dnsConfig: { nameservers: [dns.spec.clusterIP] } },
    });
    const { status } = await team.has('Pod/pods/named', RUNNING);
    expect(status.initContainerStatuses).toBeUndefined();
  });

  test('are added without any list that grows with their number', async () => {
    await world.settle();
    forgetRequests();
    const paths = Array.from({ length: 8 }, (_, index) => `Pod/pods/more-${index}`);
    await Promise.all(paths.map((path) => team.create(path, aPod())));
    for (const path of paths) await team.has(path, RUNNING);
    await world.settle();
    const lists = ['east', 'team-api']
      .flatMap((name) => world.targets[name].proxy.requests)
      .filter(({ method, path, watch }) => method === 'GET' && !watch && /\/(pods|secrets|events)$/.test(path))
      .filter(({ path }) => path !== '/api/v1/namespaces/pods');
    expect(lists.filter(({ query }) => query.limit !== '5').map(({ path }) => path)).toEqual([]);
    expect(creations('more-7')).toHaveLength(1);
  });
});

describe('services', () => {
  beforeAll(() => team.namespaceForPods('net'));
  const ports = [{ port: 80 }];

  test('ports go down; node ports, external addresses and status come back', async () => {
    const [virtual, copy] = ['Service/net/front', onHost('Service/net/front')];
    await team.create(virtual, { spec: { type: 'LoadBalancer', selector: { app: 'front' }, ports } });
    const [{ nodePort }] = (await host.has(copy)).spec.ports;
    const status = { loadBalancer: { ingress: [{ ip: '192.0.2.7' }] } };
    await host.patch(copy, { status }, 'status');
    await host.patch(copy, { spec: { externalIPs: ['192.0.2.8'] } });
    await team.has(virtual, { spec: { ports: [{ nodePort }], externalIPs: ['192.0.2.8'] }, status });
    await world.settle();

    await team.patch(virtual, { spec: { type: 'ClusterIP', externalIPs: null, ports: [{ port: 81 }] } });
    await eventually(async () => {
      const { spec } = await host.get(copy);
      expect([spec.type, spec.externalIPs, spec.ports[0].port]).toEqual(['ClusterIP', undefined, 81]);
    });
    await team.patch(virtual, { spec: { type: 'ExternalName', externalName: 'example.com' } });
    await host.has(copy, { spec: { type: 'ExternalName' } });
    const { spec } = await team.patch(virtual, { spec: { type: 'ClusterIP', externalName: null } });
    await host.has(copy, { spec: { clusterIP: spec.clusterIP } });
  });

  test.each(['nothing', 'DELETE', 'POST'])(
    'whose address is taken on the host get a new one, though the reply to %s is lost',
    async (method) => {
      const name = `moved-${method.toLowerCase()}`;
      const { spec } = await host.create(`Service/default/${name}`, { spec: { ports } });
      const { proxy } = world.targets['team-api'];
      const lift = proxy.intercept((request) => {
        if (request.method !== method || !request.path.includes('/net/services') || request.query.dryRun)
          return undefined;
        lift();
        return 'lose-reply';
      });
      const subsets = [{ addresses: [{ ip: '192.0.2.30' }], ports }];
      await team.create(`Endpoints/net/${name}`, { subsets });
      const metadata = { labels: { keep: 'me' }, finalizers: ['example.com/hold'] };
      await team.create(`Service/net/${name}`, { metadata, spec: { clusterIP: spec.clusterIP, ports } });
      const copy = await host.has(onHost(`Service/net/${name}`));

      const moved = await team.has(`Service/net/${name}`, { metadata, spec: { clusterIP: copy.spec.clusterIP } });
      const annotations = { 'vcluster.loft.sh/object-uid': moved.metadata.uid };
      const after = await host.has(onHost(`Service/net/${name}`), {
        metadata: { uid: copy.metadata.uid, annotations },
      });
      expect(after.metadata.annotations['kubeferry.dev/recreating']).toBeUndefined();
      await team.has(`Endpoints/net/${name}`, { subsets });
      await host.has(onHost(`Endpoints/net/${name}`), { subsets });
      lift();
    },
  );

  test("Endpoints go down only while their Service has no selector, in place of the host's", async () => {
    const copy = onHost('Endpoints/net/manual');
    await team.create('Service/net/manual', { spec: { selector: { app: 'none' }, ports } });
    await Promise.all([host.has(copy), team.has('Endpoints/net/manual')]);
    await team.patch('Service/net/manual', { spec: { selector: null } });
    const addresses = [
      { ip: '192.0.2.20', targetRef: { kind: 'Pod', namespace: 'net', name: 'db', uid: 'virtual-uid' } },
      { ip: '192.0.2.21', targetRef: { kind: 'Node', name: 'node-1' } },
    ];
    await team.patch('Endpoints/net/manual', { subsets: [{ addresses, ports }] });
    await eventually(async () =>
      expect((await host.get(copy)).subsets[0].addresses).toEqual([
        { ip: '192.0.2.20', targetRef: { kind: 'Pod', namespace: 'team', name: 'db-x-net-x-vc' } },
        { ip: '192.0.2.21' },
      ]),
    );
    await team.remove('Service/net/manual');
    await host.lacks(copy);
  });
});

describe('what a tenant may not do', () => {
  beforeAll(() => team.namespaceForPods('guard'));

  test.each([
    ['Pod/guard/root', aPod({}, {}, { securityContext: { privileged: true } }), 'privileged mode .* HostAccess'],
    ['Pod/guard/disk', aPod({ volumes: [{ name: 'etc', hostPath: { path: '/etc' } }] }), 'hostPath volume etc'],
    [
      'PersistentVolumeClaim/guard/picky',
      aClaim({ selector: { matchLabels: { a: 'b' } } }),
      'selector .* HostReferences',
    ],
    [
      'PersistentVolumeClaim/guard/classy',
      aClaim({ storageClassName: 'vcluster-manual-x-team-x-second' }),
      'belongs to a virtual cluster',
    ],
    ['Service/guard/grab', { spec: { externalIPs: ['192.0.2.53'], ports: [{ port: 53 }] } }, 'ExternalIPs'],
    [
      'PersistentVolumeClaim/guard/clone',
      aClaim({}, { annotations: { 'vcluster.loft.sh/skip-translate': 'true' } }),
      'HostReferences',
    ],
  ])('%s is refused, with an Event and no dead letter', async (path, body, words) => {
    const dead = await world.queueDepth('dead');
    await team.create(path, body);
    await team.event(path, 'SyncError', words);
    await world.settle();
    expect(await host.get(onHost(path))).toBeUndefined();
    expect(await world.queueDepth('dead')).toBe(dead);
  });

  test("its own marks and owners do not reach the host, and a claim cannot pick a stranger's volume", async () => {
    const owner = await team.create('ConfigMap/guard/owner');
    const metadata = {
      labels: { 'vcluster.loft.sh/managed-by': 'other', 'vcluster.loft.sh/namespace': 'shop' },
      annotations: {
        'vcluster.loft.sh/object-name': 'other',
        'vcluster.loft.sh/skip-backsync': 'true',
        'kubeferry.dev/virtual-owner': 'x',
      },
      ownerReferences: [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'owner', uid: owner.metadata.uid }],
    };
    await team.create('PersistentVolumeClaim/guard/marked', aClaim({ volumeName: 'disk-1' }, metadata));
    const copy = await host.has(onHost('PersistentVolumeClaim/guard/marked'), {
      metadata: {
        labels: { 'vcluster.loft.sh/managed-by': 'vc', 'vcluster.loft.sh/namespace': 'guard' },
        annotations: {
          'vcluster.loft.sh/object-name': 'marked',
          'kubeferry.dev/virtual-owner': expect.stringMatching(/^v1\/.+\/vc$/),
        },
      },
    });
    expect([copy.spec.volumeName, copy.metadata.ownerReferences]).toEqual([undefined, undefined]);
    await team.remove('PersistentVolumeClaim/guard/marked');
    await host.lacks(onHost('PersistentVolumeClaim/guard/marked'));
  });

  test('a host object that is not ours is neither changed, deleted nor mounted', async () => {
    const stranger = await host.create(onHost('Secret/guard/theirs'), { data: { a: base64('theirs') } });
    await team.create('Secret/guard/theirs', { data: { a: base64(SECRET_VALUE) } });
    await team.create('Pod/guard/reader', aPod({ volumes: [{ name: 'a', secret: { secretName: 'theirs' } }] }));
    await team.event('Secret/guard/theirs', 'NameTaken');
    await team.event('Pod/guard/reader', 'NameTaken');
    expect(await host.get(onHost('Pod/guard/reader'))).toBeUndefined();
    await team.remove('Pod/guard/reader');
    await team.remove('Secret/guard/theirs');
    await world.settle();
    expect(await host.get(onHost('Secret/guard/theirs'))).toEqual(stranger);
  });

  test('two objects whose host names collide are reported, and the second takes over when the first goes', async () => {
    await Promise.all([team.namespaceForPods('c'), team.namespaceForPods('b-x-c')]);
    const forced = (owner) => ({
      metadata: { annotations: { 'vcluster.loft.sh/force-sync': 'true' } },
      data: { owner },
    });
    await team.create('ConfigMap/c/a-x-b', forced('first'));
    await host.has('ConfigMap/team/a-x-b-x-c-x-vc');
    await team.create('ConfigMap/b-x-c/a', forced('second'));
    await team.event('ConfigMap/b-x-c/a', 'NameCollision', 'and so is ConfigMap c/a-x-b');
    await hub.event('VirtualCluster/vc', 'NameCollision');
    await host.has('ConfigMap/team/a-x-b-x-c-x-vc', { data: { owner: 'first' } });
    await team.remove('ConfigMap/c/a-x-b');
    await host.has('ConfigMap/team/a-x-b-x-c-x-vc', { data: { owner: 'second' } });
  });
});

describe('two virtual clusters in one host namespace', () => {
  const pods = [
    ['front', 'web', { app: 'web' }],
    ['front', 'cron', { app: 'cron' }],
    ['back', 'web', { app: 'web' }],
    ['back', 'db', { app: 'db' }],
  ];

  test('keep objects of the same name apart', async () => {
    await world.apply('VirtualCluster', 'second', { virtual: 'other-api', host: 'east', namespace: 'team' });
    await world.ready('VirtualCluster', 'second', 'TargetNotExplicitOnly');
    await world.register('other-api', { explicitOnly: true });
    await world.ready('VirtualCluster', 'second');
    for (const [owner, cluster] of Object.entries({ vc: team, second: other })) {
      await Promise.all([cluster.namespaceForPods('front', { side: 'front' }), cluster.namespaceForPods('back')]);
      await cluster.create('ConfigMap/front/settings', { data: { owner } });
      for (const [namespace, name, labels] of pods) {
        await cluster.create(
          `Pod/${namespace}/${name}`,
          aPod({}, { labels }, { envFrom: [{ configMapRef: { name: 'settings' } }] }),
        );
      }
    }
    for (const [owner, cluster] of Object.entries({ vc: team, second: other })) {
      await host.has(onHost('ConfigMap/front/settings', owner), { data: { owner } });
      for (const [namespace, name] of pods) await cluster.has(`Pod/${namespace}/${name}`, RUNNING);
    }
  });

  test('a NetworkPolicy selects the same pods on the host as in its own cluster', async () => {
    const [web, front] = [{ matchLabels: { app: 'web' } }, { matchLabels: { side: 'front' } }];
    const notWeb = { matchExpressions: [{ key: 'app', operator: 'NotIn', values: ['web'] }] };
    const ipBlock = { cidr: '192.0.2.0/24' };
    const from = [
      { podSelector: web },
      { namespaceSelector: front },
      { namespaceSelector: front, podSelector: notWeb },
      { namespaceSelector: {}, podSelector: { matchLabels: { app: 'db' } } },
      { ipBlock },
    ];
    await team.create('NetworkPolicy/back/rules', {
      spec: { podSelector: {}, ingress: [{ from, ports: [{ port: 5432 }] }, {}] },
    });
    const { spec } = await host.has(onHost('NetworkPolicy/back/rules'));
    const hostPods = await host.list('Pod', 'team');
    const selected = ({ podSelector }) =>
      hostPods
        .filter(({ metadata }) => matchesSelector(podSelector, metadata.labels))
        .map(({ metadata }) => metadata.name);
    expect([spec, ...spec.ingress[0].from.slice(0, 4)].map(selected)).toEqual([
      ['db-x-back-x-vc', 'web-x-back-x-vc'],
      ['web-x-back-x-vc'],
      ['cron-x-front-x-vc', 'web-x-front-x-vc'],
      ['cron-x-front-x-vc'],
      ['db-x-back-x-vc'],
    ]);
    expect(spec.ingress[0].from.map(Object.keys)).toEqual([...Array(4).fill(['podSelector']), ['ipBlock']]);
    expect(spec.ingress).toMatchObject([{ ports: [{ port: 5432 }] }, {}]);
    await team.patch('NetworkPolicy/back/rules', { spec: { ingress: null } });
    await eventually(async () =>
      expect((await host.get(onHost('NetworkPolicy/back/rules'))).spec.ingress).toBeUndefined(),
    );
    await team.remove('NetworkPolicy/back/rules');
    await host.lacks(onHost('NetworkPolicy/back/rules'));
  });

  test('a virtual cluster that comes back as another cluster deletes nothing until that is accepted', async () => {
    const real = (await world.get('VirtualCluster', 'second')).status.virtualClusterId;
    const ref = { apiVersion: 'kubeferry.dev/v1alpha1', kind: 'VirtualCluster', name: 'second' };
    await world.hub.api.patch(ref, { status: { virtualClusterId: 'an-earlier-cluster' } }, { subresource: 'status' });
    await other.remove('ConfigMap/front/settings');
    await world.resync();
    await world.ready('VirtualCluster', 'second', 'VirtualClusterReplaced');
    expect(await host.get(onHost('ConfigMap/front/settings', 'second'))).toBeDefined();
    await world.hub.api.patch(ref, { spec: { acceptClusterId: real } });
    await host.lacks(onHost('ConfigMap/front/settings', 'second'));
  });

  test('deleting one removes what it made on the host, and nothing else', async () => {
    const others = await hostObjects('vcluster.loft.sh/managed-by!=vc');
    const lookalike = 'ConfigMap/team/lookalike';
    await host.create(lookalike, { metadata: { labels: { 'vcluster.loft.sh/managed-by': 'vc' } } });
    await world.remove('VirtualCluster', 'vc');
    await eventually(async () =>
      expect(await hostObjects('vcluster.loft.sh/managed-by=vc')).toEqual(['ConfigMap/lookalike']),
    );
    expect(await hostObjects('vcluster.loft.sh/managed-by!=vc')).toEqual(others);
  });

  test("no Secret's value was ever logged or put in an Event", async () => {
    const told = JSON.stringify([world.logs, await team.list('Event'), await hub.list('Event')]);
    expect(told).not.toMatch(new RegExp(`${SECRET_VALUE}|${base64(SECRET_VALUE).slice(0, 20)}`));
  });
});
