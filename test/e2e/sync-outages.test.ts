import { SendMessageCommand } from '@aws-sdk/client-sqs';
import { afterEach, describe, expect, onTestFinished, test } from 'vitest';
import { addTarget } from '../../infra/kubernetes/targets.ts';
import { CRD, NAMESPACE, refOf, SECRET } from '../../shared/api/object.ts';
import { syncKind } from '../../shared/controllers/sync/index.ts';
import { reconcileKey } from '../../shared/delivery/copies/reconcile.ts';
import { DELIVERIES } from '../../shared/delivery/inventory/deliveries.ts';
import { writeStatus } from '../../shared/kube/updates.ts';
import { createContextFactory } from '../../shared/runtime/context.ts';
import { eventually } from '../support/eventually.ts';
import { openCrd, readyMessage } from '../support/objects.ts';
import { startProxy } from '../support/proxy.ts';
import { secretSync } from '../support/secret-sync.ts';
import { useWorld } from '../support/world.ts';

const world = useWorld({ targets: { a: { controllerManager: ['namespace-controller'] }, b: {} } });

afterEach(async () => {
  for (const member of Object.values(world.targets)) member.proxy.restore();
  if (!world.pipeline) await world.start();
});

const many = (count) => Array.from({ length: count }, (_, index) => `s${index}`);
const uids = (objects) => objects.map(({ metadata }) => metadata.uid);
const deliveriesOf = (name) => world.hub.api.list({ ...DELIVERIES, labelSelector: `kubeferry.dev/policy=${name}` });
const deletesOn = (member, s) => s.writesTo(member).filter(({ method }) => method === 'DELETE');

function intercept(member, interceptor) {
  const remove = member.proxy.intercept(interceptor);
  onTestFinished(remove);
  return remove;
}

async function extraTarget(name, registration) {
  await addTarget(world.hub.api, { name, ...registration });
  onTestFinished(() => world.remove('Target', name));
}

describe('removal', () => {
  test('never follows from an error on the hub', async () => {
    const { a } = world.targets;
    const s = await secretSync(world, 'hub-errors', { on: [a] });
    await world.hub.api.create(openCrd('example.com', 'Sprocket', 'sprockets'));
    await a.api.create(openCrd('example.com', 'Sprocket', 'sprockets'));
    const sprocket = await eventually(() =>
      s.put({ apiVersion: 'example.com/v1', kind: 'Sprocket', metadata: { name: 'x' } }),
    );
    for (const name of many(3)) await s.putSecret({ k: 'v' }, { name });
    await s.apply({ sources: [{ ...SECRET, namespace: s.name, all: true }, refOf(sprocket)] });
    await s.ready();
    const before = uids(await s.secretsOn(a));
    const keys = (await deliveriesOf(s.name)).map(({ spec: { controller, key } }) => ({ controller, key }));
    const status = (code, reason) => ({ status: code, body: { kind: 'Status', code, reason, message: 'no' } });
    const firstPage = { status: 200, body: { metadata: { resourceVersion: '1', continue: 'next' }, items: [] } };
    const faults = [
      () => status(500, 'InternalError'),
      () => status(403, 'Forbidden'),
      () => ({ status: 404, body: '404 page not found' }),
      ({ query }) => (query.limit && !query.continue ? firstPage : status(500, 'InternalError')),
    ];

    for (const fault of faults) {
      const refused = new Set();
      const remove = intercept(world.hub, (request) => {
        if (request.watch || !(request.path.includes(`/namespaces/${s.name}/`) || request.path.includes('example.com')))
          return;
        refused.add(request.path);
        return { respond: fault(request) };
      });
      await world.pipeline.services.queue.send([...keys, { controller: 'sync', key: s.name, resync: true }]);
      await eventually(() => expect(refused.size).toBeGreaterThanOrEqual(5));
      await eventually(async () => expect((await world.get('Sync', s.name)).status.conditions[0].status).toBe('False'));
      remove();
      await world.resync();
      await s.ready();
    }
    expect(deletesOn(a, s)).toEqual([]);
    expect(uids(await s.secretsOn(a))).toEqual(before);
  });

  test('of many copies by a misspelt selector is held until the typo is fixed', async () => {
    const { a, b } = world.targets;
    const s = await secretSync(world, 'typo');
    const metadata = { labels: { share: 'true' } };
    const selecting = (key) =>
      s.apply({ sources: [{ ...SECRET, namespace: s.name, selector: { matchLabels: { [key]: 'true' } } }] });
    for (const name of many(6)) await s.putSecret({ k: '0' }, { name, metadata });
    await selecting('share');
    await s.ready();
    const before = uids([...(await s.secretsOn(a)), ...(await s.secretsOn(b))]);
    let edits = 0;
    const editAll = () => Promise.all(many(6).map((name) => s.putSecret({ k: String(++edits) }, { name, metadata })));

    await Promise.all([selecting('shrae'), editAll()]);
    const held = await eventually(async () => {
      await editAll();
      const sync = await world.get('Sync', s.name);
      expect(sync.status.heldRemoval?.count).toBe(12);
      return sync;
    });
    expect(readyMessage(held)).toMatch(/12 copies are no longer selected.*kubeferry approve typo/);
    await world.hub.event(`Sync/${s.name}`, 'RemovalHeld');
    await world.resync();

    await selecting('share');
    expect((await s.ready()).status.heldRemoval).toBeUndefined();
    await s.holds(a, { k: String(edits) }, 's5');
    expect(uids([...(await s.secretsOn(a)), ...(await s.secretsOn(b))])).toEqual(before);
  });

  test('from an unlabelled namespace is counted whole, although its keys report one by one', async () => {
    const { a } = world.targets;
    const s = await secretSync(world, 'unlabelled', { on: [a] });
    for (const name of many(3)) await s.putSecret({ k: 'v' }, { name });
    await a.kubectl(['label', 'namespace', s.name, 'pull=yes']);
    await s.apply({ maxRemovals: 2, namespace: { selector: { matchLabels: { pull: 'yes' } } } });
    await s.ready();
    await world.settle();
    const open = intercept(world.hub, ({ path }) => (path.endsWith(`/${s.name}/secrets/s2`) ? 'reset' : undefined));
    await a.kubectl(['label', 'namespace', s.name, 'pull-']);
    await eventually(async () => expect((await world.get('Sync', s.name)).status.held).toBe(2));
    expect((await world.get('Sync', s.name)).status.permits).toBeUndefined();
    open();
    await s.ready('RemovalHeld');
    expect(await s.secretsOn(a)).toHaveLength(3);
  });

  test('that is held goes ahead on approval, for that set alone', async () => {
    const { a, b } = world.targets;
    const s = await secretSync(world, 'approved');
    for (const name of many(3)) await s.putSecret({ k: 'v' }, { name });
    const only = (...names) => s.apply({ maxRemovals: 2, targets: { names } });
    await only('a', 'b');
    await s.ready();
    expect(await world.cli(['approve', s.name])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('nothing to approve'),
    });
    await only('a');
    await s.ready('RemovalHeld');

    expect(await world.cli(['approve', s.name])).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/Secret approved\/s2 +b/),
    });
    await s.ready();
    expect([(await s.secretsOn(a)).length, (await s.secretsOn(b)).length]).toEqual([3, 0]);

    await only('a', 'b');
    await s.ready();
    await only('a');
    await s.ready('RemovalHeld');
    expect(await s.secretsOn(b)).toHaveLength(3);
  });

  test('follows a deletion that nothing saw, and survives a stop halfway through', async () => {
    const { a, b } = world.targets;
    const s = await secretSync(world, 'missed');
    for (const name of many(4)) await s.putSecret({ k: 'v' }, { name });
    await s.apply();
    await s.ready();
    await world.stop();
    for (const name of many(4)) await world.hub.remove(s.secretRef(name));

    // From the first delete on, nothing that the pipeline sends lands, as if it had died there.
    let dead = false;
    const removers = [world.hub, a, b].map((member) =>
      intercept(member, ({ method, path }) => {
        if (dead) return path.includes('/leases/') ? undefined : 'reset';
        dead = method === 'DELETE';
        return dead ? 'lose-reply' : undefined;
      }),
    );
    await world.start();
    const left = async () => (await s.secretsOn(a)).length + (await s.secretsOn(b)).length;
    await eventually(async () => expect(await left()).toBe(7));
    await world.stop();
    for (const remove of removers) remove();

    await world.start();
    await eventually(async () => expect([await left(), (await deliveriesOf(s.name)).length]).toEqual([0, 0]));
  });

  test('after a restore of the hub goes under the brake, since the sources may only be late', async () => {
    const { a } = world.targets;
    const s = await secretSync(world, 'restored', { on: [a] });
    for (const name of many(2)) await s.putSecret({ k: 'v' }, { name });
    await s.apply({ maxRemovals: 1 });
    await s.ready();
    const before = uids(await s.secretsOn(a));
    await world.stop();
    for (const name of many(2)) await world.hub.remove(s.secretRef(name));
    for (const delivery of await deliveriesOf(s.name)) {
      await world.hub.remove(delivery);
      await world.hub.api.create({
        ...delivery,
        metadata: { ...delivery.metadata, uid: undefined, resourceVersion: undefined },
      });
    }
    await world.start();
    await s.ready('RemovalHeld');

    for (const name of many(2)) await s.putSecret({ k: 'v' }, { name });
    await s.ready();
    expect(uids(await s.secretsOn(a))).toEqual(before);
  });

  test('of a Sync leaves no Delivery, even one that is created too late and whose reply is lost', async () => {
    const { a } = world.targets;
    const s = await secretSync(world, 'late-delivery', { on: [a] });
    const removed = Promise.withResolvers();
    const restore = intercept(world.hub, async ({ method, body }) => {
      if (method !== 'POST' || !body.includes(`"policy":"Sync/${s.name}"`)) return;
      restore();
      await world.remove('Sync', s.name).then(removed.resolve, removed.reject);
      return 'lose-reply';
    });
    await s.apply();
    await s.ready('SourceNotFound');
    await world.settle();
    await s.putSecret({ k: 'v' });
    await removed.promise;

    await world.settle();
    expect([await deliveriesOf(s.name), await s.secretsOn(a)]).toEqual([[], []]);
  });

  test('is not stuck behind a target that has gone for good', async () => {
    const { a, b } = world.targets;
    const s = await secretSync(world, 'gone');
    await s.putSecret({ k: 'v' });
    await s.apply({ finalizer: 'example.com/copies' });
    await s.ready();
    a.proxy.cut();
    await world.hub.remove(s.secretRef());
    await s.holds(b, undefined);
    await world.hub.kubectl(['delete', 'sync', s.name, '--wait=false']);
    await eventually(async () =>
      expect(readyMessage(await world.get('Sync', s.name))).toMatch(/1 copy is not yet removed.*delete its Target/),
    );

    await world.remove('Target', 'a');
    await world.remove('Sync', s.name);
    await s.holds(world.hub, undefined);
    expect(await deliveriesOf(s.name)).toEqual([]);
    expect((await world.hub.event(`Sync/${s.name}`, 'CopyLeftBehind')).message).toMatch(
      /Target a was deleted, so Secret gone\/s stays/,
    );
    expect(await s.secretsOn(a)).toHaveLength(1);
    a.proxy.restore();
    await world.register('a');
    await world.ready('Target', 'a');
  });
});

describe('a handler that has outlived its message', () => {
  test('does not write its status over a newer one, but does past an edit of the labels', async () => {
    await world.stop();
    const { api } = world.hub;
    const first = await world.apply('Target', 'late', { hub: true, explicitOnly: true });
    onTestFinished(() => world.remove('Target', 'late'));
    await api.patch(refOf(first), { metadata: { labels: { edited: 'meanwhile' } } });
    await writeStatus(api, first, { version: 'newer' });
    await expect(writeStatus(api, first, { version: 'stale' })).rejects.toMatchObject({ failure: 'Conflict' });
    expect((await world.get('Target', 'late')).status).toEqual({ version: 'newer' });
  });

  test('queues its key again when it finds the Delivery changed after writing a copy', async () => {
    const { a } = world.targets;
    const s = await secretSync(world, 'outlived', { on: [a] });
    await s.putSecret({ k: 'old' });
    await s.apply();
    await s.ready();
    await world.settle();
    const { services, watcher } = world.pipeline;
    await watcher.stop();
    await s.putSecret({ k: 'new' });
    const [delivery] = await deliveriesOf(s.name);
    const remove = intercept(world.hub, async ({ method, path }) => {
      if (method !== 'PUT' || !path.includes('/deliveries/')) return;
      remove();
      await world.hub.api.patch(refOf(delivery), { metadata: { annotations: { by: 'the other handler' } } });
    });
    const { controller, key } = delivery.spec;
    const late = reconcileKey(syncKind, { controller, key }, createContextFactory(services)(Date.now() + 60_000));
    await expect(late).rejects.toMatchObject({ failure: 'Conflict' });
    await eventually(async () =>
      expect((await deliveriesOf(s.name))[0].spec.places).toMatchObject([{ state: 'synced' }]),
    );
    await s.holds(a, { k: 'new' });
    await world.stop();
  });
});

describe('a target', () => {
  test('that was cut off ends with the same uid and the newest value, and never steps back', async () => {
    const { a, b } = world.targets;
    const s = await secretSync(world, 'cut');
    await s.putSecret({ k: '1' });
    await s.apply();
    await s.ready();
    const first = await a.api.get(s.secretRef());
    const [{ spec }] = await deliveriesOf(s.name);
    a.proxy.cut();
    for (const k of ['2', '3']) await s.putSecret({ k }).then(() => s.holds(b, { k }));
    await world.ready('Target', 'a', 'Unreachable');
    await eventually(async () =>
      expect((await world.get('Sync', s.name)).status).toMatchObject({ synced: 1, waiting: 1, failed: 0 }),
    );

    a.proxy.restore();
    await s.ready();
    const seen = [{ target: 'a', uid: first.metadata.uid, resourceVersion: first.metadata.resourceVersion }];
    const old = { controller: spec.controller, key: spec.key };
    await world.pipeline.services.queue.send([
      old,
      { ...old, seen, driftOnly: true },
      { ...old, replay: true, check: ['a'] },
    ]);
    await world.settle();
    expect((await s.holds(a, { k: '3' })).metadata.uid).toBe(first.metadata.uid);
    expect(s.writesTo(a).map(({ body }) => atob(JSON.parse(body).data.k))).toEqual(['1', '3']);
  });

  test('that hangs is given up on once, gets a capped number of calls, and catches up unaided', async () => {
    const { a, b } = world.targets;
    const s = await secretSync(world, 'hang');
    const putAll = (k) => Promise.all(many(200).map((name) => s.putSecret({ k }, { name })));
    const allHold = (member, k) =>
      eventually(
        async () => expect((await s.secretsOn(member)).filter(({ data }) => data.k === btoa(k))).toHaveLength(200),
        { timeoutMs: 120_000 },
      );
    await putAll('1');
    await s.apply({ deletion: 'Keep' });
    await Promise.all([allHold(a, '1'), allHold(b, '1')]);
    await s.ready();
    await world.settle();
    a.proxy.requests.length = 0;
    a.proxy.connections.peak = a.proxy.connections.open;
    const dead = await world.queueDepth('dead');

    a.proxy.hang();
    await putAll('2');
    await allHold(b, '2');
    await world.ready('Target', 'a', 'Unreachable');
    // Only the passes that were under way when it hung have waited for it: six batches of ten at most.
    expect(a.writes().length).toBeLessThanOrEqual(60);
    expect(a.proxy.connections.peak).toBeLessThanOrEqual(3);

    a.proxy.restore();
    await allHold(a, '2');
    await s.ready();
    expect(await world.queueDepth('dead')).toBe(dead);
  });

  test('whose namespace is terminating waits, with no dead letter, and is then served', async () => {
    const { a } = world.targets;
    const s = await secretSync(world, 'terminating', { on: [a] });
    await s.putSecret({}, { name: 'anchor', metadata: { finalizers: ['example.com/hold'] }, on: a });
    await a.remove({ ...NAMESPACE, name: s.name });
    const dead = await world.queueDepth('dead');
    await s.putSecret({ k: 'v' });
    await s.apply();
    expect((await s.ready('NamespaceTerminating')).status).toMatchObject({ waiting: 1, failed: 0 });

    await a.api.patch(s.secretRef('anchor'), { metadata: { finalizers: null } });
    await eventually(() => a.api.create({ ...NAMESPACE, metadata: { name: s.name } }));
    await s.holds(a, { k: 'v' });
    expect(await world.queueDepth('dead')).toBe(dead);
  });

  test('that is empty gets a custom resource that was handled before its CRD and its Namespace', async () => {
    const { b } = world.targets;
    const s = await secretSync(world, 'ordering', { on: [] });
    const crd = openCrd('example.com', 'Cog', 'cogs');
    const cog = {
      apiVersion: 'example.com/v1',
      kind: 'Cog',
      metadata: { name: 'x', namespace: s.name },
      spec: { teeth: 12 },
    };
    // The kind is unknown on the hub too, at first.
    await s.apply({ sources: [refOf(cog), refOf(crd), { ...NAMESPACE, name: s.name }], targets: { names: ['late'] } });
    await s.ready('KindNotServed');
    await world.hub.api.create(crd);
    await eventually(() => s.put(cog));
    await s.ready('TargetNotFound');

    const throttled = { respond: { status: 429, headers: { 'retry-after': '1' }, body: 'slow down' } };
    const open = intercept(b, ({ method }) => (method === 'PATCH' ? throttled : undefined));
    await extraTarget('late', { kubeconfig: b.proxy.kubeconfig });
    await eventually(async () =>
      expect((await world.get('Sync', s.name)).status.problems).toContainEqual(
        expect.objectContaining({ reason: 'KindNotServed' }),
      ),
    );
    open();
    await s.ready();
    expect((await b.api.get(refOf(cog))).spec).toEqual(cog.spec);
    expect(await b.api.get({ ...CRD, name: crd.metadata.name })).toBeDefined();
  });

  test('that is the hub under another URL never touches the source, and its copies are not sources', async () => {
    const { a } = world.targets;
    const s = await secretSync(world, 'loop', { on: [a] });
    await using door = await startProxy(world.hub);
    await extraTarget('home', { kubeconfig: door.kubeconfig });
    expect((await world.ready('Target', 'home')).status.isHub).toBe(true);
    const source = await s.putSecret({ k: 'v' }, { metadata: { labels: { loop: 'yes' } } });
    const spec = {
      sources: [{ ...SECRET, selector: { matchLabels: { loop: 'yes' } } }],
      targets: { names: ['home', 'a'] },
      existing: 'Overwrite',
    };
    await s.apply(spec);
    expect((await s.ready()).status.synced).toBe(1);

    await s.apply({ ...spec, namespace: { name: 'loop-copies', create: true } });
    await s.ready();
    await world.resync();
    expect((await s.ready()).status).toMatchObject({ sources: 1, synced: 2 });
    expect(await world.hub.api.get({ ...s.secretRef(), namespace: 'loop-copies' })).toBeDefined();
    await world.remove('Sync', s.name);
    expect(await world.hub.api.get(s.secretRef())).toEqual(source);
  });

  test('that is the hub never has one source written over another', async () => {
    const s = await secretSync(world, 'siblings', { on: [] });
    await extraTarget('siblings', { hub: true });
    await world.hub.api.create({ ...NAMESPACE, metadata: { name: 'siblings-team' } });
    const labels = { sibling: 'yes' };
    const own = await s.putSecret({ k: 'own' }, { metadata: { labels } });
    await s.putSecret({ k: 'team' }, { metadata: { labels, namespace: 'siblings-team' } });
    const sources = [{ ...SECRET, selector: { matchLabels: labels } }];
    await s.apply({ sources, targets: { names: ['siblings'] }, namespace: { name: s.name }, existing: 'Overwrite' });
    expect(readyMessage(await s.ready('AlreadyExists'))).toContain('is itself a source');
    expect(await world.hub.api.get(s.secretRef())).toEqual(own);
  });

  test('can be the hub itself, with the rights that install gives', async () => {
    const s = await secretSync(world, 'itself', { on: [] });
    await extraTarget('itself', { hub: true });
    await s.putSecret({ k: 'v' });
    await s.apply({ targets: { names: ['itself'] }, namespace: { name: 'itself-copies', create: true } });
    await s.ready();
    expect((await world.hub.api.get({ ...s.secretRef(), namespace: 'itself-copies' })).data).toEqual({ k: btoa('v') });
  });

  test('that is registered twice is served once, and keeps its copy when one name goes', async () => {
    const { b } = world.targets;
    const s = await secretSync(world, 'twice', { on: [b] });
    await extraTarget('alias', { kubeconfig: b.proxy.kubeconfig });
    await eventually(async () => expect((await world.get('Target', 'b')).status.sameClusterAs).toEqual(['alias']));
    await s.putSecret({ k: 'v' });
    await s.apply({ targets: { names: ['alias', 'b'] } });
    expect((await s.ready()).status).toMatchObject({ targets: 1, synced: 1 });
    await s.apply({ targets: { names: ['alias'] } });
    await s.ready();
    await world.settle();
    expect([(await s.secretsOn(b)).length, deletesOn(b, s)]).toEqual([1, []]);
  });

  test('whose credentials now lead to another cluster is filled again', async () => {
    const { a, b } = world.targets;
    const s = await secretSync(world, 'rebuilt');
    await extraTarget('moving', { kubeconfig: a.proxy.kubeconfig });
    await s.putSecret({ k: 'v' });
    await s.apply({ targets: { names: ['moving'] } });
    await s.holds(a, { k: 'v' });
    await addTarget(world.hub.api, { name: 'moving', kubeconfig: b.proxy.kubeconfig });
    await s.holds(b, { k: 'v' });
    const { status } = await world.ready('Target', 'moving');
    expect(status).toMatchObject({
      clusterId: (await b.api.get({ ...NAMESPACE, name: 'kube-system' })).metadata.uid,
      version: await b.api.version(),
    });
  });

  test('with bad credentials says why, stops no other, and is served once they are replaced', async () => {
    const { a, b } = world.targets;
    const s = await secretSync(world, 'credentials');
    await extraTarget('broken', { kubeconfig: 'users: [' });
    await s.putSecret({ k: 'v' });
    await s.apply({ targets: { names: ['broken', 'b'] } });
    await s.holds(b, { k: 'v' });
    await world.ready('Target', 'broken', 'InvalidYaml');
    const replaceWith = (kubeconfig) => addTarget(world.hub.api, { name: 'broken', kubeconfig });

    await replaceWith(a.proxy.kubeconfig.replace(/token: .*/, 'exec: {command: /bin/false}'));
    expect(readyMessage(await world.ready('Target', 'broken', 'InvalidKubeconfig'))).toMatch(
      /"exec" would run a program/,
    );
    await replaceWith(a.proxy.kubeconfigFor({ token: 'expired' }));
    await world.ready('Target', 'broken', 'Unauthorized');

    await a.kubectl(['create', 'serviceaccount', 'weak', '-n', s.name]);
    await a.kubectl(['create', 'clusterrole', 'weak', '--verb=get', '--resource=namespaces,secrets']);
    await a.kubectl(['create', 'clusterrolebinding', 'weak', '--clusterrole=weak', `--serviceaccount=${s.name}:weak`]);
    await replaceWith(
      a.proxy.kubeconfigFor({ token: (await a.kubectl(['create', 'token', 'weak', '-n', s.name])).trim() }),
    );
    expect(readyMessage(await s.ready('Forbidden'))).toMatch(/on broken: permission to patch secrets is missing/);

    await replaceWith(a.proxy.kubeconfig);
    await s.holds(a, { k: 'v' });
  });
});

test('an unreadable message goes to the dead-letter queue, and stops no other', async () => {
  const { a } = world.targets;
  const s = await secretSync(world, 'garbage', { on: [a] });
  const { client, urls } = world.pipeline.services.queue;
  await world.settle();
  const dead = await world.queueDepth('dead');
  for (const [index, MessageBody] of ['{', '{"v":99}', '{"v":1,"controller":"later","key":"x"}'].entries()) {
    await client.send(
      new SendMessageCommand({
        QueueUrl: urls.work,
        MessageBody,
        MessageGroupId: 'g',
        MessageDeduplicationId: `${index}`,
      }),
    );
  }
  await s.putSecret({ k: 'v' });
  await s.apply();
  await s.ready();
  await eventually(async () => expect(await world.queueDepth('dead')).toBe(dead + 3));
});
