import { expect, test } from 'vitest';
import { aPod, RUNNING } from '../../support/objects.ts';
import { both, names } from './optional-setup.ts';
import { goesDown, guest, host, world } from './setup.ts';

test('storageclasses', async () => {
  const metadata = { annotations: { 'storageclass.kubernetes.io/is-default-class': 'true' } };
  const fields = { provisioner: 'disk.example.com', parameters: { speed: 'high' } };
  const copy = await goesDown(both('StorageClass/fast'), { metadata, ...fields }, fields, {
    allowVolumeExpansion: true,
  });
  expect(JSON.stringify(copy)).not.toContain('is-default-class');
});

test('priorityclasses', async () => {
  const copy = await goesDown(
    both('PriorityClass/high'),
    { value: 5, globalDefault: true },
    { value: 5 },
    { description: 'changed' },
  );
  expect(copy.globalDefault).toBeUndefined();
  await host.has(both('PriorityClass/system-node-critical')[1], { value: 1_000_000_000 });
});

test('poddisruptionbudgets select within their own namespace', async () => {
  const matchLabels = {
    [names.labelKey('app')]: 'web',
    'vcluster.loft.sh/managed-by': 'vc',
    'vcluster.loft.sh/namespace': 'app',
  };
  const body = { spec: { minAvailable: 1, selector: { matchLabels: { app: 'web' } } } };
  await goesDown(
    both('PodDisruptionBudget/app/web'),
    body,
    { spec: { selector: { matchLabels } } },
    { spec: { minAvailable: 2 } },
  );
});

test('serviceaccounts', async () => {
  const body = { imagePullSecrets: [{ name: 'registry' }], secrets: [{ name: 'token' }] };
  const change = { metadata: { annotations: { role: 'reader' } } };
  const copy = await goesDown(both('ServiceAccount/app/robot'), body, { automountServiceAccountToken: false }, change);
  expect([copy.secrets, copy.imagePullSecrets]).toEqual([undefined, undefined]);
});

test('a pod uses its synced account and class, the control Service and the node selector', async () => {
  await guest.create('Pod/app/web', aPod({ priorityClassName: 'system-node-critical' }));
  await guest.has('Pod/app/web', RUNNING);
  const { spec } = await host.has('Pod/team/web-x-app-x-vc', {
    spec: {
      serviceAccountName: 'default-x-app-x-vc',
      priority: 1_000_000_000,
      nodeSelector: { pool: 'shared' },
      hostAliases: [{ ip: '10.96.200.1' }],
      dnsConfig: { nameservers: ['10.96.0.53'] },
    },
  });
  expect(spec.containers[0].env).toContainEqual({ name: 'KUBERNETES_SERVICE_HOST', value: '10.96.200.1' });
  await world.settle();
  expect((await guest.list('Event', 'app')).filter(({ reason }) => reason === 'Scheduled')).toEqual([]);
});

test("real nodes follow the host's, and keep the tenant's own labels and taints", async () => {
  const [theirs, ours] = ['theirs', 'ours'].map((key) => ({ key, effect: 'NoSchedule' }));
  await host.create('Node/private');
  await host.create('Node/node-2', {
    metadata: { labels: { pool: 'shared', rack: 'a' } },
    status: { capacity: { cpu: '4' } },
  });
  await host.patch('Node/node-2', { spec: { taints: [theirs] } });
  const { spec } = await host.has('Service/team/vc-node-node-2', { spec: { selector: { app: 'vc' } } });
  const addresses = [{ address: 'node-2.nodes.vcluster.com' }, { type: 'InternalIP', address: spec.clusterIP }];
  await guest.has('Node/node-2', { spec: { taints: [theirs] }, status: { capacity: { cpu: '4' }, addresses } });

  await guest.patch('Node/node-2', { metadata: { labels: { own: 'yes' } }, spec: { taints: [theirs, ours] } });
  await host.patch('Node/node-2', { metadata: { labels: { rack: null } }, spec: { taints: null } });
  const { metadata } = await guest.has('Node/node-2', { spec: { taints: [ours] } });
  expect(metadata.labels).toEqual({ pool: 'shared', own: 'yes' });
  await host.remove('Node/node-2');
  await Promise.all([guest.lacks('Node/node-2'), host.lacks('Service/team/vc-node-node-2')]);
  expect(await guest.get('Node/private')).toBeUndefined();
});
