import { expect, test } from 'vitest';
import { eventually } from '../../support/eventually.ts';
import { objectRef } from '../../support/objects.ts';
import { addon, configMap, deployment, inline, mapIn, messageOf, world } from './setup.ts';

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
