import { describe, expect, test } from 'vitest';
import { deployment, inline } from '../../support/manifests.ts';
import { encoded, objectRef } from '../../support/objects.ts';
import { secretSync } from '../../support/secret-sync.ts';
import { actionsOf, addonIn, containerOf, east, pathsOf, secret, world } from './setup.ts';

const applyOn = (namespace, objects, ...flags) =>
  east.kubectl(['apply', '-n', namespace, '-f', '-', ...flags], inline(...objects).manifests);

describe('taking over from kubectl', () => {
  test.each([
    ['client-side', []],
    ['server-side', ['--server-side']],
  ])('what a %s apply set and we do not is gone, and the rest stays', async (name, flags) => {
    const addon = await addonIn(name, { existing: 'Overwrite' });
    const env = [
      { name: 'KEPT', value: '1' },
      { name: 'DROPPED', value: '2' },
    ];
    await applyOn(
      name,
      [
        deployment('app', { env, livenessProbe: { httpGet: { port: 80 } } }),
        secret('s', { stringData: { kept: '1', dropped: '2' } }),
      ],
      ...flags,
    );
    const app = await east.api.patch(
      objectRef(`Deployment/${name}/app`),
      { spec: { minReadySeconds: 7 } },
      { fieldManager: 'operator' },
    );

    const next = [
      deployment('app', { env: env.slice(0, 1), livenessProbe: { tcpSocket: { port: 80 } } }),
      secret('s', { stringData: { kept: '1' } }),
    ];
    const planned = await addon.plan(next);
    expect(actionsOf(planned)).toEqual(['adopt', 'adopt']);
    expect(pathsOf(planned)).toEqual(
      expect.arrayContaining(['removed data.dropped', 'removed spec.template.spec.containers[0].env[1].name']),
    );
    expect(await east.get(app)).toEqual(app);

    await addon.deliver(next);
    const live = await east.has(app, {
      metadata: { uid: app.metadata.uid, generation: app.metadata.generation + 1 },
      spec: { minReadySeconds: 7 },
    });
    expect([containerOf(live).env, containerOf(live).livenessProbe.httpGet]).toEqual([env.slice(0, 1), undefined]);
    const { data, metadata } = await east.get(`Secret/${name}/s`);
    expect(data).toEqual(encoded({ kept: '1' }));
    expect(Object.keys(metadata.annotations).filter((key) => key.startsWith('kubectl'))).toEqual([]);
    await addon.isAtRest();
  });

  test('a Sync drops the keys of an earlier apply too', async () => {
    const sync = await secretSync(world, 'sync-over', { on: [east] });
    await applyOn('sync-over', [secret('s', { stringData: { old: '1' } })]);
    await sync.putSecret({ fresh: '2' });
    await sync.apply({ existing: 'Overwrite' });
    await sync.holds(east, { fresh: '2' });
  });

  test('a refused take-over leaves the object exactly as it was', async () => {
    const addon = await addonIn('refused', { existing: 'Overwrite' });
    await applyOn('refused', [deployment('app')]);
    const before = await east.get('Deployment/refused/app');
    await addon.apply([deployment('app', { imagePullPolicy: 'Sometimes' })]);
    await addon.ready('Invalid');
    expect(await east.get(before)).toEqual(before);
  });

  test('AdoptIfIdentical takes what is only spelled otherwise, and nothing else', async () => {
    const addon = await addonIn('spelling', { existing: 'AdoptIfIdentical' });
    const container = {
      env: [{ name: 'EMPTY', value: '' }],
      args: [],
      resources: { requests: { cpu: 0.5, memory: '1024Mi' }, limits: { cpu: '1000m' } },
    };
    await applyOn('spelling', [deployment('same', container), deployment('other', { ...container, image: 'app:0' })]);
    const [same, other] = [await east.get('Deployment/spelling/same'), await east.get('Deployment/spelling/other')];
    const objects = [deployment('same', container), deployment('other', container)];
    expect(actionsOf(await addon.plan(objects))).toEqual(['adopt', 'refuse']);
    await addon.apply(objects);
    await addon.ready('AlreadyExists');
    const adopted = await east.has(same, {
      metadata: { uid: same.metadata.uid, annotations: { 'kubeferry.dev/policy': 'Addon/spelling' } },
    });
    expect(adopted.spec).toEqual(same.spec);
    expect(await east.get(other)).toEqual(other);
  });
});
