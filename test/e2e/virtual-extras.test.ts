import * as fc from 'fast-check';
import { beforeAll, describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { violationsOf } from '../../shared/controllers/virtual/extras/pod-security/standards.ts';
import { Names } from '../../shared/controllers/virtual/names.ts';
import { packageChart, serveChart } from '../support/charts.ts';
import { eventually } from '../support/eventually.ts';
import { aPod, base64 } from '../support/objects.ts';
import { podsForAdmission } from '../support/pod-arbitraries.ts';
import { useWorld } from '../support/world.ts';

const world = useWorld({ targets: { host: {}, tenant: { explicitOnly: true } } });
const host = world.targets.host;
const virtual = world.targets.tenant;
const hub = world.hub;

const CONTROLLED_BY = 'vcluster.loft.sh/controlled-by';
const BASE = { virtual: 'tenant', host: 'host', namespace: 'team' };

async function configure(spec, reason?: string, name = 'vc') {
  await world.apply('VirtualCluster', name, { ...BASE, ...spec });
  return (await world.ready('VirtualCluster', name, reason)).status.conditions[0].message;
}

async function expectQuiet() {
  const writes = () => [world.hub, ...Object.values(world.targets)].flatMap((member) => member.writes());
  const ofControllers = () => writes().filter(({ path }) => !/leases|kubeferry-system/.test(path));
  await world.settle();
  const before = new Set(ofControllers());
  await world.resync();
  expect(ofControllers().flatMap((write) => (before.has(write) ? [] : `${write.method} ${write.path}`))).toEqual([]);
}

/** The next such write lands, and its handler hears only that the connection broke. */
function loseReply(member: string, method: string, path: RegExp) {
  const lost = Promise.withResolvers<void>();
  const stop = world.targets[member].proxy.intercept((request) => {
    if (request.method !== method || !path.test(request.path)) return undefined;
    stop();
    lost.resolve();
    return 'lose-reply';
  });
  return lost.promise;
}

function aDefinition(kind: string, scope = 'Namespaced') {
  const plural = `${kind.toLowerCase()}s`;
  const spec = {
    type: 'object',
    'x-kubernetes-preserve-unknown-fields': true,
    properties: { fixed: { type: 'string', 'x-kubernetes-validations': [{ rule: 'self == oldSelf' }] } },
  };
  const status = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
  const version = (name: string) => ({
    name,
    served: true,
    storage: name === 'v2',
    subresources: { status: {} },
    schema: { openAPIV3Schema: { type: 'object', properties: { spec, status } } },
  });
  return [
    `CustomResourceDefinition/${plural}.example.com`,
    { spec: { group: 'example.com', scope, names: { kind, plural }, versions: [version('v1'), version('v2')] } },
  ] as const;
}

const custom = (kind: string, rest = {}) => ({ apiVersion: 'example.com/v1', kind, ...rest });
const aService = (spec = {}) => ({ spec: { ports: [{ name: 'web', port: 80, targetPort: 8080 }], ...spec } });
const ready = (ip: string) => ({ subsets: [{ addresses: [{ ip }], ports: [{ name: 'web', port: 8080 }] }] });

beforeAll(async () => {
  await host.create('Namespace/team');
  await host.create('Namespace/shared');
  await host.create('ServiceAccount/team/default');
  await virtual.create('ServiceAccount/default/default');
  await host.create(...aDefinition('Widget'));
  await host.create(...aDefinition('Report'));
  await host.create(...aDefinition('Region', 'Cluster'));
});

describe('the control plane', () => {
  beforeAll(async () => {
    await host.create('Service/team/vc', { spec: { ports: [{ name: 'https', port: 443 }] } });
    await configure({ controlService: 'vc', sync: ['-fake-nodes'], podSecurityStandard: 'baseline' });
  });

  test('default/kubernetes follows the control Service, and comes back when it is deleted', async () => {
    const https = { name: 'https', port: 8443, protocol: 'TCP' };
    const addresses = [{ ip: '192.0.2.1', nodeName: 'n1', hostname: 'a', targetRef: { kind: 'Pod', name: 'vc-0' } }];
    const notReadyAddresses = [{ ip: '192.0.2.2' }, { ip: '2001:db8::2' }];
    const ports = [https, { name: 'kubelet', port: 10250 }];
    await host.create('Endpoints/team/vc', { subsets: [{ addresses, notReadyAddresses, ports }] });
    const labels = { 'endpointslice.kubernetes.io/skip-mirror': 'true' };
    const { subsets } = await virtual.has('Endpoints/default/kubernetes', { metadata: { labels } });
    expect(subsets).toEqual([{ addresses: [{ ip: '192.0.2.1' }], notReadyAddresses, ports: [https] }]);
    const slice = {
      metadata: { labels: { 'kubernetes.io/service-name': 'kubernetes' } },
      addressType: 'IPv4',
      ports: [https],
      endpoints: [
        { addresses: ['192.0.2.1'], conditions: { ready: true } },
        { addresses: ['192.0.2.2'], conditions: { ready: false } },
      ],
    };
    await virtual.has('EndpointSlice/default/kubernetes', slice);
    await virtual.remove('EndpointSlice/default/kubernetes');
    await virtual.has('EndpointSlice/default/kubernetes', slice);

    await host.patch('Endpoints/team/vc', { subsets: [{ addresses: [{ ip: '2001:db8::1' }], ports }] });
    const ipv6 = { addressType: 'IPv6', endpoints: [{ addresses: ['2001:db8::1'] }] };
    await virtual.has('EndpointSlice/default/kubernetes', ipv6);
    await host.remove('Endpoints/team/vc');
    await world.settle();
    expect(await virtual.get('EndpointSlice/default/kubernetes')).toMatchObject(ipv6);
  });

  test('NodeHosts lists the nodes that have an address, in a ConfigMap that is never created', async () => {
    const node = (name: string, ...pairs: string[][]) =>
      virtual.create(`Node/${name}`, { status: { addresses: pairs.map(([type, address]) => ({ type, address })) } });
    await node('b', ['InternalIP', '192.0.2.9'], ['InternalIP', '192.0.2.20']);
    await node('a', ['InternalIP', '192.0.2.30'], ['Hostname', 'a.example']);
    await node('bare');
    await world.settle();
    const path = 'ConfigMap/kube-system/coredns';
    expect(await virtual.get(path)).toBeUndefined();
    await virtual.create(path, { data: { Corefile: '.:53 {}' } });
    await virtual.has(path, { data: { Corefile: '.:53 {}', NodeHosts: '192.0.2.20 b\n192.0.2.30 a.example' } });
    await virtual.remove('Node/b');
    await virtual.has(path, { data: { NodeHosts: '192.0.2.30 a.example' } });
    await virtual.patch(path, { data: { NodeHosts: 'edited' } });
    await virtual.has(path, { data: { NodeHosts: '192.0.2.30 a.example' } });
  });

  test('pod security labels every namespace, and repairs each of the four labels', async () => {
    const labels = { 'pod-security.kubernetes.io/enforce': 'baseline', 'pod-security.kubernetes.io/warn': 'baseline' };
    const version = 'pod-security.kubernetes.io/enforce-version';
    await virtual.create('Namespace/apps', { metadata: { labels: { team: 'a' } } });
    await virtual.has('Namespace/kube-system', { metadata: { labels } });
    await virtual.has('Namespace/apps', { metadata: { labels: { ...labels, team: 'a' } } });
    await virtual.patch('Namespace/apps', { metadata: { labels: { [version]: 'v1.0' } } });
    await virtual.has('Namespace/apps', { metadata: { labels: { [version]: 'latest' } } });
    await expectQuiet();
  });

  test('a pod that was made while the label was off stays off the host', async () => {
    await world.stop();
    await virtual.patch('Namespace/default', { metadata: { labels: { 'pod-security.kubernetes.io/enforce': null } } });
    await virtual.create('Pod/default/raw', aPod({}, {}, { securityContext: { capabilities: { add: ['NET_RAW'] } } }));
    await virtual.create('Pod/default/plain', aPod());
    await world.start();
    await virtual.event('Pod/default/raw', 'SyncError', /level baseline: add only default capabilities/);
    await host.has('Pod/team/plain-x-default-x-vc');
    expect(await host.get('Pod/team/raw-x-default-x-vc')).toBeUndefined();
    await virtual.remove('Pod/default/raw', 0);
    await virtual.remove('Pod/default/plain', 0);
    await host.lacks('Pod/team/plain-x-default-x-vc');
  });

  test.each(['baseline', 'restricted'])("the %s checks agree with the API server's own", async (level) => {
    await host.create(`Namespace/${level}`, { metadata: { labels: { 'pod-security.kubernetes.io/enforce': level } } });
    await host.create(`ServiceAccount/${level}/default`);
    const verdicts = { admitted: 0, refused: 0, invalid: 0 };
    for (const { annotations, spec } of await fc.sample(podsForAdmission, { seed: 6, numRuns: 300 })) {
      const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'p', namespace: level, annotations }, spec };
      const verdict = await world.targets.host.api.create(pod, { dryRun: true }).then(
        () => 'admitted',
        ({ failure }) => (failure === 'AdmissionDenied' ? 'refused' : 'invalid'),
      );
      verdicts[verdict]++;
      if (verdict === 'invalid') continue;
      expect(violationsOf(pod, level).length > 0 ? 'refused' : 'admitted', JSON.stringify(pod)).toBe(verdict);
    }
    expect(Math.min(verdicts.admitted, verdicts.refused), JSON.stringify(verdicts)).toBeGreaterThan(50);
  });
});

describe('init manifests and charts', () => {
  const INIT = 'ConfigMap/team/vc-init-manifests';
  const configMap = (name: string, data = {}, namespace?: string) =>
    stringify({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, namespace }, data });
  const status = async () => JSON.parse((await host.get(INIT)).metadata.annotations['vcluster.loft.sh/status']);
  const hasStatus = (shape) => eventually(async () => expect(await status()).toMatchObject(shape));
  const setCharts = (...charts) => host.patch(INIT, { data: { charts: stringify(charts) } });
  const revisions = async (namespace: string) =>
    (await virtual.list('Secret', namespace, 'owner=helm')).map(({ metadata }) => metadata.labels.status);
  let archive: Buffer;

  beforeAll(async () => {
    const template = configMap('{{ .Release.Name }}', { '{{ .Values.key | default `word` }}': '{{ .Values.word }}' });
    archive = packageChart('greeter', { 'templates/map.yaml': template });
    await configure({});
  });

  test('manifests are applied once, and pruned by what they created', async () => {
    await virtual.create('ConfigMap/default/theirs', { data: { own: '1' } });
    const [, definition] = aDefinition('Gadget');
    const crd = { apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition', ...definition };
    const lasting = (apiVersion: string) => [
      stringify({ apiVersion, kind: 'Gadget', metadata: { name: 'g', namespace: 'boot' } }),
      stringify({ ...crd, metadata: { name: 'gadgets.example.com' } }),
      stringify({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'boot' } }),
    ];
    const first = [
      configMap('a', { v: 'hunter2-value' }),
      configMap('theirs', { v: '1' }),
      ...lasting('example.com/v1'),
    ];
    const lost = loseReply('tenant', 'PATCH', /configmaps\/a$/);
    await host.create(INIT, { data: { manifests: first.join('---\n') } });
    await lost;
    const gadget = await virtual.has('Gadget.example.com/boot/g');
    await hasStatus({ phase: 'Success', manifests: { phase: 'Success' } });
    expect(JSON.stringify(await status())).not.toContain('hunter2');
    expect((await virtual.get('ConfigMap/default/theirs')).data).toEqual({ own: '1', v: '1' });
    await world.ready('VirtualCluster', 'vc');
    await virtual.patch('ConfigMap/default/a', { data: { v: 'edited' } });
    await expectQuiet();

    await host.patch(INIT, { data: { manifests: '{broken' } });
    expect((await world.ready('VirtualCluster', 'vc', 'InstallFailed')).status.conditions[0].message).toMatch(
      /vc-init-manifests on host: data.manifests, line 1/,
    );
    expect(await virtual.get('ConfigMap/default/a')).toBeDefined();

    await host.patch(INIT, { data: { manifests: lasting('example.com/v2').join('---\n') } });
    await virtual.lacks('ConfigMap/default/a');
    await world.ready('VirtualCluster', 'vc');
    expect((await virtual.get('Gadget.example.com/boot/g')).metadata.uid).toBe(gadget.metadata.uid);
    expect(await virtual.get('ConfigMap/default/theirs')).toBeDefined();
  });

  test('a release is installed, upgraded, rolled back after a failure, and uninstalled', async () => {
    const chart = (values: string) => ({
      name: 'hello',
      releaseNamespace: 'charts',
      bundle: archive.toString('base64'),
      values,
    });
    await setCharts(chart('word: one'));
    await virtual.has('ConfigMap/charts/hello', { data: { word: 'one' } });
    await hasStatus({ phase: 'Success', charts: [{ name: 'hello', namespace: 'charts', phase: 'Success' }] });
    await setCharts(chart('word: two'));
    await virtual.has('ConfigMap/charts/hello', { data: { word: 'two' } });
    await world.settle();
    expect(await revisions('charts')).toEqual(['superseded', 'deployed']);

    await setCharts(chart('{word: three, key: "hunter2 is no key"}'));
    await world.ready('VirtualCluster', 'vc', 'UpgradeFailed');
    await expectQuiet();
    expect(await revisions('charts')).toEqual(['superseded', 'superseded', 'failed', 'deployed']);
    expect((await virtual.get('ConfigMap/charts/hello')).data).toEqual({ word: 'two' });
    expect(JSON.stringify([await status(), world.logs])).not.toContain('hunter2');

    await setCharts();
    await virtual.lacks('ConfigMap/charts/hello');
    await hasStatus({ phase: 'Success', charts: [] });
    expect(await revisions('charts')).toEqual([]);
  });

  test('a chart is pulled with its password, and an install that was cut off is done again', async () => {
    await using server = await serveChart('greeter', archive, { login: 'me:right' });
    const chart = { name: 'greeter', repo: server.repository, version: '1.0.0', username: 'me', values: 'word: far' };
    await setCharts({ ...chart, password: 'wrong' });
    await world.ready('VirtualCluster', 'vc', 'ChartPullFailed');
    // Helm's first write leaves a revision that is pending for ever.
    const lost = loseReply('tenant', 'POST', /default\/secrets$/);
    await setCharts({ ...chart, password: 'right' });
    await lost;
    await virtual.has('ConfigMap/default/greeter', { data: { word: 'far' } });
    await world.ready('VirtualCluster', 'vc');
    await expectQuiet();
    expect(await revisions('default')).toEqual(['deployed']);
  });

  test("the tenant's own release is left alone, and deleting the ConfigMap uninstalls nothing", async () => {
    const labels = { owner: 'helm', name: 'theirs', version: '1', status: 'deployed' };
    await virtual.create('Secret/apps/sh.helm.release.v1.theirs.v1', { metadata: { labels } });
    await setCharts({ name: 'theirs', releaseNamespace: 'apps', bundle: archive.toString('base64') });
    await hasStatus({ phase: 'Failed', message: expect.stringMatching(/apps\/theirs was installed by somebody else/) });
    await world.ready('VirtualCluster', 'vc', 'InstallFailed');
    await host.remove(INIT);
    await world.ready('VirtualCluster', 'vc');
    expect(await revisions('apps')).toEqual(['deployed']);
    expect(await virtual.get('ConfigMap/default/greeter')).toBeDefined();
    expect(await virtual.get('Gadget.example.com/boot/g')).toBeDefined();
  });
});

describe('settings that cannot work', () => {
  const exporting = (entry) => ({ generic: { export: [entry] } });

  test('kubectl refuses a mapping of the wrong form', async () => {
    await expect(configure({ mapVirtualServices: ['a/b=c/d'] })).rejects.toThrow(/host namespace cannot be chosen/);
  });

  test.each([
    [{ mapHostServices: ['a=x/y', 'b=x/y'] }, 'InvalidSpec', /virtual Service x\/y is the target of two mappings/],
    [{ generic: { import: [custom('Report')] } }, 'InvalidSpec', /needs spec.multiNamespace/],
    [exporting({ apiVersion: 'v1', kind: 'Pod' }), 'InvalidSpec', /Pod has a syncer of its own/],
    [exporting({ apiVersion: 'apps/v1', kind: 'Deployment' }), 'NotAllowed', /HostAccess/],
    [exporting(custom('Region')), 'InvalidSpec', /cluster-scoped/],
    [exporting(custom('Missing')), 'KindNotServed', /install its CRD, or set optional/],
    [
      exporting(custom('Widget', { patches: [{ op: 'remove', path: 'spec[' }] })),
      'InvalidSpec',
      /export\[0\].patches\[0\]: the path "spec\[" needs an index/,
    ],
  ])('%j is reported', async (spec, reason, message) => {
    expect(await configure(spec, reason)).toMatch(message);
  });
});

describe('service mapping and export', () => {
  const mapHostServices = ['shared/db=data/db', 'peers=data/peers', 'shared/db2=default/taken'];
  const mapVirtualServices = ['default/web=web', 'default/manual=manual', 'default/web2=taken'];
  const widgets = custom('Widget', {
    selector: { labelSelector: { export: 'yes' } },
    replaceOnConflict: true,
    patches: [
      { op: 'add', path: 'spec.added.deep', value: { by: 'host' } },
      { op: 'replace', path: 'spec.tier', value: 'shared', conditions: [{ path: 'spec.tier', equal: 'gold' }] },
      { op: 'remove', path: 'spec.debug' },
      { op: 'replace', path: 'metadata.namespace', value: 'shared' },
      { op: 'rewriteName', path: 'spec.secretName' },
      { op: 'rewriteName', path: 'spec.refs', namePath: 'name', namespacePath: 'namespace' },
      { op: 'rewriteName', path: 'spec.url', regex: '//$NAME\\.$NAMESPACE\\.svc' },
      { op: 'rewriteLabelKey', path: 'spec.byLabel' },
      { op: 'rewriteLabelSelector', path: 'spec.pods' },
      { op: 'rewriteLabelExpressionsSelector', path: 'spec.peers' },
    ],
    reversePatches: [{ op: 'copyFromObject', fromPath: 'spec.assigned', path: 'spec.assigned' }],
  });
  const generic = { export: [widgets, custom('Late', { optional: true })] };
  const aWidget = (spec = {}) => ({ metadata: { labels: { export: 'yes' } }, spec });
  const inVirtual = (name: string) => `Widget.example.com/default/${name}`;
  const onHost = (name: string) => `Widget.example.com/team/${name}-x-default-x-vc`;
  const marked = { metadata: { labels: { [CONTROLLED_BY]: 'vcluster' } } };

  beforeAll(() => configure({ mapHostServices, mapVirtualServices, generic }));

  test('a host Service appears in the virtual cluster, is repaired there, and goes with its source', async () => {
    const source = await host.create('Service/shared/db', aService({ type: 'NodePort' }));
    const { spec } = await virtual.has('Service/data/db', { ...marked, spec: { clusterIP: 'None' } });
    expect(spec.ports).toEqual([{ name: 'web', port: 80, protocol: 'TCP', targetPort: 8080 }]);
    const subsets = (port: number) => [{ addresses: [{ ip: source.spec.clusterIP }], ports: [{ name: 'web', port }] }];
    await virtual.has('Endpoints/data/db', { ...marked, subsets: subsets(80) });
    await host.patch('Service/shared/db', { spec: { ports: [{ name: 'web', port: 81 }] } });
    await virtual.has('Service/data/db', { spec: { ports: [{ port: 81 }] } });
    await virtual.remove('Service/data/db');
    await virtual.has('Endpoints/data/db', { subsets: subsets(81) });
    expect(await host.get('Service/team/db-x-data-x-vc')).toBeUndefined();
    await host.remove('Service/shared/db');
    await virtual.lacks('Service/data/db');
    await virtual.lacks('Endpoints/data/db');
  });

  test("a headless source's addresses keep flowing, and a failed read deletes nothing", async () => {
    await host.create('Service/team/peers', aService({ clusterIP: 'None' }));
    await host.create('Endpoints/team/peers', ready('192.0.2.1'));
    const { metadata } = await virtual.has('Endpoints/data/peers', ready('192.0.2.1'));
    let failures = 0;
    const stop = world.targets.host.proxy.intercept(({ path }) =>
      path.endsWith('/services/peers') && ++failures ? { respond: { status: 500, body: '{}' } } : undefined,
    );
    await host.patch('Endpoints/team/peers', ready('192.0.2.2'));
    await eventually(() => expect(failures).toBeGreaterThan(0));
    stop();
    await virtual.has('Endpoints/data/peers', { ...ready('192.0.2.2'), metadata: { uid: metadata.uid } });
  });

  test('a virtual Service appears on the host with a translated selector, and goes with its source', async () => {
    await virtual.create('Service/default/web', aService({ selector: { app: 'web' } }));
    const { spec } = await host.has('Service/team/web', marked);
    expect(spec.selector).toEqual({
      'vcluster.loft.sh/label-vc-x-a172cedcae': 'web',
      'vcluster.loft.sh/managed-by': 'vc',
      'vcluster.loft.sh/namespace': 'default',
    });
    await world.settle();
    await virtual.patch('Service/default/web', { spec: { selector: { app: 'next' } } });
    const selector = { 'vcluster.loft.sh/label-vc-x-a172cedcae': 'next' };
    await host.has('Service/team/web', { spec: { selector } });
    await virtual.remove('Service/default/web');
    await host.lacks('Service/team/web');
  });

  test("one without a selector leads to its host copy, never to the tenant's choice of address", async () => {
    const { clusterIP } = (await host.create('Service/shared/private', aService({ clusterIP: '10.96.0.77' }))).spec;
    const writesBefore = world.targets.host.writes().length;
    await virtual.create('Service/default/manual', aService({ clusterIP }));
    const copy = await host.has('Service/team/manual-x-default-x-vc');
    await host.has('Endpoints/team/manual', { subsets: [{ addresses: [{ ip: copy.spec.clusterIP }] }] });
    expect((await host.get('Service/team/manual')).spec.selector).toBeUndefined();
    const bodies = world.targets.host.writes().slice(writesBefore);
    expect(bodies.filter(({ path, body }) => path.includes('/endpoints') && body.includes(`"${clusterIP}"`))).toEqual(
      [],
    );
  });

  test("a stranger's Service under the target's name is neither changed nor deleted", async () => {
    const theirs = await host.create('Service/team/taken', aService());
    await virtual.create('Service/default/taken', aService({ clusterIP: 'None' }));
    await host.create('Service/shared/db2', aService({ ports: [{ port: 99 }] }));
    await virtual.create('Service/default/web2', aService({ selector: { app: 'web' } }));
    await hub.event('VirtualCluster/vc', 'NameTaken', /cannot map to host Service team\/taken/);
    await hub.event('VirtualCluster/vc', 'NameTaken', /cannot map to virtual Service default\/taken/);
    await host.remove('Service/shared/db2');
    await virtual.remove('Service/default/web2');
    await world.settle();
    expect(await host.get('Service/team/taken')).toEqual(theirs);
    expect(await virtual.get('Service/default/taken')).toMatchObject({ spec: { ports: [{ port: 80 }] } });
  });

  test('a CRD is copied with one version, and an optional one when the host gets it', async () => {
    await virtual.has('CustomResourceDefinition/widgets.example.com', {
      spec: { versions: [{ name: 'v1', storage: true }] },
    });
    await host.create(...aDefinition('Late'));
    await eventually(() => virtual.create('Late.example.com/default/l'));
    await host.has('Late.example.com/team/l-x-default-x-vc');
  });

  test('an exported object is patched on its way down, and status and reverse patches come up', async () => {
    const spec = {
      tier: 'gold',
      debug: true,
      dropped: 1,
      assigned: 'by the tenant',
      secretName: 'tls',
      refs: [{ name: 'a' }, { name: 'b', namespace: 'kube-system' }],
      url: 'http://api.prod.svc/x',
      byLabel: 'app',
      pods: {},
      peers: { matchExpressions: [{ key: 'app', operator: 'DoesNotExist' }] },
    };
    await virtual.create(inVirtual('w'), aWidget(spec));
    const annotations = { [CONTROLLED_BY]: 'widget/example.com/GenericExport' };
    const app = 'vcluster.loft.sh/label-vc-x-a172cedcae';
    const markers = { 'vcluster.loft.sh/managed-by': 'vc', 'vcluster.loft.sh/namespace': 'default' };
    expect((await host.has(onHost('w'), { metadata: { annotations } })).spec).toEqual({
      added: { deep: { by: 'host' } },
      tier: 'shared',
      dropped: 1,
      secretName: 'tls-x-default-x-vc',
      refs: [{ name: 'a-x-default-x-vc' }, { name: 'b-x-kube-system-x-vc', namespace: 'team' }],
      url: 'http://api-x-prod-x-vc.team.svc/x',
      byLabel: app,
      pods: markers,
      peers: { matchLabels: markers, matchExpressions: [{ key: app, operator: 'DoesNotExist' }] },
    });

    await host.patch(onHost('w'), { spec: { assigned: 'slot-4', secretName: 'edited' } });
    await host.patch(onHost('w'), { status: { phase: 'Ready' } }, 'status');
    await virtual.has(inVirtual('w'), { spec: { assigned: 'slot-4' }, status: { phase: 'Ready' } });
    await virtual.patch(inVirtual('w'), { spec: { tier: 'tin', dropped: null } });
    const changed = await host.has(onHost('w'), { spec: { tier: 'tin', secretName: 'tls-x-default-x-vc' } });
    expect(changed.spec.dropped).toBeUndefined();
    await host.patch(onHost('w'), { spec: { assigned: null } });
    await eventually(async () => expect((await virtual.get(inVirtual('w'))).spec.assigned).toBeUndefined());
    await expectQuiet();
  });

  test('a reference that cannot be translated keeps the object off the host, and the tenant is told', async () => {
    await virtual.create(inVirtual('odd'), aWidget({ secretName: { name: 'host-secret' } }));
    await virtual.event('Widget/default/odd', 'SyncError', /patches\[4\]: the path matches a map/);
    expect(await host.get(onHost('odd'))).toBeUndefined();
  });

  test('a copy returns when deleted, and goes with its source or its label', async () => {
    await virtual.create(inVirtual('d'), aWidget());
    await host.has(onHost('d'));
    await host.remove(onHost('d'));
    await host.has(onHost('d'));
    await virtual.patch(inVirtual('d'), { metadata: { labels: { export: 'no' } } });
    await host.lacks(onHost('d'));
    await virtual.patch(inVirtual('d'), aWidget());
    await host.has(onHost('d'));
    await virtual.remove(inVirtual('d'));
    await host.lacks(onHost('d'));
  });

  test("replacing a copy spares the source, but the host's own deletion of a held one does not", async () => {
    const hold = (finalizers: string[]) => host.patch(onHost('r'), { metadata: { finalizers } });
    await virtual.create(inVirtual('r'), aWidget({ fixed: 'one' }));
    await host.has(onHost('r'));
    await hold(['example.com/hold']);
    await virtual.patch(inVirtual('r'), { spec: { fixed: null } });
    await host.has(onHost('r'));
    await world.settle();
    await host.patch(onHost('r'), { spec: { fixed: 'by the host' } });
    await virtual.patch(inVirtual('r'), { spec: { fixed: 'two' } });
    await host.has(onHost('r'), { metadata: { deletionTimestamp: expect.any(String) } });
    await world.settle();
    await hold([]);
    await host.has(onHost('r'), { spec: { fixed: 'two' } });
    await hold(['example.com/hold']);
    await host.remove(onHost('r'));
    await virtual.lacks(inVirtual('r'));
    await hold([]);
  });

  test('a mapping that is dropped loses its target, and deleting the VirtualCluster empties the host', async () => {
    await virtual.create('Service/default/web', aService({ selector: { app: 'web' } }));
    await host.has('Service/team/web');
    await configure({ mapVirtualServices: ['default/manual=manual'], generic });
    await host.lacks('Service/team/web');
    await virtual.lacks('Service/data/peers');
    await world.remove('VirtualCluster', 'vc');
    const names = async (kind: string) => (await host.list(kind, 'team')).map(({ metadata }) => metadata.name);
    expect(await names('Service')).toEqual(['peers', 'taken', 'vc']);
    expect(await names('Endpoints')).toEqual(['peers']);
    expect([...(await names('Widget.example.com')), ...(await names('Late.example.com'))]).toEqual([]);
  });
});

describe('multi-namespace mode', () => {
  const hostNamespace = (name: string) => new Names('multi', 'team', true).namespace(name);
  const inVirtual = (name: string) => `Report.example.com/default/${name}`;
  const onHost = (name: string) => `Report.example.com/${hostNamespace('default')}/${name}`;
  const imported = { metadata: { annotations: { [CONTROLLED_BY]: 'report/example.com/v1/GenericImport' } } };
  const reports = custom('Report', {
    replaceOnConflict: true,
    patches: [{ op: 'rewriteName', path: 'spec.about', namePath: 'name', namespacePath: 'namespace' }],
    reversePatches: [{ op: 'copyFromObject', fromPath: 'spec.note', path: 'spec.note' }],
  });

  beforeAll(async () => {
    const generic = { import: [reports, custom('Region'), { apiVersion: 'v1', kind: 'Secret' }] };
    await configure({ multiNamespace: true, mapVirtualServices: ['default/api=api'], generic }, undefined, 'multi');
    await host.has(`Namespace/${hostNamespace('default')}`);
  });

  test("a mapped virtual Service leads to its host copy's address", async () => {
    await virtual.create('Service/default/api', aService({ selector: { app: 'api' } }));
    const copy = await host.has(`Service/${hostNamespace('default')}/api`);
    await host.has('Endpoints/team/api', { subsets: [{ addresses: [{ ip: copy.spec.clusterIP }] }] });
    await world.settle();
    await virtual.remove('Service/default/api');
    await host.lacks('Service/team/api');
  });

  test('an imported object comes up with its status, and reverse patches go down', async () => {
    const spec = { about: { name: 'web', namespace: hostNamespace('kube-system') }, note: 'first' };
    await host.create(onHost('r'), { spec });
    await host.patch(onHost('r'), { status: { score: 7 } }, 'status');
    const translated = { about: { name: 'web', namespace: 'kube-system' }, note: 'first' };
    await virtual.has(inVirtual('r'), { ...imported, spec: translated, status: { score: 7 } });
    await host.has(onHost('r'), imported);
    await virtual.patch(inVirtual('r'), { spec: { note: 'second', about: { name: 'edited' } } });
    await host.has(onHost('r'), { spec: { ...spec, note: 'second' } });
    await virtual.has(inVirtual('r'), { spec: { ...translated, note: 'second' } });
  });

  test('deleting either side deletes the other, but a failed first copy deletes nothing', async () => {
    let refusals = 0;
    const stop = world.targets.tenant.proxy.intercept(({ method, path }) =>
      method === 'PATCH' && path.endsWith('/reports/a') && ++refusals
        ? { respond: { status: 500, body: '{}' } }
        : undefined,
    );
    await Promise.all(['a', 'b'].map((name) => host.create(onHost(name))));
    await eventually(() => expect(refusals).toBeGreaterThan(0));
    stop();
    await Promise.all(['a', 'b'].map((name) => host.has(onHost(name), imported)));
    await virtual.remove(inVirtual('a'));
    await host.lacks(onHost('a'));
    await virtual.patch(inVirtual('b'), { metadata: { finalizers: ['example.com/hold'] } });
    await host.remove(onHost('b'));
    await virtual.lacks(inVirtual('b'));
  });

  test('replacing a virtual copy spares the host object', async () => {
    const secret = `Secret/${hostNamespace('default')}/issued`;
    const { metadata } = await host.create(secret, { data: { key: base64('one') } });
    await virtual.has('Secret/default/issued', { data: { key: base64('one') } });
    await virtual.patch('Secret/default/issued', { immutable: true });
    // The server stores stringData as data, so the copy never equals what was applied.
    const patches = [{ op: 'add', path: 'stringData.origin', value: 'host' }];
    await host.patch(secret, { data: { key: base64('two') } });
    const generic = {
      import: [reports, custom('Region'), { apiVersion: 'v1', kind: 'Secret', replaceOnConflict: true, patches }],
    };
    await virtual.event('Secret/default/issued', 'SyncError', /cannot be changed in place/);
    await configure({ multiNamespace: true, generic }, undefined, 'multi');
    await virtual.has('Secret/default/issued', { data: { key: base64('two'), origin: base64('host') } });
    await expectQuiet();
    expect((await host.get(secret)).metadata.uid).toBe(metadata.uid);
  });

  test("only what lies in the tenant's own namespaces is imported, and nothing over the tenant's objects", async () => {
    const lookalike = hostNamespace('ghost');
    await host.create(`Namespace/${lookalike}`);
    await host.create(`Report.example.com/${lookalike}/hidden`);
    await host.create('Report.example.com/team/hidden');
    await host.create(onHost('hidden'), { metadata: { annotations: { 'vcluster.loft.sh/skip-backsync': 'true' } } });
    await host.create(`Secret/${hostNamespace('default')}/token`, {
      type: 'kubernetes.io/service-account-token',
      metadata: { annotations: { 'kubernetes.io/service-account.name': 'default' } },
    });
    await virtual.create(inVirtual('own'), { spec: { note: 'mine' } });
    await host.create(onHost('own'), { spec: { note: 'theirs' } });
    await virtual.event('Report/default/own', 'NameTaken');
    await world.settle();
    expect((await virtual.list('Report.example.com')).map(({ metadata }) => metadata.name)).toEqual(['own', 'r']);
    expect(await virtual.get('Secret/default/token')).toBeUndefined();
    await virtual.remove(inVirtual('own'));
    await virtual.has(inVirtual('own'), { spec: { note: 'theirs' } });
  });

  test('a cluster-scoped object is never written on the host, and its copy returns', async () => {
    const path = 'Region.example.com/north';
    const region = await host.create(path, { spec: { zones: 3 } });
    await virtual.has(path, { spec: { zones: 3 } });
    await virtual.remove(path);
    await virtual.has(path);
    expect(await host.get(path)).toEqual(region);
    await host.remove(path);
    await virtual.lacks(path);
  });
});
