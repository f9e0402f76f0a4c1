import { describe, expect, test } from 'vitest';
import { eventually } from '../../support/eventually.ts';
import { configMap } from '../../support/manifests.ts';
import { readyMessage } from '../../support/objects.ts';
import { secretSync } from '../../support/secret-sync.ts';
import { addonIn, east, hub, world } from './setup.ts';

const removalBudget = { copies: 2, perSeconds: 3600 };
const NAMES = ['a', 'b', 'c', 'd'];

async function budgeted(name) {
  const sync = await secretSync(world, name, { on: [east] });
  for (const secretName of NAMES)
    await sync.putSecret({ key: '1' }, { name: secretName, metadata: { labels: { share: 'yes' } } });
  await sync.apply({
    removalBudget,
    sources: [{ apiVersion: 'v1', kind: 'Secret', namespace: name, selector: { matchLabels: { share: 'yes' } } }],
  });
  await sync.ready();
  return sync;
}

/** Waits until the budget holds this many copies, sees that they are there, and approves their removal. */
async function approveHeld(kind, name, copyKind, count) {
  await hub.has(`${kind}/${name}`, { status: { heldRemoval: { count, overBudget: true } } });
  expect(readyMessage(await world.ready(kind, name, 'RemovalHeld'))).toContain('exceeds removalBudget (2 in 3600 s');
  await world.settle();
  expect(await east.list(copyKind, name)).toHaveLength(count);
  expect(await world.cli(['approve', `${kind}/${name}`])).toMatchObject({ code: 0 });
  await eventually(async () => expect(await east.list(copyKind, name)).toEqual([]));
}

describe('removalBudget', () => {
  test.each([
    ['deleted', (ref) => hub.remove(ref)],
    ['relabelled', (ref) => hub.patch(ref, { metadata: { labels: null } })],
  ])('it counts sources that are %s one at a time', async (name, drop) => {
    const sync = await budgeted(name);
    for (const secretName of NAMES.slice(0, 2)) {
      await drop(sync.secretRef(secretName));
      await east.lacks(sync.secretRef(secretName));
    }
    for (const secretName of NAMES.slice(2)) await drop(sync.secretRef(secretName));
    await approveHeld('Sync', name, 'Secret', 2);
  });

  test("it holds a deleted policy's copies", async () => {
    await budgeted('whole');
    await hub.remove('Sync/whole');
    await approveHeld('Sync', 'whole', 'Secret', 4);
    await hub.lacks('Sync/whole');
  });

  test('it holds an Addon that is Removed, as plan says', async () => {
    const addon = await addonIn('removed', { removalBudget });
    const objects = NAMES.map((name) => configMap(name));
    await addon.deliver(objects);
    const planned = await addon.plan(objects, { managementState: 'Removed' });
    expect(planned.map(({ action, heldBy }) => `${action} ${heldBy}`)).toEqual(NAMES.map(() => 'remove brake'));
    await addon.apply(objects, { managementState: 'Removed' });
    await approveHeld('Addon', 'removed', 'ConfigMap', 4);
  });

  test('a source that comes back ends the hold', async () => {
    const sync = await budgeted('undone');
    await hub.patch('Sync/undone', { spec: { removalBudget: { copies: 0 } } });
    await sync.ready();
    const { uid } = (await east.get(sync.secretRef('a'))).metadata;
    await hub.remove(sync.secretRef('a'));
    await sync.ready('RemovalHeld');
    await sync.putSecret({ key: '2' }, { name: 'a', metadata: { labels: { share: 'yes' } } });
    expect((await sync.holds(east, { key: '2' }, 'a')).metadata.uid).toBe(uid);
    await sync.ready();
    await hub.patch('Sync/undone', { spec: { removalBudget: null } });
  });
});
