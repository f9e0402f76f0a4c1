import { describe, expect, onTestFinished, test } from 'vitest';
import { NAMESPACE, refOf, SECRET } from '../../../shared/api/object.ts';
import { eventually } from '../../support/eventually.ts';
import { readyMessage } from '../../support/objects.ts';
import { secretSync } from '../../support/secret-sync.ts';
import { deployment, world } from './setup.ts';

describe('a Sync', () => {
  test("follows its own spec, its sources' labels and its Targets' labels", async () => {
    const { a, b } = world.targets;
    const s = await secretSync(world, 'follow');
    const spec = {
      sources: [{ ...SECRET, selector: { matchLabels: { follow: 'yes' } } }],
      targets: { selector: { matchLabels: { env: 'prod' } } },
    };
    await s.putSecret({ k: 'v' }, { metadata: { labels: { follow: 'yes' } } });
    await s.apply(spec);
    await s.holds(a, { k: 'v' });

    await world.hub.kubectl(['label', 'target', 'b', 'env=prod', '--overwrite']);
    await s.holds(b, { k: 'v' });
    await world.hub.kubectl(['label', 'target', 'b', 'env=dev', '--overwrite']);
    await s.holds(b, undefined);

    await s.apply({ ...spec, namespace: { name: 'follow-moved', create: true } });
    await s.holds(a, undefined);
    const moved = { ...s.secretRef(), namespace: 'follow-moved' };
    expect(await a.api.get(moved)).toBeDefined();
    await s.putSecret({ k: 'v' });
    await eventually(async () => expect(await a.api.get(moved)).toBeUndefined());
  });

  test('writes nothing while suspended, and catches up after', async () => {
    const { a } = world.targets;
    const s = await secretSync(world, 'suspended', { on: [a] });
    await s.putSecret({ k: '1' });
    await s.putSecret({ k: '1' }, { name: 'doomed' });
    await s.putSecret({ k: '1' }, { name: 'drifting' });
    await s.apply();
    await s.ready();
    await s.apply({ suspend: true });
    await s.ready('Suspended');
    await s.putSecret({ k: '2' });
    await world.hub.remove(s.secretRef('doomed'));
    await a.remove(s.secretRef('drifting'));
    await world.resync();
    expect(s.writesTo(a)).toHaveLength(3);

    await s.apply();
    await Promise.all([s.holds(a, { k: '2' }), s.holds(a, undefined, 'doomed'), s.holds(a, { k: '1' }, 'drifting')]);
  });

  test('keeps Namespaces unless told otherwise, and anything under deletion: Keep', async () => {
    const { a } = world.targets;
    const s = await secretSync(world, 'kept', { on: [] });
    await s.putSecret({ k: 'v' });
    await s.putSecret({ k: 'v' }, { name: 'stays' });
    const targets = { names: ['a'] };
    await s.apply({ targets, sources: [{ ...NAMESPACE, name: s.name }, s.secretRef()] });
    await s.ready();
    await world.remove('Sync', s.name);
    expect(await s.secretsOn(a)).toEqual([]);
    expect((await a.api.get({ ...NAMESPACE, name: s.name })).status.phase).toBe('Active');

    await s.apply({ targets, sources: [s.secretRef('stays')], deletion: 'Keep' });
    await s.ready();
    await world.remove('Sync', s.name);
    expect(await s.secretsOn(a)).toHaveLength(1);
  });

  test('with a finalizer holds the source until its copies are gone, and lifts it when deleted', async () => {
    const { a } = world.targets;
    const s = await secretSync(world, 'finalized', { on: [a] });
    await s.putSecret({ k: 'v' });
    await s.putSecret({ k: 'v' }, { name: 'other' });
    await s.apply({ finalizer: 'example.com/copies' });
    await s.ready();
    await a.api.patch(s.secretRef(), { metadata: { finalizers: ['example.com/local'] } }, { fieldManager: 'someone' });
    await world.hub.remove(s.secretRef());
    await s.ready('Terminating');
    expect((await world.hub.api.get(s.secretRef())).metadata.finalizers).toEqual(['example.com/copies']);

    await a.api.patch(s.secretRef(), { metadata: { finalizers: null } });
    await s.holds(world.hub, undefined);
    await world.remove('Sync', s.name);
    expect((await world.hub.api.get(s.secretRef('other'))).metadata.finalizers).toBeUndefined();
  });

  test('with a finalizer that the hub does not let it set names the permission, and copies nothing', async () => {
    const { a } = world.targets;
    const s = await secretSync(world, 'unpermitted', { on: [a] });
    const source = await s.put(deployment({ name: 'web' }));
    await s.apply({ sources: [refOf(source)], finalizer: 'example.com/copies' });
    expect(readyMessage(await s.ready('Forbidden'))).toMatch(/on the hub: permission to patch deployments is missing/);
    expect(s.writesTo(a)).toEqual([]);
  });

  test('that moves its copies leaves the old ones where the rollout has not arrived', async () => {
    const { a, b } = world.targets;
    const s = await secretSync(world, 'staged');
    const rollout = { stages: [{ name: 'canary', targets: { names: ['a'] } }] };
    await s.putSecret({ k: 'v' });
    await s.apply({ rollout });
    await s.ready();
    await b.api.create({ ...NAMESPACE, metadata: { name: 'staged-new' } });
    await s.apply({ rollout, namespace: { name: 'staged-new' } });
    await s.holds(a, undefined);
    await world.settle();
    expect(await s.secretsOn(b)).toHaveLength(1);

    await a.api.create({ ...NAMESPACE, metadata: { name: 'staged-new' } });
    await s.holds(b, undefined);
    expect(await b.api.get({ ...s.secretRef(), namespace: 'staged-new' })).toBeDefined();
  });

  test("never selects the Targets' credentials, or an explicit-only Target, by accident", async () => {
    const { a, b } = world.targets;
    const s = await secretSync(world, 'careful');
    const explicitOnly = (value) => world.register('b', { explicitOnly: value });
    await explicitOnly(true);
    onTestFinished(() => explicitOnly(false));
    await s.putSecret({ k: 'v' }, { metadata: { labels: { 'kubeferry.dev/target-credentials': 'true' } } });
    await s.apply({
      sources: [{ ...SECRET, selector: { matchLabels: { 'kubeferry.dev/target-credentials': 'true' } } }],
      targets: { all: true },
    });
    expect((await s.ready()).status).toMatchObject({ sources: 1, targets: 1 });
    expect([(await s.secretsOn(a)).length, (await s.secretsOn(b)).length]).toEqual([1, 0]);
  });

  test('from the examples works as it is', async () => {
    const { a, b } = world.targets;
    await world.hub.kubectl(['apply', '-f', 'examples/quickstart/', '-f', 'examples/sync/']);
    await world.hub.kubectl([
      'wait',
      'sync',
      'api-token',
      'shared-settings',
      'on-call-role',
      '--for=condition=Ready',
      '--timeout=60s',
    ]);
    expect(await a.kubectl(['get', 'secret', 'api-token', '-n', 'ingress', '-o', 'jsonpath={.data.token}'])).toBe(
      btoa('change-me'),
    );
    expect(await b.kubectl(['get', 'configmap', 'regions', '-n', 'shared', '-o', 'jsonpath={.data.primary}'])).toBe(
      'eu-west-1',
    );
    await world.hub.kubectl(['delete', 'sync', 'api-token', 'shared-settings', 'on-call-role']);
    expect(await a.kubectl(['get', 'clusterrole', 'on-call', '-o', 'name'])).toContain('on-call');
  });
});
