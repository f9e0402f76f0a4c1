import { describe, expect, test } from 'vitest';
import { eventually } from '../../support/eventually.ts';
import { reportPods } from '../../support/kubelet.ts';
import { configMap, deployment } from '../../support/manifests.ts';
import { encoded, objectRef, readyMessage, statusesOf } from '../../support/objects.ts';
import { actionsOf, addonIn, containerOf, east, pathsOf, widget, widgetCrd } from './setup.ts';

describe('values as templates print them', () => {
  test('a null in stringData is left out, and a value that is not a string is refused by its key', async () => {
    const addon = await addonIn('not-text');
    const manifest = (line) => `apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:\n  a:\n  ${line}\n`;
    await addon.deliver(manifest('kept: "0123"'));
    for (const [key, value] of [
      ['b', '0123'],
      ['c', 'no'],
      ['d', '{x: y}'],
    ]) {
      await addon.apply(manifest(`${key}: ${value}`));
      await eventually(async () =>
        expect(readyMessage(await addon.ready('InvalidManifest'))).toContain(`key "${key}" in stringData of Secret s`),
      );
    }
    expect((await east.get('Secret/not-text/s')).data).toEqual(encoded({ kept: '0123' }));
  });

  test('null fields of any kind are left out', async () => {
    const addon = await addonIn('nulls');
    const crd = widgetCrd('nulls.example.com', {
      v1: { size: { type: 'integer' }, tags: { type: 'array', items: { type: 'string' } } },
    });
    const objects = (size) => [
      crd,
      widget('nulls.example.com/v1', { size, tags: null }),
      configMap('m', { a: null, b: 'x' }, { labels: { l: null } }),
    ];
    await addon.deliver(objects(1));
    await addon.deliver(objects(null));
    expect((await east.get('Widget.nulls.example.com/nulls/w')).spec).toEqual({});
    const { data, metadata } = await east.get('ConfigMap/nulls/m');
    expect([data, metadata.labels.l]).toEqual([{ b: 'x' }, undefined]);
    await addon.isAtRest();
  });

  test('a repeated variable, port or pull secret is delivered, and the container sees what it would have seen', async () => {
    const addon = await addonIn('repeats');
    const env = [
      ['A', '1'],
      ['B', '$(A)'],
      ['A', '$(A)2'],
    ].map(([name, value]) => ({ name, value }));
    const app = deployment('app', { env, ports: [{ containerPort: 80 }, { containerPort: 80, name: 'http' }] });
    app.spec.template.spec.imagePullSecrets = [{ name: 'pull' }, { name: 'pull' }];
    expect(actionsOf(await addon.plan([app]))).toEqual(['create']);
    await addon.deliver([app]);
    expect(containerOf(await east.get('Deployment/repeats/app'))).toMatchObject({
      env: [
        { name: 'B', value: '1' },
        { name: 'A', value: '12' },
      ],
      ports: [{ containerPort: 80, name: 'http' }],
    });
    await addon.isAtRest();
  });

  test('a default of the old version does not block a switch', async () => {
    const addon = await addonIn('switch');
    const [app, set] = [deployment('app'), { ...deployment('set'), kind: 'StatefulSet' }];
    await addon.deliver([app, set]);
    const { uid } = (await east.get('Deployment/switch/app')).metadata;
    app.spec.strategy = { type: 'Recreate' };
    set.spec.updateStrategy = { type: 'OnDelete' };
    const planned = await addon.plan([app, set]);
    expect(actionsOf(planned)).toEqual(['change', 'change']);
    expect(pathsOf(planned)).toContain('removed spec.strategy.rollingUpdate.maxSurge');
    await addon.deliver([app, set]);
    const live = await east.get('Deployment/switch/app');
    expect([live.metadata.uid, live.metadata.generation, live.spec.strategy]).toEqual([uid, 2, { type: 'Recreate' }]);
    expect((await east.get('StatefulSet/switch/set')).spec.updateStrategy).toEqual({ type: 'OnDelete' });
    await addon.isAtRest();
  });

  test('a custom resource moves to a version in which a field was renamed', async () => {
    const addon = await addonIn('versions');
    const [group, number] = ['versions.example.com', { type: 'integer' }];
    await addon.deliver([widgetCrd(group, { v1beta1: { size: number } }), widget(`${group}/v1beta1`, { size: 1 })]);
    const ref = { apiVersion: `${group}/v1beta1`, kind: 'Widget', namespace: 'versions', name: 'w' };
    const { uid } = (await east.get(ref)).metadata;
    const both = widgetCrd(group, { v1beta1: { size: number }, v1: { count: number } });
    await addon.deliver([both, widget(`${group}/v1beta1`, { size: 1 })]);
    await eventually(() => east.get({ ...ref, apiVersion: `${group}/v1` }));
    const moved = [both, widget(`${group}/v1`, { count: 2 })];
    expect(actionsOf(await addon.plan(moved))).toEqual(['unchanged', 'change']);
    await addon.deliver(moved);
    const live = await east.get(`Widget.${group}/versions/w`);
    expect([live.metadata.uid, live.spec]).toEqual([uid, { count: 2 }]);
    await addon.isAtRest();
  });

  test('workloads that need no pods are available', async () => {
    const addon = await addonIn('idle');
    const [app, agent] = [deployment('app'), { ...deployment('agent'), kind: 'DaemonSet' }];
    app.spec.replicas = 0;
    await addon.deliver([app, agent]);
    await reportPods(east, objectRef('Deployment/idle/app'));
    await east.patch('DaemonSet/idle/agent', { status: { observedGeneration: 1 } }, 'status');
    await eventually(async () => expect(statusesOf((await addon.ready()).status.conditions).Available).toBe('True'));
  });
});

test('the worst problem keeps its message behind hundreds of waiting copies', async () => {
  const addon = await addonIn('crowded');
  const waiting = Array.from({ length: 210 }, (_, index) => configMap(`m${index}`, {}, { namespace: 'absent' }));
  await addon.apply([...waiting, deployment('bad', { imagePullPolicy: 'Sometimes' })]);
  expect(readyMessage(await addon.ready('Invalid'))).toContain('imagePullPolicy');
});
