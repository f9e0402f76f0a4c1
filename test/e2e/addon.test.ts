import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { forecast } from '../../cli/support/forecast.ts';
import { addTarget } from '../../infra/kubernetes/targets.ts';
import { SYSTEM_NAMESPACE } from '../../shared/api/names.ts';
import { NAMESPACE, refOf } from '../../shared/api/object.ts';
import { addonKind } from '../../shared/controllers/addon/index.ts';
import { createContextFactory } from '../../shared/runtime/context.ts';
import { readHookInputs } from '../../shared/runtime/hooks.ts';
import { eventually } from '../support/eventually.ts';
import { reportPods } from '../support/kubelet.ts';
import { objectRef, openCrd, statusesOf } from '../support/objects.ts';
import { ROOT, runProgram } from '../support/program.ts';
import { useWorld } from '../support/world.ts';

const HOOK_FILE = join(ROOT, 'test/support/fixtures/render-hook.ts');

const world = useWorld({
  targets: { east: { labels: { env: 'prod', size: '3' } }, west: { labels: { env: 'dev', size: '1' } } },
  pipeline: { hooks: { files: { render: HOOK_FILE } } },
});

/** An Addon on east, in a namespace of its own name. */
function addon(name, spec) {
  return world.apply('Addon', name, { targets: { names: ['east'] }, namespace: { name, create: true }, ...spec });
}

const inline = (...objects) => ({ manifests: objects.map((object) => JSON.stringify(object)).join('\n---\n') });
const configMap = (name, data = {}, metadata = {}) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name, ...metadata },
  data,
});
const mapIn = (namespace, name) => objectRef(`ConfigMap/${namespace}/${name}`);
const messageOf = ({ status }) => status.conditions[0].message;

function deployment(name, container = {}, metadata = {}) {
  const template = {
    metadata: { labels: { name } },
    spec: { containers: [{ name: 'main', image: 'app:1', ...container }] },
  };
  return {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name, ...metadata },
    spec: { selector: { matchLabels: { name } }, template },
  };
}

function conditionsBecome(name, expected) {
  return eventually(async () => {
    const { status } = await world.get('Addon', name);
    expect(statusesOf(status?.conditions), JSON.stringify(status)).toMatchObject(expected);
    return status;
  });
}

test('the log agent example installs, follows a CRD, repairs drift, reports health and cleans up', async () => {
  const { east, west } = world.targets;
  const [settings, agent] = [mapIn('logging', 'log-agent'), objectRef('DaemonSet/logging/log-agent')];
  await world.hub.kubectl(['apply', '-f', 'examples/addons/log-agent.yaml']);
  await world.ready('Addon', 'log-agent');
  expect((await east.api.get(settings)).data).toEqual({ sink: 'https://logs.example/east' });
  const installed = await east.api.get(agent);
  expect(installed.spec.template.spec.containers[0]).toMatchObject({
    image: 'registry.example/agent:1.4',
    args: ['--node=$(NODE)'],
  });
  expect(await west.api.get(agent)).toBeUndefined();

  await conditionsBecome('log-agent', { Available: 'False', Progressing: 'True', Degraded: 'False' });
  await reportPods(east, agent);
  const status = await conditionsBecome('log-agent', { Available: 'True', Progressing: 'False', Degraded: 'False' });
  expect(status.byTarget.map(({ name, conditions }) => [name, statusesOf(conditions).Available])).toEqual([
    ['east', 'True'],
  ]);

  await east.api.create(openCrd('monitoring.coreos.com', 'ServiceMonitor', 'servicemonitors'));
  const monitor = {
    apiVersion: 'monitoring.coreos.com/v1',
    kind: 'ServiceMonitor',
    namespace: 'logging',
    name: 'log-agent',
  };
  await east.has(monitor);

  await east.api.patch(settings, { data: { sink: 'elsewhere' } }, { fieldManager: 'test' });
  await east.has(settings, { data: { sink: 'https://logs.example/east' } });
  await east.remove(settings);
  await east.has(settings);
  await world.ready('Addon', 'log-agent');
  await world.settle();
  // Neither the first install nor a repair of its configuration is a reason to roll.
  expect((await east.api.get(agent)).metadata.generation).toBe(1);

  const writes = east.writes().length;
  await world.resync();
  expect(east.writes().slice(writes)).toEqual([]);

  await world.hub.kubectl([
    'patch',
    'addon',
    'log-agent',
    '--type=merge',
    '-p',
    '{"spec":{"variables":{"SINK":"new"}}}',
  ]);
  await east.has(agent, { metadata: { generation: 2 } });

  await world.remove('Addon', 'log-agent');
  for (const ref of [settings, agent, monitor]) expect(await east.api.get(ref)).toBeUndefined();
});

test('the Helm example reaches two targets with different values', async () => {
  const { directory } = world.pool;
  const env = { HOME: directory };
  expect((await runProgram('helm', ['package', 'examples/addons/greeter', '-d', directory], { env })).code).toBe(0);
  await world.hub.kubectl(['apply', '-f', 'examples/addons/helm-chart.yaml']);
  await world.ready('Addon', 'greeter', 'ChartUnavailable');
  const archive = `--from-file=${join(directory, 'greeter-1.0.0.tgz')}`;
  await world.hub.kubectl(['-n', SYSTEM_NAMESPACE, 'create', 'configmap', 'greeter-chart', archive]);
  await world.ready('Addon', 'greeter');
  for (const [name, replicas] of [
    ['east', 3],
    ['west', 1],
  ]) {
    const { spec } = await world.targets[name].api.get(objectRef('Deployment/greeter/greeter'));
    expect([spec.replicas, spec.template.spec.containers[0].args]).toEqual([replicas, [`Hello from ${name}`]]);
  }
  const verified = await world.cli(['verify', 'addon/greeter']);
  expect(verified, verified.stderr).toMatchObject({ code: 0, stdout: expect.stringContaining('current on 2 of 2') });
  const planned = await world.cli(['plan', '-f', 'examples/addons/helm-chart.yaml']);
  expect(planned.stdout, planned.stderr).toMatch(/Plan: \d+ unchanged\./);
  await world.remove('Addon', 'greeter');
});

test('manifests in an awkward dialect of YAML give the same objects as kubectl makes', async () => {
  const { east } = world.targets;
  const manifests = [
    'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: text}\ndata:\n  page: |\n    above\n    ---\n    below\n---   ',
    'apiVersion: v1\nkind: PodTemplate\nmetadata: {name: modes}\ntemplate:\n  spec:\n    hostNetwork: yes',
    '    containers: [{name: main, image: app}]\n    volumes:\n      - name: text\n        configMap:',
    '          name: text\n          items:\n            - key: page\n              path: page\n              mode: 0644\n',
  ].join('\n');
  await addon('dialect', { resources: [{ manifests }] });
  await east.kubectl(['apply', '-n', 'default', '-f', '-'], manifests);
  await world.ready('Addon', 'dialect');
  const read = async (namespace) => ({
    ...(await east.api.get(mapIn(namespace, 'text'))).data,
    ...(await east.api.get(objectRef(`PodTemplate/${namespace}/modes`))).template.spec,
  });
  const ours = await read('dialect');
  expect(ours).toEqual(await read('default'));
  expect([ours.page, ours.volumes[0].configMap.items[0].mode]).toEqual(['above\n---\nbelow\n', 420]);
  await world.remove('Addon', 'dialect');
});

test('objects are applied in order, with namespaces and CRDs first and RBAC before ServiceAccounts', async () => {
  const { east } = world.targets;
  const before = east.writes().length;
  const named = (apiVersion, kind) => ({ apiVersion, kind, metadata: { name: 'ordered' } });
  const first = inline(
    named('v1', 'ServiceAccount'),
    named('rbac.authorization.k8s.io/v1', 'Role'),
    named('example.com/v1', 'Widget'),
    openCrd('example.com', 'Widget', 'widgets', 'Cluster'),
    named('v1', 'Namespace'),
  );
  await addon('ordered', { resources: [first, inline(configMap('last'))] });
  await world.ready('Addon', 'ordered');
  const written = east
    .writes()
    .slice(before)
    .map(({ path }) => path.split('/').at(-2));
  // The Widget may have to wait for its CRD to be served.
  expect(written.filter((plural) => plural !== 'widgets')).toEqual([
    'customresourcedefinitions',
    'namespaces',
    'roles',
    'serviceaccounts',
    'configmaps',
  ]);
  const widget = refOf(named('example.com/v1', 'Widget'));
  expect(await east.api.get(widget)).toBeDefined();

  await world.remove('Addon', 'ordered');
  expect(await east.api.get(widget)).toBeUndefined();
  expect((await east.api.get({ ...NAMESPACE, name: 'ordered' })).metadata.deletionTimestamp).toBeUndefined();
});

test('variables come from the Addon, the Target and watched objects, and an unset one writes nothing', async () => {
  const { east } = world.targets;
  const facts = mapIn('default', 'facts');
  const app = deployment('app');
  const spec = (extra = {}) => ({
    variables: { TRICKY: 'a: b\n---\n"$${X}', ZONE: 'none' },
    overrides: [
      { targets: { selector: { matchLabels: { env: 'prod' } } }, variables: { ZONE: '${target.labels.env}-a' } },
    ],
    variablesFrom: [{ name: 'REGION', object: facts, field: '/data/region' }],
    resources: [
      inline(configMap('out', { all: '${REGION} ${ZONE} $(KEPT) $${KEPT}', tricky: '${TRICKY}', ...extra }), {
        ...app,
        spec: { ...app.spec, replicas: '${target.labels.size:int}' },
      }),
      { ...inline(configMap('script', { run: 'echo ${HOME:-/}' })), substitute: false },
    ],
  });
  await addon('variables', spec());
  expect(messageOf(await world.ready('Addon', 'variables', 'VariableMissing'))).toContain(
    'ConfigMap default/facts on east',
  );
  await east.put(facts, { data: { region: '${ZONE}' } });
  await world.ready('Addon', 'variables');
  const out = mapIn('variables', 'out');
  expect((await east.api.get(out)).data).toEqual({ all: '${ZONE} prod-a $(KEPT) ${KEPT}', tricky: 'a: b\n---\n"${X}' });
  expect((await east.api.get(objectRef('Deployment/variables/app'))).spec.replicas).toBe(3);
  expect((await east.api.get(mapIn('variables', 'script'))).data.run).toBe('echo ${HOME:-/}');
  await east.put(facts, { data: { region: 'north' } });
  const current = await east.has(out, { data: { all: 'north prod-a $(KEPT) ${KEPT}' } });

  await addon('variables', spec({ more: '${TYPO}' }));
  const failed = await world.ready('Addon', 'variables', 'VariableUnset');
  expect(messageOf(failed)).toContain('spec.resources[0] on east: ConfigMap out: ${TYPO} is not set');
  expect(statusesOf(failed.status.conditions).Degraded).toBe('True');
  expect(await east.api.get(out)).toEqual(current);
  await world.remove('Addon', 'variables');
});

test('a variable from a Secret is delivered, but is in no status, log, Event or Delivery when a server echoes it', async () => {
  const { east } = world.targets;
  const value = 'Hunter2!';
  const secret = objectRef(`Secret/${SYSTEM_NAMESPACE}/api-key`);
  await world.hub.put(secret, { stringData: { key: value } });
  const withObject = (object) =>
    addon('hidden', {
      variablesFrom: [{ name: 'KEY', cluster: 'Hub', object: secret, field: '/data/key' }],
      resources: [inline(object)],
    });
  await withObject(configMap('out', { key: '${KEY}' }));
  await east.has(mapIn('hidden', 'out'), { data: { key: value } });

  // The server quotes one part of an invalid value, which no search for the whole string would find.
  const service = {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name: 'out' },
    spec: { type: 'ExternalName', externalName: '${KEY}.' },
  };
  await withObject(service);
  const refused = await world.ready('Addon', 'hidden', 'Invalid');
  expect(messageOf(refused)).toContain('spec.externalName');
  await withObject(configMap('${KEY}'));
  await world.ready('Addon', 'hidden', 'SecretExposed');
  const shown = JSON.stringify([
    refused,
    world.logs,
    await world.hub.kubectl(['get', 'addons,deliveries,events', '-A', '-o', 'json']),
  ]);
  for (const form of [value, btoa(value)]) expect(shown).not.toContain(form);
  await world.remove('Addon', 'hidden');
});

test("what leaves a hub ConfigMap is pruned unless it is marked to stay, and the brake counts the whole fleet's", async () => {
  const { east, west } = world.targets;
  const source = mapIn(SYSTEM_NAMESPACE, 'pruned');
  const stays = configMap('stays', {}, { annotations: { 'kubeferry.dev/keep': 'true' } });
  const load = (...objects) => world.hub.put(source, { data: { 'all.yaml': inline(...objects).manifests } });
  const [a, b, c, d] = ['a', 'b', 'c', 'd'].map((name) => configMap(name));
  await load(a, b, c, d, stays);
  await addon('pruned', { targets: { all: true }, maxRemovals: 3, resources: [{ configMap: { name: 'pruned' } }] });
  await world.ready('Addon', 'pruned');

  await load(a, b, c);
  for (const target of [east, west]) await target.lacks(mapIn('pruned', 'd'));
  expect(await east.api.get(mapIn('pruned', 'stays'))).toBeDefined();

  await world.hub.remove(source);
  await world.ready('Addon', 'pruned', 'ManifestsMissing');
  await load(a);
  expect((await world.ready('Addon', 'pruned', 'RemovalHeld')).status.heldRemoval.count).toBe(4);
  for (const target of [east, west]) expect(await target.api.get(mapIn('pruned', 'b'))).toBeDefined();
  expect((await world.cli(['approve', 'addon/pruned'])).code).toBe(0);
  for (const target of [east, west]) await target.lacks(mapIn('pruned', 'b'));
  expect(await west.api.get(mapIn('pruned', 'a'))).toBeDefined();
  await world.remove('Addon', 'pruned');
});

test('a rollout holds the second stage until the first is healthy', async () => {
  const { east, west } = world.targets;
  const app = objectRef('Deployment/staged/app');
  const imageOn = async (target) => (await target.api.get(app))?.spec.template.spec.containers[0].image;
  for (const [image, earlier] of [
    ['app:1', undefined],
    ['app:2', 'app:1'],
  ]) {
    const rollout = { stages: [{ name: 'canary', targets: { names: ['west'] } }] };
    await addon('staged', { targets: { all: true }, rollout, resources: [inline(deployment('app', { image }))] });
    await world.ready('Addon', 'staged', 'Held');
    await world.settle();
    expect([await imageOn(west), await imageOn(east)]).toEqual([image, earlier]);
    await reportPods(west, app);
    await world.ready('Addon', 'staged');
    expect(await imageOn(east)).toBe(image);
  }
  await world.remove('Addon', 'staged');
});

test('Unmanaged writes nothing, Removed takes everything off, and Managed brings it back', async () => {
  const { east } = world.targets;
  const ref = mapIn('states', 'out');
  const inState = (managementState, value) =>
    addon('states', { managementState, maxRemovals: 0, resources: [inline(configMap('out', { value }))] });
  await inState('Managed', 'one');
  await world.ready('Addon', 'states');
  await inState('Unmanaged', 'two');
  await world.ready('Addon', 'states', 'Suspended');
  const writes = east.writes().length;
  await east.put(ref, { data: { value: 'by hand' } });
  await world.resync();
  expect(east.writes().slice(writes)).toEqual([]);

  await inState('Managed', 'two');
  await east.has(ref, { data: { value: 'two' } });
  await inState('Removed', 'two');
  await world.ready('Addon', 'states');
  expect(await east.api.get(ref)).toBeUndefined();
  await inState('Managed', 'three');
  await east.has(ref, { data: { value: 'three' } });
  await inState('Unmanaged', 'three');
  await world.remove('Addon', 'states');
  expect(await east.api.get(ref)).toBeDefined();
});

test('a copy follows its original, rolls the workload that uses it, and goes with it', async () => {
  const { east } = world.targets;
  const [original, copy] = [objectRef('Secret/default/login'), objectRef('Secret/copied/login')];
  const app = objectRef('Deployment/copied/app');
  await east.put(original, { stringData: { word: 'one' } });
  await addon('copied', {
    variables: { HTTPS_PROXY: 'http://proxy.example:3128' },
    resources: [
      { copy: { kind: 'Secret', from: { namespace: 'default', name: 'login' }, optional: true } },
      inline(deployment('app')),
    ],
    workloads: [{ restartOn: ['secret/login'], proxy: {} }],
  });
  await east.has(copy, { data: { word: btoa('one') } });
  const { spec } = await east.has(app);
  expect(spec.template.spec.containers[0].env).toEqual([{ name: 'HTTPS_PROXY', value: 'http://proxy.example:3128' }]);
  await east.put(original, { stringData: { word: 'two' } });
  await east.has(copy, { data: { word: btoa('two') } });
  await world.settle();
  expect((await east.api.get(app)).metadata.generation).toBe(2);
  await east.remove(original);
  await east.lacks(copy);
  await world.remove('Addon', 'copied');
});

test('a hook that fails or talks nonsense costs nothing, while one that does not apply closes its gate', async () => {
  const { east } = world.targets;
  const script = mapIn('default', 'script');
  const [made, user, plain] = ['from-hook', 'user', 'plain'].map((name) => mapIn('hooked', name));
  const resources = (name) => [
    { hook: { name, gate: true, objects: { script } } },
    inline(configMap('user', { endpoint: '${ENDPOINT}' })),
    inline(configMap('plain', { value: 'ours' })),
  ];
  await addon('hooked', { resources: resources('unnamed') });
  await world.ready('Addon', 'hooked', 'UnknownHook');
  expect(await east.api.get(plain)).toBeUndefined();

  await east.put(script, { data: { mode: 'work' } });
  await addon('hooked', { resources: resources('render') });
  const { status } = await world.ready('Addon', 'hooked');
  expect(statusesOf(status.byTarget[0].conditions).BackendReachable).toBe('True');
  const before = await Promise.all([made, user].map((ref) => east.api.get(ref)));
  expect(before.map(({ data }) => data)).toEqual([{ at: 'east' }, { endpoint: 'backend.example' }]);

  const hook = ['--hook', `render=${HOOK_FILE}`];
  const verified = await world.cli(['verify', 'addon/hooked', ...hook]);
  expect(verified, verified.stderr).toMatchObject({ code: 0, stdout: expect.stringContaining('current on 1 of 1') });
  const { apiVersion, kind, spec } = await world.get('Addon', 'hooked');
  const more = { ...spec, resources: [...spec.resources, inline(configMap('more', { at: '${ENDPOINT}' }))] };
  const input = JSON.stringify({ apiVersion, kind, metadata: { name: 'hooked' }, spec: more });
  const planned = await world.cli(['plan', '-f', '-', ...hook], { input });
  expect(planned.stdout, planned.stderr).toContain('Plan: 1 to create, 3 unchanged.');

  for (const [mode, reason] of [
    ['fail', 'BackendDown'],
    ['crash', 'HookFailed'],
    ['nonsense', 'HookReplyInvalid'],
  ]) {
    await east.put(script, { data: { mode } });
    await world.ready('Addon', 'hooked', reason);
  }
  await east.remove(plain);
  await east.has(plain, { data: { value: 'ours' } });
  expect(await Promise.all([made, user].map((ref) => east.api.get(ref)))).toEqual(before);

  await east.put(script, { data: { mode: 'absent' } });
  for (const ref of [made, user, plain]) await east.lacks(ref);
  const closed = await world.ready('Addon', 'hooked');
  expect(statusesOf(closed.status.byTarget[0].conditions)).toMatchObject({ Disabled: 'True', Degraded: 'False' });
  await world.remove('Addon', 'hooked');
});

test('hooks and downloads that hang leave the pass time to serve what is installed', async () => {
  const silent = createServer(() => {});
  await once(silent.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => silent.close().closeAllConnections());
  const repository = `http://127.0.0.1:${silent.address().port}`;
  const chart = (name) => ({ helm: { chart: { repository, name, version: '1.0.0' } } });
  const hook = { hook: { name: 'render', parameters: { hang: 'yes' } } };
  await addon('hanging', { resources: [inline(configMap('plain', { value: 'one' }))] });
  const installed = await world.ready('Addon', 'hanging');

  // A dry run takes the same steps as the pipeline, and can be given an earlier deadline.
  const resources = [hook, hook, chart('a'), chart('b'), inline(configMap('plain', { value: 'two' }))];
  const context = createContextFactory(world.pipeline.services)(Date.now() + 9000);
  const { results } = await forecast(addonKind, { ...installed, spec: { ...installed.spec, resources } }, context);
  expect(results.map(({ action, reason }) => reason ?? action)).toEqual([
    'change',
    'HookTimeout',
    'HookTimeout',
    'HelmTimeout',
    'HelmTimeout',
  ]);
  await world.remove('Addon', 'hanging');
});

test("a hook's optional input is absent when its kind is, but not when a broken API answers 404", async () => {
  const cluster = await world.pipeline.services.fleet.cluster(await world.get('Target', 'east'));
  const read = (ref) => readHookInputs(cluster, { input: { ...ref, optional: true } });
  expect(await read({ apiVersion: 'absent.example/v1', kind: 'Thing', name: 'any' })).toEqual({});
  const ref = mapIn('default', 'behind-a-404');
  expect(await read(ref)).toEqual({});
  const respond = { status: 404, body: '404 page not found' };
  onTestFinished(world.targets.east.proxy.intercept(({ path }) => (path.endsWith(ref.name) ? { respond } : undefined)));
  await expect(read(ref)).rejects.toMatchObject({ failure: 'KindNotServed' });
});

test('a Job is delivered without the time to live that would make it run again', async () => {
  const template = { spec: { restartPolicy: 'Never', containers: [{ name: 'main', image: 'app:1' }] } };
  const spec = { template, backoffLimit: 2, ttlSecondsAfterFinished: 0 };
  const job = { apiVersion: 'batch/v1', kind: 'Job', metadata: { name: 'once', namespace: 'job' }, spec };
  await addon('job', { resources: [inline(job)] });
  const delivered = await world.targets.east.has(refOf(job), { spec: { backoffLimit: 2 } });
  expect(delivered.spec.ttlSecondsAfterFinished).toBeUndefined();
  await world.remove('Addon', 'job');
});

test('a target that is cut off is reported unavailable, delays no other, and catches up', async () => {
  const { east, west } = world.targets;
  const ref = mapIn('outage', 'out');
  const withValue = (value) =>
    addon('outage', { targets: { all: true }, resources: [inline(configMap('out', { value }))] });
  await withValue('one');
  await world.ready('Addon', 'outage');
  west.proxy.cut();
  onTestFinished(() => west.proxy.restore());
  await withValue('two');
  await east.has(ref, { data: { value: 'two' } });
  const { available } = await conditionsBecome('outage', { Available: 'False', Degraded: 'True' });
  expect(available).toBe(1);
  west.proxy.restore();
  await west.has(ref, { data: { value: 'two' } });
  await conditionsBecome('outage', { Available: 'True', Degraded: 'False' });
  await world.remove('Addon', 'outage');
});

test('a resource is wanted only on the chosen targets, and only while the object that it needs exists', async () => {
  const { east, west } = world.targets;
  const flag = mapIn('default', 'conditional-flag');
  const [chosen, flagged] = [mapIn('conditional', 'chosen'), mapIn('conditional', 'flagged')];
  await addon('conditional', {
    targets: { all: true },
    resources: [
      { ...inline(configMap('chosen')), when: { targets: { names: ['west'] } } },
      { ...inline(configMap('flagged')), when: { objectExists: flag } },
    ],
  });
  onTestFinished(() => world.remove('Addon', 'conditional'));
  expect((await world.ready('Addon', 'conditional')).status.synced).toBe(1);
  expect(await west.api.get(chosen)).toBeDefined();

  const made = await east.api.create(configMap(flag.name, {}, { namespace: flag.namespace }));
  await eventually(async () => expect(await east.api.get(flagged)).toBeDefined());
  await east.api.delete(flag, { uid: made.metadata.uid });
  await eventually(async () => expect(await east.api.get(flagged)).toBeUndefined());
});

test('a governing object with an unknown state pauses its target, and loses our conditions when the Addon goes', async () => {
  const { east } = world.targets;
  const crd = openCrd('example.com', 'Switch', 'switches', 'Cluster');
  crd.spec.versions[0].subresources = { status: {} };
  const governor = { apiVersion: 'example.com/v1', kind: 'Switch', name: 'governed' };
  const reported = async () => statusesOf((await east.api.get(governor)).status?.conditions);
  await addon('governed', {
    logLevel: 'Debug',
    governedBy: { ...governor, conditionPrefix: 'App' },
    resources: [inline(configMap('out', { level: '${LOG_LEVEL}' }))],
  });
  await east.has(mapIn('governed', 'out'), { data: { level: '4' } });
  await east.api.create(crd);
  await eventually(() => east.put(governor, { spec: { managementState: 'Force', logLevel: 'TraceAll' } }));
  await eventually(async () => expect(await reported()).toMatchObject({ ManagementStateDegraded: 'True' }));
  expect((await east.api.get(mapIn('governed', 'out'))).data.level).toBe('4');
  await east.put(governor, { spec: { managementState: 'Managed', logLevel: 'TraceAll' } });
  await east.has(mapIn('governed', 'out'), { data: { level: '8' } });
  await world.remove('Addon', 'governed');
  await eventually(async () => expect(await reported()).toEqual({ ManagementStateDegraded: 'False' }));
});

test.each([
  [
    'two sources in one resource',
    { resources: [{ manifests: '', configMap: { name: 'a' } }] },
    /exactly one of manifests/,
  ],
  ['an empty condition', { resources: [{ manifests: '', when: {} }] }, /give crdExists/],
])('the hub refuses %s', async (_case, spec, message) => {
  await expect(addon('refused', spec)).rejects.toThrow(message);
});

test('a cluster that is registered twice keeps its objects when the Addon moves to its other name', async () => {
  const { east } = world.targets;
  await addTarget(world.hub.api, { name: 'alias', kubeconfig: east.proxy.kubeconfig, explicitOnly: true });
  onTestFinished(() => world.remove('Target', 'alias'));
  await eventually(async () => expect((await world.get('Target', 'east')).status.sameClusterAs).toEqual(['alias']));
  const spec = (name, value) => ({ targets: { names: [name] }, resources: [inline(configMap('kept', { value }))] });
  await addon('twin', spec('east', 'one'));
  await world.ready('Addon', 'twin');
  const { uid } = (await east.api.get(mapIn('twin', 'kept'))).metadata;
  await addon('twin', spec('alias', 'two'));
  await world.ready('Addon', 'twin');
  expect(await east.api.get(mapIn('twin', 'kept'))).toMatchObject({ metadata: { uid }, data: { value: 'two' } });
  await world.remove('Addon', 'twin');
  expect(await east.api.get(mapIn('twin', 'kept'))).toBeUndefined();
});

test('an Addon with more inputs than get a watch each still follows every one', async () => {
  const { east } = world.targets;
  const inputs = Array.from({ length: 50 }, (_, index) => mapIn('default', `input-${index}`));
  for (const input of inputs) await east.put(input, { data: { value: 'old' } });
  await addon('many-inputs', {
    variablesFrom: inputs.map((object, index) => ({ name: `V${index}`, object, field: '/data/value' })),
    resources: [inline(configMap('out', Object.fromEntries(inputs.map(({ name }, index) => [name, `\${V${index}}`]))))],
  });
  const { status } = await world.ready('Addon', 'many-inputs');
  expect(status.inputs).toEqual([{ apiVersion: 'v1', kind: 'ConfigMap', namespace: 'default', follow: 'all' }]);
  await world.settle();
  await east.put(inputs[49], { data: { value: 'new' } });
  await east.has(mapIn('many-inputs', 'out'), { data: { 'input-0': 'old', 'input-49': 'new' } });
  await world.remove('Addon', 'many-inputs');
});

test('a mistake in an Addon is named in its status, and removes nothing', async () => {
  const good = inline(deployment('app'));
  await addon('mistaken', { resources: [good] });
  await world.ready('Addon', 'mistaken');
  for (const [spec, reason, text] of [
    [
      { resources: [{ manifests: 'kind: A\nmetadata: [' }] },
      'InvalidYaml',
      'spec.resources[0] on east: manifests, line 2',
    ],
    [{ resources: [good, good] }, 'DuplicateObject', 'Deployment mistaken/app is given twice'],
    [{ resources: [good], workloads: [{ name: 'ap', proxy: {} }] }, 'InvalidSpec', 'spec.workloads[0] is for ap'],
    [{ resources: [inline({ ...deployment('app'), kind: 'Deploymnet' })] }, 'KindNotServed', 'Deploymnet'],
  ]) {
    await addon('mistaken', spec);
    await eventually(async () => expect(messageOf(await world.ready('Addon', 'mistaken', reason))).toContain(text));
  }
  expect(await world.targets.east.api.get(objectRef('Deployment/mistaken/app'))).toBeDefined();
  await world.remove('Addon', 'mistaken');
});
