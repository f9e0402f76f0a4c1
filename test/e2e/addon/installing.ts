import { join } from 'node:path';
import { expect, test } from 'vitest';
import { SYSTEM_NAMESPACE } from '../../../shared/api/names.ts';
import { NAMESPACE, refOf } from '../../../shared/api/object.ts';
import { reportPods } from '../../support/kubelet.ts';
import { objectRef, openCrd, statusesOf } from '../../support/objects.ts';
import { runProgram } from '../../support/program.ts';
import { addon, conditionsBecome, configMap, inline, mapIn, world } from './setup.ts';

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
