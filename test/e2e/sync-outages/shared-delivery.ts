import { describe, expect, test } from 'vitest';
import { SOURCE_CONTROLLER } from '../../../shared/controllers/sync/key.ts';
import { eventually } from '../../support/eventually.ts';
import { secretSync } from '../../support/secret-sync.ts';
import { deliveriesOf, intercept, many, uids, world } from './setup.ts';

const { a } = world.targets;
const NAMES = many(4);

const createsDelivery = ({ method, path }) => method === 'POST' && path.endsWith('/deliveries');
const isShared = ({ body }) => body.includes('sharedBy');

async function emptySync(name, spec) {
  const s = await secretSync(world, name, { on: [a] });
  await s.apply(spec);
  await s.ready('SourceNotFound');
  await world.settle();
  return s;
}

/** Creates the sources unseen, and has their keys handled as one batch whose reads end together. */
async function addTogether(s) {
  world.hub.proxy.muteWatches();
  for (const name of NAMES) await s.putSecret({ k: 'v' }, { name });
  world.hub.proxy.requests.length = 0;
  const sourcesRead = () =>
    world.hub.proxy.requests.filter(({ path, status }) => status && path.includes(`/${s.name}/secrets/`));
  const release = intercept(world.hub, async ({ query }) => {
    if (!query.labelSelector?.includes('key-hash')) return;
    release();
    await eventually(() => expect(sourcesRead()).toHaveLength(NAMES.length));
  });
  const keys = NAMES.map((name) => `${s.name}/Secret/${s.name}/${name}`);
  await world.pipeline.services.queue.send(keys.map((key) => ({ controller: SOURCE_CONTROLLER, key, editOnly: true })));
}

/** Leaves what a crash after the first writes does: copies that only the shared Delivery knows. */
async function stopHalfway(s) {
  const restore = intercept(world.hub, (request) =>
    createsDelivery(request) && !isShared(request) ? 'reset' : undefined,
  );
  await addTogether(s);
  for (const name of NAMES) await s.holds(a, { k: 'v' }, name);
  await world.stop();
  restore();
  const members = (await deliveriesOf(s.name)).map(({ spec }) => spec.places.map(({ name }) => name).sort());
  expect(members).toContainEqual(NAMES);
  expect(members.filter(({ length }) => length === 1)).toEqual([]);
}

async function addInFull(s) {
  await addTogether(s);
  await eventually(async () =>
    expect((await deliveriesOf(s.name)).map(({ spec }) => spec.places[0].state)).toEqual(NAMES.map(() => 'synced')),
  );
  const writes = world.hub.proxy.requests.filter(
    ({ method, path }) => method !== 'GET' && path.includes('/deliveries'),
  );
  await world.stop();
  return writes;
}

describe('new sources in one batch', () => {
  test('are recorded by one write before their copies, and one each after', async () => {
    const s = await emptySync('shared-writes');
    const writes = await addInFull(s);
    expect(writes.map(({ method }) => method)).toEqual(['POST', ...NAMES.map(() => 'POST'), 'DELETE']);
    await world.start();
    await s.ready();
  });

  test('that are deleted after a crash lose their copies', async () => {
    const s = await emptySync('shared-sources-gone');
    await stopHalfway(s);
    for (const name of NAMES.slice(1)) await world.hub.remove(s.secretRef(name));
    const [kept] = await s.secretsOn(a);
    await world.start();
    await s.ready();
    expect(uids(await s.secretsOn(a))).toEqual(uids([kept]));
    expect(await deliveriesOf(s.name)).toHaveLength(1);
  });

  test('whose Sync is deleted after a crash lose their copies before it goes', async () => {
    const s = await emptySync('shared-sync-gone');
    await stopHalfway(s);
    const removing = world.remove('Sync', s.name);
    await eventually(async () =>
      expect((await world.hub.get(`Sync/${s.name}`)).metadata.deletionTimestamp).toBeDefined(),
    );
    await world.start();
    await removing;
    expect([await deliveriesOf(s.name), await s.secretsOn(a)]).toEqual([[], []]);
  });

  test('leave nothing if their Sync goes just before they are recorded, and that reply is lost', async () => {
    const s = await emptySync('shared-too-late');
    const arrived = Promise.withResolvers();
    const removed = Promise.withResolvers();
    intercept(world.hub, async (request) => {
      if (!createsDelivery(request) || !isShared(request)) return;
      arrived.resolve();
      await removed.promise;
      return 'lose-reply';
    });
    await addTogether(s);
    await arrived.promise;
    await world.hub.patch(`Sync/${s.name}`, { metadata: { finalizers: null } });
    await world.hub.remove(`Sync/${s.name}`);
    removed.resolve();
    await eventually(() => expect(world.hub.proxy.requests.find(createsDelivery).status).toBe(201));
    await world.stop();
    await world.start();
    await eventually(async () => expect(await deliveriesOf(s.name)).toEqual([]));
    expect(await s.secretsOn(a)).toEqual([]);
  });

  test('are under the brake after a restore of their Deliveries', async () => {
    const s = await emptySync('shared-restored', { maxRemovals: 1 });
    await addInFull(s);
    const before = uids(await s.secretsOn(a));
    for (const name of NAMES) await world.hub.remove(s.secretRef(name));
    for (const { metadata, spec, ...delivery } of await deliveriesOf(s.name)) {
      await world.hub.remove({ ...delivery, metadata });
      const fromAnHourAgo = { ...spec, createdBefore: spec.createdBefore - 3_600_000 };
      const restored = { ...metadata, uid: undefined, resourceVersion: undefined };
      await world.hub.api.create({ ...delivery, metadata: restored, spec: fromAnHourAgo });
    }
    await world.start();
    await s.ready('RemovalHeld');

    for (const name of NAMES) await s.putSecret({ k: 'v' }, { name });
    await s.ready();
    expect(uids(await s.secretsOn(a))).toEqual(before);
    await s.apply({ maxRemovals: 10 });
  });
});
