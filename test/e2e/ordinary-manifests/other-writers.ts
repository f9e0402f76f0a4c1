import { describe, expect, test } from 'vitest';
import { eventually } from '../../support/eventually.ts';
import { configMap, deployment } from '../../support/manifests.ts';
import { base64, encoded, objectRef, openCrd, readyMessage, statusesOf } from '../../support/objects.ts';
import { secretSync } from '../../support/secret-sync.ts';
import { addonIn, containerOf, east, pathsOf, secret, service, widgetCrd, world } from './setup.ts';

describe('fields that the cluster writes too', () => {
  test('an aggregated ClusterRole keeps the rules that it is given', async () => {
    const addon = await addonIn('aggregated');
    const role = { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole' };
    const rules = [{ apiGroups: [''], resources: ['pods'], verbs: ['get'] }];
    await east.create('ClusterRole/part', { metadata: { labels: { part: 'yes' } }, rules });
    const aggregationRule = { clusterRoleSelectors: [{ matchLabels: { part: 'yes' } }] };
    await addon.deliver([{ ...role, metadata: { name: 'aggregated' }, aggregationRule, rules: [] }]);
    await east.has('ClusterRole/aggregated', { rules });
    await addon.isAtRest();
    expect(addon.writes()).toBe(1);
  });

  test('an ignored field keeps its value when the manifest drops it', async () => {
    const addon = await addonIn('give-up');
    const [ignore, app] = [['/spec/replicas'], deployment('app')];
    await addon.deliver([{ ...app, spec: { ...app.spec, replicas: 5 } }]);
    await addon.deliver([{ ...app, spec: { ...app.spec, replicas: 5 } }], { ignore });
    const next = [deployment('app', { image: 'app:2' })];
    expect(pathsOf(await addon.plan(next, { ignore }))).toEqual(['changed spec.template.spec.containers[0].image']);
    await addon.deliver(next, { ignore });
    expect((await east.get('Deployment/give-up/app')).spec.replicas).toBe(5);
  });

  test('an edit of a list key or of a one-of is repaired once, and additions stay', async () => {
    const addon = await addonIn('keys');
    const probe = { httpGet: { port: 80 } };
    const app = deployment('app', { livenessProbe: probe, env: [{ name: 'A', value: '1' }] });
    await addon.deliver([service('web', { ports: [{ name: 'http', port: 80 }] }), app]);
    const before = (await east.get('Service/keys/web')).metadata.uid;
    const edit = (path, operations) =>
      east.kubectl(['patch', '-n', 'keys', path, '--type=json', '-p', JSON.stringify(operations)]);
    await edit('service/web', [
      { op: 'replace', path: '/spec/ports/0/port', value: 81 },
      { op: 'add', path: '/spec/ports/-', value: { name: 'extra', port: 90 } },
    ]);
    await eventually(async () => {
      const { spec, metadata } = await east.get('Service/keys/web');
      expect([metadata.uid, spec.ports.map(({ name, port }) => `${name}:${port}`).sort()]).toEqual([
        before,
        ['extra:90', 'http:80'],
      ]);
    });
    const container = '/spec/template/spec/containers/0';
    await edit('deployment/app', [
      { op: 'replace', path: `${container}/livenessProbe`, value: { exec: { command: ['true'] } } },
      {
        op: 'replace',
        path: `${container}/env/0`,
        value: { name: 'A', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } },
      },
    ]);
    await eventually(async () => {
      const { livenessProbe, env } = containerOf(await east.get('Deployment/keys/app'));
      expect([livenessProbe.exec, livenessProbe.httpGet?.port, env]).toEqual([
        undefined,
        80,
        [{ name: 'A', value: '1' }],
      ]);
    });
    await addon.ready();
    await addon.isAtRest();
  });

  test("a Sync's Service is repaired in the same way", async () => {
    const sync = await secretSync(world, 'sync-keys', { on: [east] });
    await sync.put(service('web', { ports: [{ name: 'http', port: 80 }] }));
    await sync.apply({ sources: [{ apiVersion: 'v1', kind: 'Service', namespace: 'sync-keys', all: true }] });
    await east.has('Service/sync-keys/web');
    await east.patch(
      'Service/sync-keys/web',
      [{ op: 'replace', path: '/spec/ports/0/port', value: 81 }],
      undefined,
      'json',
    );
    await east.has('Service/sync-keys/web', { spec: { ports: [{ port: 80 }] } });
  });

  test("an injected CA bundle outlasts a CRD's upgrade", async () => {
    const addon = await addonIn('injected');
    const clientConfig = { url: 'https://127.0.0.1:1/convert', caBundle: 'Cg==' };
    const conversion = { strategy: 'Webhook', webhook: { conversionReviewVersions: ['v1'], clientConfig } };
    const crd = (fields) => widgetCrd('injected.example.com', { v1: fields }, { conversion });
    const [path, caBundle] = ['CustomResourceDefinition/widgets.injected.example.com', base64(east.ca)];
    await addon.deliver([crd({})]);
    const injected = { spec: { conversion: { webhook: { clientConfig: { caBundle } } } } };
    await east.api.patch(objectRef(path), injected, { fieldManager: 'cainjector' });
    await addon.deliver([crd({ size: { type: 'integer' } })]);
    const live = await east.has(path, injected);
    expect(JSON.stringify(live.spec.versions)).toContain('"size"');
    await addon.isAtRest();
  });

  test.each(['Addon', 'Sync'])('a certificate that fills an empty key stays, for a %s', async (kind) => {
    const name = `generated-${kind.toLowerCase()}`;
    const tls = (note) =>
      secret('tls', { type: 'kubernetes.io/tls', data: encoded({ 'tls.crt': '', 'tls.key': '', note }) });
    const policy = kind === 'Addon' ? await addonIn(name) : await secretSync(world, name, { on: [east] });
    const deliver = async (note) => {
      await (kind === 'Addon' ? policy.apply([tls(note)]) : policy.put(tls(note)).then(() => policy.apply()));
      await east.has(`Secret/${name}/tls`, { data: encoded({ note }) });
    };
    await deliver('one');
    const data = encoded({ 'tls.crt': 'certificate', 'tls.key': 'key' });
    await east.api.patch(objectRef(`Secret/${name}/tls`), { data }, { fieldManager: 'operator' });
    await world.settle();
    await deliver('two');
    await policy.ready();
    expect((await east.get(`Secret/${name}/tls`)).data).toMatchObject(data);
  });

  test('an empty list that is meant as it stands is repaired', async () => {
    const addon = await addonIn('no-rules');
    await addon.deliver([
      { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'Role', metadata: { name: 'r' }, rules: [] },
    ]);
    const rules = [{ apiGroups: [''], resources: ['secrets'], verbs: ['get'] }];
    await east.api.patch(objectRef('Role/no-rules/r'), { rules }, { fieldManager: 'someone' });
    await eventually(async () => expect((await east.get('Role/no-rules/r')).rules ?? []).toEqual([]));
  });

  test('a fight over an atomic list names the other writer, and the ignore line ends it', async () => {
    const addon = await addonIn('fight');
    const [path, imagePullSecrets] = ['ServiceAccount/fight/app', [{ name: 'ours' }, { name: 'theirs' }]];
    const account = {
      apiVersion: 'v1',
      kind: 'ServiceAccount',
      metadata: { name: 'app' },
      imagePullSecrets: [{ name: 'ours' }],
    };
    await addon.deliver([account]);
    const message = await eventually(async () => {
      await east.api.patch(objectRef(path), { imagePullSecrets }, { fieldManager: 'registry-controller' });
      const text = readyMessage(await world.get('Addon', 'fight'));
      expect(text).toContain('keeps being changed by registry-controller');
      return text;
    });
    await addon.deliver([account], { ignore: JSON.parse(/spec\.ignore: (\[.*?\])/.exec(message)[1]) });
    await addon.isAtRest();
    expect((await east.get(path)).imagePullSecrets).toEqual(imagePullSecrets);
  });

  test('an Addon leaves the conditions of another whose prefix starts like its own', async () => {
    const crd = openCrd('shared.example.com', 'Operator', 'operators', 'Cluster');
    crd.spec.versions[0].subresources = { status: {} };
    await east.create(crd);
    const operator = await eventually(() =>
      east.create('Operator.shared.example.com/main', { spec: { managementState: 'Managed' } }),
    );
    const governed = (conditionPrefix) => ({
      governedBy: { apiVersion: operator.apiVersion, kind: 'Operator', name: 'main', conditionPrefix },
    });
    const [long, short] = [
      await addonIn('storage-driver', governed('StorageDriver')),
      await addonIn('storage', governed('Storage')),
    ];
    await long.deliver([configMap('m')]);
    await short.deliver([configMap('m')]);
    await world.settle();
    await short.deliver([configMap('m', { edited: 'yes' })]);
    await world.settle();
    expect(statusesOf((await east.get(operator)).status.conditions)).toMatchObject({
      StorageAvailable: 'True',
      StorageDriverAvailable: 'True',
    });
  });
});
