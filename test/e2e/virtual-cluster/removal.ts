import { describe, expect, test, vi } from 'vitest';
import { eventually } from '../../support/eventually.ts';
import { aClaim, readyMessage } from '../../support/objects.ts';
import { host, hub, other, world } from './setup.ts';

const spec = { virtual: 'other-api', host: 'east', namespace: 'vault', sync: ['-services'] };
const claim = (name) => `PersistentVolumeClaim/live/${name}`;
const copy = (name) => `PersistentVolumeClaim/vault/${name}-x-live-x-safe`;

async function start(settings) {
  await world.apply('VirtualCluster', 'safe', { ...spec, ...settings });
  await world.ready('VirtualCluster', 'safe');
}

/** No controller lifts the claim's protection in this virtual cluster. */
async function deleteClaim(name) {
  await other.patch(claim(name), { metadata: { finalizers: null } });
  await other.remove(claim(name));
}

describe('keeping the data', () => {
  test('with deletion: Keep a claim survives its VirtualCluster, the control Service and an empty cluster', async () => {
    await host.namespaceForPods('vault');
    await host.create('Service/vault/safe', { spec: { ports: [{ name: 'https', port: 443 }] } });
    await start({ deletion: 'Keep', controlService: 'safe' });
    const { uid } = (await host.has(copy('data'), { metadata: { ownerReferences: [{ name: 'safe' }] } })).metadata;
    await world.remove('VirtualCluster', 'safe');
    expect((await host.get(copy('data'))).metadata.ownerReferences).toBeUndefined();

    await world.apply('VirtualCluster', 'safe', { ...spec, virtual: 'team-api' });
    await world.ready('VirtualCluster', 'safe', 'VirtualClusterReplaced');
    await world.remove('VirtualCluster', 'safe');
    await start();
    await world.settle();
    expect((await host.get(copy('data'))).metadata).toMatchObject({ uid });
  });

  test("the budget holds a tenant's deletions beyond it, until a claim is made again or a person approves", async () => {
    await start({ removalBudget: { copies: 1, perSeconds: 3600 } });
    for (const name of ['a', 'b', 'c']) await other.create(claim(name), aClaim());
    const [, , { metadata }] = await Promise.all(['a', 'b', 'c'].map((name) => host.has(copy(name))));
    await deleteClaim('a');
    await host.lacks(copy('a'));
    await Promise.all(['b', 'c'].map(deleteClaim));
    await hub.has('VirtualCluster/safe', { status: { heldRemoval: { count: 2 } } });
    expect(readyMessage(await world.ready('VirtualCluster', 'safe', 'RemovalHeld'))).toContain(
      'run "kubeferry approve virtualcluster/safe"',
    );
    expect((await world.cli(['verify', 'virtualcluster/safe'])).stdout).toContain('held by the removal brake');

    await other.create(claim('c'), aClaim());
    await hub.has('VirtualCluster/safe', { status: { heldRemoval: { count: 1 } } });
    expect((await host.get(copy('b'))).metadata.deletionTimestamp).toBeUndefined();
    const { stdout } = await world.cli(['approve', 'virtualcluster/safe', '-o', 'json']);
    expect(JSON.parse(stdout).copies).toMatchObject([{ target: 'east', object: { name: 'b-x-live-x-safe' } }]);
    await host.lacks(copy('b'));
    await world.ready('VirtualCluster', 'safe');
    expect((await host.get(copy('c'))).metadata.uid).toBe(metadata.uid);
  });

  test('it holds the deletion of the VirtualCluster too', async () => {
    await hub.remove('VirtualCluster/safe');
    await world.ready('VirtualCluster', 'safe', 'RemovalHeld');
    await world.settle();
    expect((await host.get(copy('data'))).metadata.deletionTimestamp).toBeUndefined();
    expect((await world.cli(['approve', 'virtualcluster/safe'])).stdout).toContain('Approved the removal of 2 copies');
    await hub.lacks('VirtualCluster/safe');
    expect(await host.list('PersistentVolumeClaim', 'vault')).toEqual([]);
  });
});

test('an object that is created as its VirtualCluster goes, by a handler that never learns of it, is swept up', async () => {
  await start();
  await world.settle();
  const { queue } = world.pipeline.services;
  using timers = vi.spyOn(queue, 'at');
  const [arrived, deleted] = [Promise.withResolvers(), Promise.withResolvers()];
  const lift = host.proxy.intercept(async ({ method, body }) => {
    if (method !== 'POST' || !body.includes('late-x-live-x-safe')) return undefined;
    arrived.resolve();
    await deleted.promise;
    return 'lose-reply';
  });
  await other.create(claim('late'), aClaim());
  await arrived.promise;
  await world.remove('VirtualCluster', 'safe');
  deleted.resolve();
  await host.has(copy('late'));
  lift();
  await world.settle();
  expect(await host.get(copy('late'))).toBeDefined();

  // The timers are three minutes off, so the test fires them.
  await queue.fire(
    timers.mock.calls.map(([message]) => message).filter(({ controller }) => controller === 'virtual-sweep'),
  );
  await eventually(async () => expect(await host.list('PersistentVolumeClaim', 'vault')).toEqual([]));
});
