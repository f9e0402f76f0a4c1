import { randomBytes } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { CONFIG_MAP, refOf, SECRET } from '../../../shared/api/object.ts';
import { eventually } from '../../support/eventually.ts';
import { openCrd, readyMessage } from '../../support/objects.ts';
import { secretSync } from '../../support/secret-sync.ts';
import { content, deployment, pod, sourcesFor, world } from './setup.ts';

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
