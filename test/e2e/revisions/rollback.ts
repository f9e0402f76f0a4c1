import { expect, test } from 'vitest';
import { configMap, inline } from '../../support/manifests.ts';
import { canary, hub, json, messageOf, policy, prod, refusal, secretsSync, stages, world } from './setup.ts';

test('a rotated Secret is rolled back across the fleet with its source untouched, until the next edit', async () => {
  const sync = await secretsSync('rotated', { rollout: stages({ approval: true }) });
  await sync.put('good-certificate');
  await sync.apply();
  await sync.at(1, 'AwaitingApproval');
  expect(await refusal('rollback', 'rotated')).toContain('has no earlier revision; it has 1');
  await json('approve', 'rotated', '--stage', 'prod');
  await sync.at(1);
  const source = await sync.put('bad-certificate');
  await sync.at(2, 'AwaitingApproval');
  await json('approve', 'rotated', '--stage', 'prod');
  const { metadata } = await sync.at(2);

  expect(await refusal('rollback', 'rotated', '--to', '7')).toContain('has no revision 7; it has 1, 2');
  const dryRun = await json('rollback', 'rotated', '--dry-run');
  expect(dryRun).toMatchObject({ from: 2, to: 1, results: [{ action: 'change' }, { action: 'change' }] });
  expect((await world.get('Sync', 'rotated')).metadata).toEqual(metadata);
  await json('rollback', 'rotated');
  for (const member of [canary, prod]) await sync.holds(member, 'good-certificate');
  const rolledBack = await sync.at(2, 'RolledBack');
  expect(messageOf(rolledBack)).toBe('revision 2 is rolled back to revision 1; the next change ends this');
  expect([rolledBack.metadata.generation, await hub.get(source)]).toEqual([metadata.generation, source]);
  await prod.remove('Secret/rotated/tls');
  await sync.holds(prod, 'good-certificate');

  const history = await json('history', 'rotated');
  expect(history.revisions).toMatchObject([{ targets: ['canary', 'prod'] }, { current: true, rolledBack: true }]);
  const onHub = await Promise.all(['Sync', 'Event', 'Delivery'].map((kind) => hub.list(kind)));
  const shown = JSON.stringify([history, dryRun, onHub, world.logs]);
  for (const value of ['good-certificate', 'bad-certificate'])
    expect(shown).not.toMatch(new RegExp(`${value}|${btoa(value)}`));

  await sync.put('better-certificate');
  expect((await sync.at(3, 'AwaitingApproval')).status.rollback).toBeUndefined();
  await sync.holds(canary, 'better-certificate');
  await sync.holds(prod, 'good-certificate');

  await json('rollback', 'rotated', '--to', '1');
  await sync.holds(canary, 'good-certificate');
  await json('rollback', 'rotated', '--to', '3');
  await sync.at(3, 'AwaitingApproval');
  await sync.holds(canary, 'better-certificate');
  await sync.holds(prod, 'good-certificate');
});

test('a rollback brings back a deleted source, and takes off one that was added', async () => {
  const sync = await secretsSync('members', { revisionHistoryLimit: 5 });
  await sync.put('one', 'deleted');
  await sync.apply();
  await sync.at(1);
  await sync.put('two', 'added');
  await sync.at(2);
  await hub.remove('Secret/members/deleted');
  await sync.at(3);
  await json('rollback', 'members', '--to', '1');
  await sync.holds(prod, 'one', 'deleted');
  await prod.lacks('Secret/members/added');
  expect((await sync.at(3, 'RolledBack')).status).toMatchObject({ synced: 2, waiting: 0, held: 0 });
});

test("a rollback uses a ConfigMap's old content, leaves kept objects, and waits for the brake", async () => {
  const manifests = (...names) =>
    hub.put('ConfigMap/kubeferry-system/braked', {
      data: { 'all.yaml': inline(...names.map((name) => configMap(name))).manifests },
    });
  const addon = policy('Addon', 'braked', { maxRemovals: 3 });
  const fromHub = { configMap: { name: 'braked' } };
  await manifests('a');
  await addon.apply({ resources: [fromHub] });
  await addon.at(1);
  await manifests('a', 'b', 'c');
  await addon.at(2);
  await addon.apply({ resources: [fromHub, { ...inline(configMap('kept')), keep: true }] });
  await addon.at(3);

  await json('rollback', 'addon/braked', '--to', '1');
  await addon.at(3, 'RemovalHeld');
  expect(await prod.list('ConfigMap', 'braked')).toHaveLength(4);
  expect(await json('approve', 'addon/braked')).toMatchObject({ removals: 4 });
  await addon.at(3, 'RolledBack');
  expect((await prod.list('ConfigMap', 'braked')).map(({ metadata }) => metadata.name)).toEqual(['a', 'kept']);
});
