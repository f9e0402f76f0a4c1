import { randomBytes } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { CONFIG_MAP, NAMESPACE, refOf, SECRET } from '../../shared/api/object.ts';
import { eventually } from '../support/eventually.ts';
import { mutateDeployments } from '../support/mutating-webhook.ts';
import { encoded, openCrd, readyMessage } from '../support/objects.ts';
import { secretSync } from '../support/secret-sync.ts';
import { useWorld } from '../support/world.ts';

const world = useWorld({
  hub: { audit: true },
  targets: {
    a: {
      labels: { env: 'prod' },
      audit: true,
      serviceRange: '10.200.0.0/16',
      controllerManager: ['garbage-collector-controller'],
    },
    b: { labels: { env: 'dev' }, audit: true },
  },
});

const pod = (labels) => ({ metadata: { labels }, spec: { containers: [{ name: 'app', image: 'example.com/app:1' }] } });
const deployment = (metadata, labels = { app: 'web' }) => ({
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata,
  spec: { replicas: 2, selector: { matchLabels: labels }, template: pod(labels) },
});
const sourcesFor = (objects) => objects.map(refOf);
const content = ({ metadata: _metadata, status: _status, ...rest }) => rest;

describe('what arrives', () => {
  test('equals what was sent, field for field', async () => {
    const { a } = world.targets;
    const s = await secretSync(world, 'fidelity', { on: [a] });
    for (const { api } of [world.hub, a]) await api.create(openCrd('example.com', 'Gadget', 'gadgets'));
    const binary = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte)).toString('base64');
    const metadata = {
      name: 'x',
      labels: { team: 'net' },
      annotations: { note: 'naïve ☃ 🚢 \u2028 \u0085 \u007f \t "quoted"' },
    };
    const from = [
      { podSelector: { matchLabels: { role: 'api' } } },
      { ipBlock: { cidr: '10.0.0.0/8', except: ['10.1.0.0/16'] } },
    ];
    const objects = [
      {
        apiVersion: 'networking.k8s.io/v1',
        kind: 'NetworkPolicy',
        metadata,
        spec: { podSelector: {}, ingress: [{ from, ports: [{ port: 'http' }] }] },
      },
      {
        apiVersion: 'v1',
        kind: 'LimitRange',
        metadata,
        spec: { limits: [{ type: 'Container', default: { cpu: '500m' }, max: { memory: '1Gi' } }] },
      },
      deployment(metadata),
      {
        apiVersion: 'rbac.authorization.k8s.io/v1',
        kind: 'ClusterRole',
        metadata: { ...metadata, name: 'system:fidelity', namespace: undefined },
        rules: [{ nonResourceURLs: ['/healthz'], verbs: ['get'] }],
      },
      { ...CONFIG_MAP, metadata, binaryData: { all: binary }, data: { mode: '0644', yes: 'no', empty: '' } },
      { ...SECRET, metadata, data: { all: binary } },
      {
        apiVersion: 'example.com/v1',
        kind: 'Gadget',
        metadata,
        spec: { default: [[], {}, 0.5, false], from: '', big: JSON.rawJSON('9007199254740993') },
      },
    ];
    const sources = [];
    for (const object of objects) sources.push(await eventually(() => s.put(object)));
    await s.apply({ sources: sourcesFor(sources) });

    expect((await s.ready()).status).toMatchObject({ sources: 7, synced: 7, waiting: 0, failed: 0 });
    for (const source of sources) {
      const copy = await a.api.get(refOf(source));
      expect(JSON.stringify(content(copy))).toBe(JSON.stringify(content(source)));
      expect(copy.metadata).toMatchObject({ labels: metadata.labels, annotations: metadata.annotations });
    }
    expect(await a.kubectl(['get', 'gadget', 'x', '-n', s.name, '-o', 'jsonpath={.spec.big}'])).toBe(
      '9007199254740993',
    );
  });

  test("never includes a token for the hub's own API", async () => {
    const { a } = world.targets;
    const s = await secretSync(world, 'hub-token', { on: [a] });
    const account = await s.put({
      apiVersion: 'v1',
      kind: 'ServiceAccount',
      metadata: { name: 'robot' },
      secrets: [{ name: 's' }],
    });
    const metadata = { annotations: { 'kubernetes.io/service-account.name': 'robot' } };
    await s.putSecret({ token: 'hub-token' }, { metadata, type: 'kubernetes.io/service-account-token' });
    await s.apply({ sources: [refOf(account), s.secretRef()] });

    expect(readyMessage(await s.ready('HubCredential'))).toMatch(
      /Secret hub-token\/s is a token for the hub's own API/,
    );
    expect(
      (await eventually(() => a.api.get(refOf(account)).then((copy) => copy ?? expect.fail()))).secrets,
    ).toBeUndefined();
    expect(await s.secretsOn(a)).toEqual([]);
    expect(JSON.stringify(a.proxy.requests)).not.toContain(btoa('hub-token'));
  });

  test('can be a 900 KiB Secret, and carries no last-applied annotation', async () => {
    const { a } = world.targets;
    const s = await secretSync(world, 'large', { on: [a] });
    const large = { blob: randomBytes(450 * 1024).toString('hex') };
    await s.putSecret(large, { name: 'large' });
    await world.hub.kubectl(
      ['apply', '-f', '-'],
      JSON.stringify({ ...SECRET, metadata: { name: 's', namespace: s.name }, stringData: { k: 'v' } }),
    );
    await s.apply();

    for (const copy of [await s.holds(a, large, 'large'), await s.holds(a, { k: 'v' })]) {
      expect(Object.keys(copy.metadata.annotations).filter((key) => !key.startsWith('kubeferry.dev/'))).toEqual([]);
    }
  });

  test("has no owner from the hub, so the target's garbage collector leaves it", async () => {
    const { a } = world.targets;
    const s = await secretSync(world, 'owned', { on: [a] });
    const owner = await s.put({ ...CONFIG_MAP, metadata: { name: 'owner' } });
    const metadata = { ownerReferences: [{ ...CONFIG_MAP, name: 'owner', uid: owner.metadata.uid }] };
    await s.putSecret({ k: 'v' }, { metadata });
    await s.apply();
    const copy = await s.holds(a, { k: 'v' });

    // The collector does take an object that keeps such an owner.
    await s.putSecret({}, { name: 'control', metadata, on: a });
    await s.holds(a, undefined, 'control');
    expect(copy.metadata.ownerReferences).toBeUndefined();
    expect((await a.api.get(s.secretRef())).metadata.uid).toBe(copy.metadata.uid);
  });

  test('loses the tracking marks of other tools, but not pod selectors', async () => {
    const { a } = world.targets;
    const s = await secretSync(world, 'tracked', { on: [a] });
    const podLabels = { 'app.kubernetes.io/instance': 'web' };
    const labels = {
      ...podLabels,
      team: 'red',
      'app.kubernetes.io/managed-by': 'Helm',
      'helm.sh/chart': 'web-1',
      'kustomize.toolkit.fluxcd.io/name': 'x',
    };
    const annotations = {
      'argocd.argoproj.io/tracking-id': 'web:apps/Deployment:x/web',
      'meta.helm.sh/release-name': 'web',
    };
    const source = await s.put(deployment({ name: 'web', labels, annotations }, podLabels));
    await s.apply({ sources: sourcesFor([source]) });
    await s.ready();

    const copy = await a.api.get(refOf(source));
    const theirs = (entries) => Object.keys(entries).filter((key) => !key.startsWith('kubeferry.dev/'));
    expect([theirs(copy.metadata.labels), theirs(copy.metadata.annotations)]).toEqual([['team'], []]);
    expect(copy.spec).toEqual(source.spec);
  });

  test('gets its own selector, address and node port from the target', async () => {
    const { a } = world.targets;
    const s = await secretSync(world, 'assigned', { on: [a] });
    const service = (name, spec) =>
      s.put({ apiVersion: 'v1', kind: 'Service', metadata: { name }, spec: { ports: [{ port: 80 }], ...spec } });
    const template = { spec: { ...pod().spec, restartPolicy: 'Never' } };
    const spec = { template, ttlSecondsAfterFinished: 60 };
    const job = await s.put({ apiVersion: 'batch/v1', kind: 'Job', metadata: { name: 'once' }, spec });
    const ports = [
      { name: 'chosen', port: 80, nodePort: 30080 },
      { name: 'assigned', port: 81 },
    ];
    const [plain, headless, exposed] = [
      await service('plain'),
      await service('headless', { clusterIP: 'None' }),
      await service('exposed', { type: 'NodePort', ports }),
    ];
    await s.put(
      {
        ...exposed,
        metadata: { name: 'squatter' },
        status: undefined,
        spec: { type: 'NodePort', ports: [exposed.spec.ports[1]] },
      },
      a,
    );
    await s.apply({ sources: sourcesFor([job, plain, headless, exposed]) });
    await s.ready();

    const [jobCopy, plainCopy, headlessCopy, exposedCopy] = await Promise.all(
      [job, plain, headless, exposed].map((source) => a.api.get(refOf(source))),
    );
    expect(Object.values(jobCopy.spec.selector.matchLabels)).toEqual([jobCopy.metadata.uid]);
    expect(jobCopy.spec.ttlSecondsAfterFinished).toBeUndefined();
    expect(plainCopy.spec.clusterIP).toMatch(/^10\.200\./);
    expect(headlessCopy.spec.clusterIP).toBe('None');
    expect(exposedCopy.spec.ports[0].nodePort).toBe(30080);
    expect(exposedCopy.spec.ports[1].nodePort).not.toBe(exposed.spec.ports[1].nodePort);
  });
});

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

describe('bad input', () => {
  const sources = [{ ...SECRET, namespace: 'x', name: 's' }];
  const targets = { all: true };

  test.each([
    [
      { sources: [{ ...SECRET, namespace: 'x', nmae: 's' }], targets },
      /a source needs name, selector, annotations or all/,
    ],
    [{ sources: [{ ...SECRET, selector: {} }], targets }, /a selector cannot be empty/],
    [{ sources: [{ ...SECRET, namespace: 'kubeferry-system', all: true }], targets }, /must be given by name/],
    [{ sources, targets: {} }, /give exactly one of selector, names, all/],
    [{ sources, targets: { all: false } }, /spec.targets.all/],
    [{ sources, targets, existing: 'Force' }, /spec.existing.*Refuse/],
    [{ sources: [], targets }, /spec.sources/],
  ])('is refused by kubectl apply, even without strict validation: %#', async (spec, message) => {
    const sync = JSON.stringify({
      apiVersion: 'kubeferry.dev/v1alpha1',
      kind: 'Sync',
      metadata: { name: 'wrong' },
      spec,
    });
    await expect(world.hub.kubectl(['apply', '--validate=false', '-f', '-'], sync)).rejects.toThrow(message);
  });

  test.each([
    [
      'name',
      { ...SECRET, namespace: 'bad-name', name: 'tsl' },
      'SourceNotFound',
      /sources\[0\] selects nothing: Secret bad-name\/tsl does not exist/,
    ],
    [
      'label',
      { ...SECRET, selector: { matchLabels: { shrae: 'true' } } },
      'SourceNotFound',
      /sources\[0\] selects nothing/,
    ],
    ['kind', { apiVersion: 'v1', kind: 'Secrt', all: true }, 'KindNotServed', /sources\[0\].*Secrt/],
    ['scope', { ...SECRET, name: 's' }, 'InvalidSpec', /sources\[0\]: Secret is namespaced; add namespace/],
    [
      'key',
      { ...SECRET, selector: { matchLabels: { 'a,b': 'c' } } },
      'InvalidSpec',
      /spec.sources\[0\].selector.matchLabels/,
    ],
  ])('with a wrong %s copies nothing, and status names the field', async (what, source, reason, message) => {
    const { a } = world.targets;
    const s = await secretSync(world, `bad-${what}`, { on: [a] });
    await s.putSecret({ k: 'v' });
    await s.apply({ sources: [source] });
    expect(readyMessage(await s.ready(reason))).toMatch(message);
    expect(await s.secretsOn(a)).toEqual([]);
  });
});
