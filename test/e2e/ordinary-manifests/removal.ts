import { describe, expect, test } from 'vitest';
import { eventually } from '../../support/eventually.ts';
import { configMap, deployment, inline } from '../../support/manifests.ts';
import { aClaim, openCrd } from '../../support/objects.ts';
import { secretSync } from '../../support/secret-sync.ts';
import { actionsOf, addonIn, east, hub, service, widget, widgetCrd, world } from './setup.ts';

const FINALIZER = 'example.com/cleanup';

describe('removal', () => {
  test('an operator and its RBAC stay until the resource with its finalizer has gone', async () => {
    const addon = await addonIn('order', { deletion: 'Delete' });
    const role = { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'Role', metadata: { name: 'operator' } };
    await addon.deliver([
      widgetCrd('order.example.com', { v1: {} }),
      widget('order.example.com/v1', {}),
      role,
      deployment('operator'),
    ]);
    const resource = await east.patch('Widget.order.example.com/order/w', { metadata: { finalizers: [FINALIZER] } });
    await hub.remove('Addon/order');
    await east.has(resource, { metadata: { deletionTimestamp: expect.any(String) } });
    await world.settle();
    for (const path of [
      'Deployment/order/operator',
      'Role/order/operator',
      'CustomResourceDefinition/widgets.order.example.com',
    ])
      expect((await east.get(path))?.metadata, path).toEqual(
        expect.not.objectContaining({ deletionTimestamp: expect.anything() }),
      );
    expect(await east.get('Deployment/order/operator')).toBeDefined();
    await east.patch(resource, { metadata: { finalizers: null } });
    await hub.lacks('Addon/order');
    expect(await east.get('Deployment/order/operator')).toBeUndefined();
  });

  test('a fail-closed webhook goes in last and out first', async () => {
    const addon = await addonIn('webhook');
    const webhook = {
      name: 'closed.example.com',
      admissionReviewVersions: ['v1'],
      sideEffects: 'None',
      clientConfig: { url: 'https://127.0.0.1:1/' },
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': 'webhook' } },
      rules: [{ apiGroups: ['*'], apiVersions: ['*'], resources: ['*'], operations: ['*'] }],
    };
    const configuration = {
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind: 'ValidatingWebhookConfiguration',
      metadata: { name: 'webhook' },
      webhooks: [webhook],
    };
    await addon.deliver([
      configuration,
      configMap('settings'),
      service('hook', { ports: [{ port: 443 }] }),
      deployment('hook'),
    ]);
    await eventually(() =>
      expect(east.api.create(configMap('probe', {}, { namespace: 'webhook' }), { dryRun: true })).rejects.toThrow(),
    );
    const orderOf = (method) =>
      east
        .writes()
        .filter((request) => request.method === method && request.path.includes('webhook'))
        .map(({ path }) => path.split('/').at(-2));
    expect(orderOf('PATCH').at(-1)).toBe('validatingwebhookconfigurations');
    await world.remove('Addon', 'webhook');
    expect(orderOf('DELETE')[0]).toBe('validatingwebhookconfigurations');
    expect(await east.get('Deployment/webhook/hook')).toBeUndefined();
  });

  test.each(['added first', 'dropped first'])(
    'an object that moves between Addons keeps its uid, when %s',
    async (order) => {
      const namespace = order.replace(' ', '-');
      const [from, to] = [
        await addonIn(namespace),
        await addonIn(`${namespace}-to`, { namespace: { name: namespace } }),
      ];
      const [moving, path] = [configMap('moving', { a: '1' }), `ConfigMap/${namespace}/moving`];
      await Promise.all([from.deliver([configMap('a'), moving]), to.deliver([configMap('b')])]);
      const { uid } = (await east.get(path)).metadata;
      if (order === 'added first') await to.apply([configMap('b'), moving]).then(() => to.ready('OwnedElsewhere'));
      await from.apply([configMap('a')]);
      await to.deliver([configMap('b'), moving]);
      await from.ready();
      expect((await east.get(path)).metadata).toMatchObject({
        uid,
        annotations: { 'kubeferry.dev/policy': `Addon/${namespace}-to` },
      });
    },
  );

  test('an object that is released by its label is left alone', async () => {
    const addon = await addonIn('released');
    await addon.deliver([configMap('a'), configMap('free', { a: '1' })]);
    const released = await east.patch('ConfigMap/released/free', { metadata: { labels: null } });
    await addon.ready('Released');
    await addon.deliver([configMap('a')]);
    await addon.isAtRest();
    expect(await east.get(released)).toEqual(released);
  });

  test('a claim with keep: true outlasts one edit that sets Delete and Removed', async () => {
    const addon = await addonIn('keep');
    const resources = [
      { ...inline({ apiVersion: 'v1', kind: 'PersistentVolumeClaim', ...aClaim({}, { name: 'data' }) }), keep: true },
      inline(configMap('m')),
    ];
    await addon.deliver([], { resources });
    const removed = { resources, deletion: 'Delete', managementState: 'Removed' };
    expect(actionsOf(await addon.plan([], removed))).toEqual(['keep', 'remove']);
    await addon.apply([], removed);
    await east.lacks('ConfigMap/keep/m');
    await world.settle();
    expect((await east.get('PersistentVolumeClaim/keep/data')).metadata.deletionTimestamp).toBeUndefined();
    expect((await world.cli(['orphans', 'list', 'addon/keep'])).stdout).toContain('No orphans');
  });

  test('a finalizer that two Syncs share stays until both have finished', async () => {
    const sync = await secretSync(world, 'shared', { on: [east] });
    const spec = (name) => ({
      sources: [{ apiVersion: 'v1', kind: 'Secret', namespace: 'shared', all: true }],
      targets: { all: true },
      finalizer: FINALIZER,
      namespace: { name, create: true },
    });
    await sync.putSecret({ a: '1' });
    await Promise.all([world.apply('Sync', 'shared', spec('shared')), world.apply('Sync', 'slow', spec('slow'))]);
    await Promise.all([sync.ready(), world.ready('Sync', 'slow')]);
    await east.patch('Secret/slow/s', { metadata: { finalizers: ['example.com/slow'] } });
    await hub.remove(sync.secretRef());
    await east.lacks(sync.secretRef());
    await world.settle();
    expect((await hub.get(sync.secretRef()))?.metadata.finalizers).toEqual([FINALIZER]);
    await east.patch('Secret/slow/s', { metadata: { finalizers: null } });
    await hub.lacks(sync.secretRef());
    await world.remove('Sync', 'slow');
  });

  test("deleting the sources' CRD on the hub leaves every copy, until the Sync lets them go", async () => {
    const sync = await secretSync(world, 'no-crd', { on: [east] });
    const [crd, kind] = [openCrd('gone.example.com', 'Thing', 'things'), 'Thing.gone.example.com'];
    for (const member of [hub, east]) await member.create(crd).then(() => eventually(() => member.list(kind)));
    for (let index = 0; index < 60; index++) await hub.create(`${kind}/no-crd/t${index}`);
    await sync.apply({ sources: [{ apiVersion: 'gone.example.com/v1', kind: 'Thing', all: true }] });
    await sync.ready();
    // The finalizer keeps the kind served, so that every deletion is handled before the CRD has gone.
    await hub.patch(`${kind}/no-crd/t0`, { metadata: { finalizers: [FINALIZER] } });
    await hub.remove(crd);
    await eventually(async () => expect(await hub.list(kind)).toHaveLength(1));
    await world.settle();
    expect(await east.list(kind)).toHaveLength(60);
    await hub.patch(`${kind}/no-crd/t0`, { metadata: { finalizers: null } });
    await hub.lacks(crd);
    await sync.ready('KindNotServed');
    await world.settle();
    expect(await east.list(kind)).toHaveLength(60);
    await world.remove('Sync', 'no-crd');
    expect(await east.list(kind)).toEqual([]);
  });
});
