import { expect, onTestFinished, test } from 'vitest';
import { addTarget } from '../../../infra/kubernetes/targets.ts';
import { refOf } from '../../../shared/api/object.ts';
import { eventually } from '../../support/eventually.ts';
import { openCrd, statusesOf } from '../../support/objects.ts';
import { addon, conditionsBecome, configMap, inline, mapIn, world } from './setup.ts';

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
