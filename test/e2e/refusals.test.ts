import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { connectionFault } from '../../cli/doctor-check.ts';
import { startClusters } from '../../infra/local/clusters.ts';
import { CRD, NAMESPACE, refOf } from '../../shared/api/object.ts';
import { endpointFromKubeconfig } from '../../shared/fleet/kubeconfig.ts';
import { Cluster } from '../../shared/kube/cluster.ts';
import { until } from '../../shared/support/async.ts';
import { mergePatch } from '../../shared/support/json.ts';

let pool;
let endpoint;
let api;

const object = (apiVersion, kind, name, content = {}, namespace = 'default') => ({
  apiVersion,
  kind,
  metadata: { name, namespace },
  ...content,
});
const clusterWide = (apiVersion, kind, name, content) => ({ apiVersion, kind, metadata: { name }, ...content });
const refused = (request) =>
  request.then(
    () => undefined,
    (error) => error,
  );

beforeAll(async () => {
  pool = await startClusters();
  endpoint = endpointFromKubeconfig((await pool.add('refusals')).kubeconfig, 'refusals');
  api = new Cluster(endpoint);
  const fixed = (type, message) => ({ type, 'x-kubernetes-validations': [{ rule: 'self == oldSelf', message }] });
  const properties = {
    zone: fixed('string', 'Value is immutable'),
    size: fixed('integer', 'cannot be changed; create a new one'),
    disk: { ...fixed('object', 'spec.disk: immutable once set'), properties: { type: { type: 'string' } } },
    notes: { type: 'object', additionalProperties: { type: 'string', pattern: '^[a-z]+$' } },
    owner: { type: 'string', 'x-kubernetes-validations': [{ rule: 'size(self) < 4', message: 'is too long' }] },
  };
  const schema = { openAPIV3Schema: { type: 'object', properties: { spec: { type: 'object', properties } } } };
  const versions = [{ name: 'v1', served: true, storage: true, schema }];
  const spec = { group: 'example.com', scope: 'Namespaced', names: { kind: 'Widget', plural: 'widgets' }, versions };
  await api.apply({ ...CRD, metadata: { name: 'widgets.example.com' }, spec });
  await until('the CRD', () => api.list({ apiVersion: 'example.com/v1', kind: 'Widget' }).catch(() => false));
});

afterAll(async () => {
  api?.close();
  await pool?.stop();
});

const pod = (image = 'a', more = {}) => ({ containers: [{ name: 'main', image, ...more }] });
const workload = (app) => ({
  selector: { matchLabels: { app } },
  template: { metadata: { labels: { app } }, spec: pod() },
});
const RBAC = 'rbac.authorization.k8s.io';
const claim = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
const widget = { spec: { zone: 'a', size: 1, disk: { type: 'a' } } };

describe.each(
  [
    ['v1', 'Secret', { type: 'example.com/a' }, { type: 'example.com/b' }],
    ['v1', 'Secret', { immutable: true, data: { a: 'YQ==' } }, { data: { a: 'Yg==' } }],
    ['v1', 'ConfigMap', { immutable: true, data: { a: 'a' } }, { data: { a: 'b' } }],
    [
      'v1',
      'Service',
      { spec: { clusterIP: '10.96.0.50', ports: [{ port: 80 }] } },
      { spec: { clusterIP: '10.96.0.51' } },
    ],
    ['v1', 'PersistentVolumeClaim', { spec: claim }, { spec: { accessModes: ['ReadWriteMany'] } }],
    ['v1', 'Pod', { spec: pod() }, { spec: { hostname: 'b' } }],
    [
      'batch/v1',
      'Job',
      { spec: { template: { spec: { ...pod(), restartPolicy: 'Never' } } } },
      { spec: { template: { spec: pod('b', { args: ['say "x"}: y'] }) } } },
    ],
    ['apps/v1', 'Deployment', { spec: workload('a') }, { spec: workload('b') }],
    ['apps/v1', 'StatefulSet', { spec: { ...workload('a'), serviceName: 'a' } }, { spec: { serviceName: 'b' } }],
    ['storage.k8s.io/v1', 'StorageClass', { provisioner: 'a', parameters: { a: 'a' } }, { parameters: { a: 'b' } }],
    ['scheduling.k8s.io/v1', 'PriorityClass', { value: 1 }, { value: 2 }],
    [`${RBAC}/v1`, 'RoleBinding', { roleRef: { apiGroup: RBAC, kind: 'Role', name: 'a' } }, { roleRef: { name: 'b' } }],
    ['example.com/v1', 'Widget', widget, { spec: { zone: 'b' } }],
    ['example.com/v1', 'Widget', widget, { spec: { size: 2 } }],
    ['example.com/v1', 'Widget', widget, { spec: { disk: { type: 'b' } } }],
  ].map(([apiVersion, kind, content, change], index) => ({ apiVersion, kind, content, change, index })),
)('$kind $index, with "immutable" in its name', ({ apiVersion, kind, content, change, index }) => {
  const original = (/Class$/.test(String(kind)) ? clusterWide : object)(
    apiVersion,
    kind,
    `immutable-${index}`,
    content,
  );

  beforeAll(async () => {
    await api.apply(object('v1', 'ServiceAccount', 'default'));
    await api.apply(original);
  });

  test('a change to a fixed field is Immutable', async () => {
    expect(await refused(api.apply(mergePatch(original, change)))).toMatchObject({ failure: 'Immutable' });
  });

  test.each([
    'field is immutable',
    '": field is immutable',
    'admission webhook "a.b" denied the request',
    "ValidatingAdmissionPolicy 'a' violates PodSecurity",
  ])('a label with the value <%s> is Invalid', async (value) => {
    const changed = mergePatch(original, { metadata: { labels: { immutable: value } } });
    expect(await refused(api.apply(changed))).toMatchObject({ failure: 'Invalid', status: 422 });
  });
});

const env = [{ name: 'A', valueFrom: { fieldRef: { fieldPath: 'x]: field is immutable' } } }];

test.each([
  ['a map key', object('example.com/v1', 'Widget', 'a', { spec: { notes: { 'this is immutable': '1' } } })],
  ['a value that a CEL rule refuses', object('example.com/v1', 'Widget', 'a', { spec: { owner: 'is immutable' } })],
  ['a value that the server repeats', object('v1', 'Pod', 'a', { spec: pod('a', { env }) })],
  ['a field of the wrong type', object('v1', 'ConfigMap', 'a', { immutable: 'Too large resource version' })],
])('words in %s do not change the failure', async (_where, invalid) => {
  expect(await refused(api.apply(invalid))).toMatchObject({ failure: 'Invalid' });
});

test.each(['plain', 'exceeded quota: a', 'violates PodSecurity', 'custom resource definition is terminating'])(
  'RBAC refusing the Role <%s> names the permission',
  async (name) => {
    const headers = async () => ({ ...(await endpoint.headers()), 'impersonate-user': name });
    const stranger = new Cluster({ ...endpoint, headers });
    const error = await refused(stranger.apply(object(`${RBAC}/v1`, 'Role', name)));
    stranger.close();
    expect(error).toMatchObject({ failure: 'Forbidden', missingPermission: 'patch roles' });
  },
);

test('a quota is QuotaExceeded, before and after it has been counted', async () => {
  await api.apply({ ...NAMESPACE, metadata: { name: 'full' } });
  const hard = { configmaps: '0' };
  const quota = await api.apply(object('v1', 'ResourceQuota', 'immutable', { spec: { hard } }, 'full'));
  for (const used of [undefined, hard]) {
    await api.patch(refOf(quota), { status: { hard, used } }, { subresource: 'status' });
    const error = await until('the quota', async () => {
      const error = await refused(api.create(object('v1', 'ConfigMap', 'immutable', {}, 'full'), { dryRun: true }));
      return error?.message.includes(used ? 'exceeded quota' : 'status unknown') && error;
    });
    expect(error).toMatchObject({ failure: 'QuotaExceeded', missingPermission: undefined });
  }
});

test('Pod Security and an admission policy are AdmissionDenied, whatever the policy says', async () => {
  await api.apply({
    ...NAMESPACE,
    metadata: { name: 'strict', labels: { 'pod-security.kubernetes.io/enforce': 'restricted' } },
  });
  await api.apply(object('v1', 'ServiceAccount', 'default', {}, 'strict'));
  expect(await refused(api.apply(object('v1', 'Pod', 'immutable', { spec: pod() }, 'strict')))).toMatchObject({
    failure: 'AdmissionDenied',
  });

  const admission = 'admissionregistration.k8s.io/v1';
  const resourceRules = [{ apiGroups: [RBAC], apiVersions: ['v1'], operations: ['CREATE'], resources: ['roles'] }];
  const validations = [{ expression: 'false', message: 'field is immutable' }];
  await api.apply(
    clusterWide(admission, 'ValidatingAdmissionPolicy', 'no', {
      spec: { matchConstraints: { resourceRules }, validations },
    }),
  );
  await api.apply(
    clusterWide(admission, 'ValidatingAdmissionPolicyBinding', 'no', {
      spec: { policyName: 'no', validationActions: ['Deny'] },
    }),
  );
  const role = object(`${RBAC}/v1`, 'Role', 'a" is forbidden: exceeded quota');
  expect(await until('the policy', () => refused(api.create(role, { dryRun: true })))).toMatchObject({
    failure: 'AdmissionDenied',
  });
});

test('a namespace that is being deleted is NamespaceTerminating', async () => {
  const namespace = await api.apply({ ...NAMESPACE, metadata: { name: 'immutable' } });
  await api.delete(refOf(namespace), { uid: namespace.metadata.uid });
  const create = () => refused(api.create(object('v1', 'ConfigMap', 'immutable', {}, 'immutable'), { dryRun: true }));
  expect(await until('the refusal', create)).toMatchObject({ failure: 'NamespaceTerminating' });
});

test('a kind whose CRD is being deleted is KindNotServed', async () => {
  const held = { metadata: { finalizers: ['example.com/hold'] } };
  await api.apply(mergePatch(object('example.com/v1', 'Widget', 'held'), held));
  const crd = await api.get({ ...CRD, name: 'widgets.example.com' });
  await api.delete(refOf(crd), { uid: crd.metadata.uid });
  const late = object('example.com/v1', 'Widget', 'late');
  expect(await until('the refusal', () => refused(api.create(late, { dryRun: true })))).toMatchObject({
    failure: 'KindNotServed',
  });
  expect(await refused(api.apply(late))).toMatchObject({ failure: 'KindNotServed' });
});

test.each([
  [{ ca: undefined }, /current CA/],
  [{ serverName: 'other.example' }, /tls-server-name/],
  [{ cert: 'not PEM', key: 'not PEM' }, /certificate/],
])('the doctor knows a TLS fault by its code: %o', async (change, fix) => {
  const error = await refused(new Cluster({ ...endpoint, ...change }, 'east').version());
  expect(connectionFault(error, '')).toMatchObject({ check: 'TLS', fix: expect.stringMatching(fix) });
});
