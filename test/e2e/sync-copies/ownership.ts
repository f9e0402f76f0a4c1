import { describe, expect, test } from 'vitest';
import { refOf } from '../../../shared/api/object.ts';
import { readyMessage } from '../../support/objects.ts';
import { secretSync } from '../../support/secret-sync.ts';
import { world } from './setup.ts';

describe('ownership', () => {
  test("a stranger's object is untouched and reported, and the copy appears once it has gone", async () => {
    const { a, b } = world.targets;
    const s = await secretSync(world, 'stranger');
    const stranger = await s.putSecret({ k: 'theirs' }, { on: a });
    await s.putSecret({ k: 'ours' });
    await s.apply({ existing: 'AdoptIfIdentical' });

    const sync = await s.ready('AlreadyExists');
    expect(readyMessage(sync)).toMatch(/Secret stranger\/s on a has other content and was left alone/);
    expect(await world.hub.kubectl(['get', 'sync', s.name])).toMatch(
      /SYNCED +WAITING +FAILED.*\nstranger +False +1 +2 +1 +1 +0 /,
    );
    await world.hub.event(`Secret/${s.name}/s`, 'AlreadyExists');
    await s.holds(b, { k: 'ours' });
    expect(await a.api.get(s.secretRef())).toEqual(stranger);

    await a.remove(s.secretRef());
    await s.holds(a, { k: 'ours' });
    await s.ready();
  });

  test('an object with more in it than the source is not identical', async () => {
    const { a } = world.targets;
    const s = await secretSync(world, 'superset', { on: [a] });
    const policy = (spec) => ({
      apiVersion: 'networking.k8s.io/v1',
      kind: 'NetworkPolicy',
      metadata: { name: 'x' },
      spec,
    });
    const stranger = await s.put(policy({ podSelector: { matchLabels: { app: 'db' } }, ingress: [{}] }), a);
    await s.apply({ sources: [refOf(await s.put(policy({ podSelector: {} })))], existing: 'AdoptIfIdentical' });
    await s.ready('AlreadyExists');
    expect(await a.api.get(refOf(stranger))).toEqual(stranger);
  });

  test("deleting a Sync never deletes the stranger's object that it was waiting on", async () => {
    const { a } = world.targets;
    const s = await secretSync(world, 'bystander', { on: [a] });
    const stranger = await s.putSecret({ k: 'theirs' }, { on: a });
    await s.putSecret({ k: 'ours' });
    await s.apply();
    await s.ready('AlreadyExists');
    await world.remove('Sync', s.name);
    expect(await a.api.get(s.secretRef())).toEqual(stranger);
  });

  test('of two Syncs that claim one place the second waits, even under Overwrite, and takes over when the first goes', async () => {
    const { a } = world.targets;
    const first = await secretSync(world, 'first', { on: [a] });
    const second = await secretSync(world, 'second', { on: [a] });
    await first.putSecret({ k: 'first' });
    await second.putSecret({ k: 'second' });
    await first.apply();
    await first.ready();
    await second.apply({ namespace: { name: 'first' }, existing: 'Overwrite' });

    expect(readyMessage(await second.ready('OwnedElsewhere'))).toContain('belongs to Sync/first');
    await first.holds(a, { k: 'first' });
    await world.remove('Sync', 'first');
    await first.holds(a, { k: 'second' });
  });

  test('our own mark is reclaimed when the Delivery is lost', async () => {
    const { a } = world.targets;
    const s = await secretSync(world, 'reclaim', { on: [a] });
    await s.putSecret({ k: 'v' });
    await s.apply();
    await s.ready();
    const copy = await a.api.get(s.secretRef());
    await world.hub.kubectl(['delete', 'deliveries', '-n', 'kubeferry-system', '-l', `kubeferry.dev/policy=${s.name}`]);
    await s.putSecret({ k: 'w' });
    expect((await s.holds(a, { k: 'w' })).metadata.uid).toBe(copy.metadata.uid);
  });
});
