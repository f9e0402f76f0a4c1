import { readFile } from 'node:fs/promises';
import { describe, expect, test } from 'vitest';
import { refOf, SECRET } from '../../../shared/api/object.ts';
import { eventually } from '../../support/eventually.ts';
import { mutateDeployments } from '../../support/mutating-webhook.ts';
import { encoded, readyMessage } from '../../support/objects.ts';
import { secretSync } from '../../support/secret-sync.ts';
import { deployment, sourcesFor, world } from './setup.ts';

describe('a change', () => {
  test.each(['made', 'adopted'])(
    'removes what the source dropped and keeps what others added, on a copy that we %s',
    async (origin) => {
      const { a } = world.targets;
      const s = await secretSync(world, `merge-${origin}`, { on: [a] });
      const metadata = { labels: { x: '1', y: '1' } };
      if (origin === 'adopted')
        await a.api.create(
          { ...SECRET, metadata: { ...s.secretRef(), ...metadata }, data: encoded({ x: '1', y: '1' }) },
          { fieldManager: 'earlier' },
        );
      await s.putSecret({ x: '1', y: '1' }, { metadata });
      await s.apply({ existing: 'AdoptIfIdentical' });
      await s.ready();
      await a.api.patch(
        s.secretRef(),
        { data: encoded({ z: '1' }), metadata: { labels: { z: '1' } } },
        { fieldManager: 'someone' },
      );

      await s.putSecret({ x: '1' }, { metadata: { labels: { x: '1' } } });
      const copy = await s.holds(a, { x: '1', z: '1' });
      expect(Object.keys(copy.metadata.labels).sort()).toEqual(['kubeferry.dev/installation', 'x', 'z']);
      await s.putSecret({});
      await s.holds(a, { z: '1' });
    },
  );

  test('by hand on a target is repaired: an edit, a removed key, removed marks, a deletion', async () => {
    const { a } = world.targets;
    const s = await secretSync(world, 'drift', { on: [a] });
    await s.putSecret({ x: '1', y: '1' });
    await s.apply();
    await s.ready();
    for (const patch of [
      { data: encoded({ x: 'bad' }) },
      { data: { y: null } },
      { metadata: { labels: null, annotations: null }, data: null },
    ]) {
      await a.api.patch(s.secretRef(), patch, { fieldManager: 'someone' });
      expect((await s.holds(a, { x: '1', y: '1' })).metadata.labels).toHaveProperty(['kubeferry.dev/installation']);
    }
    await a.remove(s.secretRef());
    await s.holds(a, { x: '1', y: '1' });
  });

  test('of an immutable field is reported, with one dead letter, and made under Recreate', async () => {
    const { a } = world.targets;
    const s = await secretSync(world, 'retyped', { on: [a] });
    await s.putSecret({ k: 'v' });
    await s.apply();
    await s.ready();
    await world.stop();
    await world.hub.remove(s.secretRef());
    const tls = { 'tls.crt': 'c', 'tls.key': 'k' };
    await s.putSecret(tls, { type: 'kubernetes.io/tls' });
    await world.start();

    expect(readyMessage(await s.ready('Immutable'))).toMatch(/type cannot be changed in place.*Recreate/);
    expect((await world.hub.event(`Secret/${s.name}/s`, 'Immutable')).type).toBe('Warning');
    await world.resync();
    const dead = await world.queueDepth('dead');
    await world.resync();
    expect([dead > 0, await world.queueDepth('dead')]).toEqual([true, dead]);
    expect((await s.holds(a, { k: 'v' })).type).toBe('Opaque');
    await s.apply({ immutable: 'Recreate' });
    expect((await s.holds(a, tls)).type).toBe('kubernetes.io/tls');
  });

  test('to an immutable copy is undone under Recreate, but an invalid replacement never costs the old one', async () => {
    const { a } = world.targets;
    const s = await secretSync(world, 'frozen', { on: [a] });
    await s.putSecret({ k: 'right' }, { immutable: true });
    await s.apply({ immutable: 'Recreate' });
    const { labels, annotations } = (await s.holds(a, { k: 'right' })).metadata;
    await s.ready();
    await world.stop();
    await a.remove(s.secretRef());
    await s.putSecret({ k: 'wrong' }, { immutable: true, metadata: { labels, annotations }, on: a });
    await world.start();
    const replaced = await s.holds(a, { k: 'right' });

    // A TLS Secret needs tls.crt and tls.key.
    await s.apply({ immutable: 'Recreate', overrides: [{ merge: { type: 'kubernetes.io/tls' } }] });
    await s.ready('Invalid');
    expect((await a.api.get(s.secretRef())).metadata.uid).toBe(replaced.metadata.uid);
  });

  test("by the target's admission is no drift, but a real fight over a field is reported and slowed", async () => {
    const { a } = world.targets;
    const s = await secretSync(world, 'admission', { on: [a] });
    const containers = '/spec/template/spec/containers';
    await mutateDeployments(a, s.name, ({ spec }) => [
      { op: 'replace', path: `${containers}/0/image`, value: 'mirror.example.com/app:1' },
      ...(spec.template.spec.containers.length > 1
        ? []
        : [{ op: 'add', path: `${containers}/-`, value: { name: 'sidecar', image: 'sidecar' } }]),
    ]);
    const probe = deployment({ name: 'probe', namespace: s.name });
    await eventually(async () =>
      expect((await a.api.create(probe, { dryRun: true })).spec.template.spec.containers).toHaveLength(2),
    );
    const source = await s.put(deployment({ name: 'web' }));
    await s.apply({ sources: sourcesFor([source]) });
    await s.ready();
    await a.api.patch(
      refOf(source),
      { status: { replicas: 2 } },
      { subresource: 'status', fieldManager: 'controller' },
    );
    await world.settle();
    world.hub.proxy.requests.length = 0;

    for (let round = 0; round < 10; round++) await world.resync();
    expect(s.writesTo(a)).toHaveLength(1);
    expect(world.hub.writes().filter(({ path }) => !/leases|kubeferry-checkpoint/.test(path))).toEqual([]);
    expect((await a.api.get(refOf(source))).spec.template.spec.containers.map(({ image }) => image)).toEqual([
      'mirror.example.com/app:1',
      'sidecar',
    ]);

    const fought = await eventually(async () => {
      await a.api.patch(refOf(source), { spec: { replicas: 9 } }, { fieldManager: 'autoscaler' });
      const sync = await world.get('Sync', s.name);
      expect(readyMessage(sync)).toMatch(/keeps being changed by autoscaler; repairs are slowed/);
      return sync;
    });
    expect(fought.status.waiting).toBe(1);
    expect(s.writesTo(a).length).toBeLessThanOrEqual(8);
  });

  test('costs one write per target and at most two Delivery writes, and at rest nothing is written', async () => {
    const { a, b } = world.targets;
    const s = await secretSync(world, 'cost');
    await s.putSecret({ k: '1' });
    await s.apply();
    await s.ready();
    await world.settle();
    const audited = async ({ auditLogPath }) =>
      (await readFile(auditLogPath, 'utf8'))
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line))
        .filter(
          ({ stage, userAgent, verb }) =>
            stage === 'ResponseComplete' && userAgent === 'kubeferry' && !['get', 'list', 'watch'].includes(verb),
        )
        .filter(({ requestURI }) => !requestURI.includes('fieldManager=person'))
        .map(({ objectRef }) => (objectRef.resource === 'configmaps' ? objectRef.name : objectRef.resource));
    const writesDuring = async (action) => {
      const before = await Promise.all([world.hub, a, b].map(audited));
      await action();
      const after = await Promise.all([world.hub, a, b].map(audited));
      return after.map((all, index) => all.slice(before[index].length));
    };
    const ownRecords = (resource) => resource === 'leases' || resource === 'kubeferry-checkpoint';

    const [hub, ...targets] = await writesDuring(async () => {
      await s.putSecret({ k: '2' });
      await Promise.all([s.holds(a, { k: '2' }), s.holds(b, { k: '2' })]);
      await world.settle();
    });
    expect(targets).toEqual([['secrets'], ['secrets']]);
    expect(hub.filter((resource) => !ownRecords(resource))).toEqual(['deliveries']);

    const atRest = await writesDuring(async () => {
      const renewals = () => world.hub.writes().filter(({ path }) => path.includes('/leases/')).length;
      const start = renewals();
      await world.resync();
      await eventually(() => expect(renewals()).toBeGreaterThan(start + 1));
    });
    expect(atRest.map((writes) => writes.filter((resource) => !ownRecords(resource)))).toEqual([[], [], []]);
  });
});
