import { expect, test } from 'vitest';
import { anObject } from '../../support/builders.ts';
import { packageChart } from '../../support/charts.ts';
import { endJob, reportPods } from '../../support/kubelet.ts';
import { aClaim, aPod, objectRef } from '../../support/objects.ts';
import { copies, describeUpgrade, east, world } from './setup.ts';

const [AGENT, SETTINGS] = ['Deployment/addon/agent', 'ConfigMap/addon/settings'];
const labels = { app: 'agent' };
const agent = anObject(AGENT, { spec: { selector: { matchLabels: labels }, template: aPod({}, { labels }) } });
const settings = anObject(SETTINGS, { data: { level: 'info' } });

const applyAddon = (...objects) =>
  world.apply('Addon', 'agent', {
    targets: { names: ['east'] },
    namespace: { name: 'addon', create: true },
    resources: objects.map((object) => ({ manifests: JSON.stringify(object) })),
  });

async function before() {
  await applyAddon(settings, agent);
  await reportPods(east, objectRef(AGENT));
  await world.ready('Addon', 'agent');
}

describeUpgrade('an Addon', { before }, () => {
  test('prunes from the inventory that it finds, leaves its workload alone, and is removed', async () => {
    await world.ready('Addon', 'agent');
    await applyAddon(agent);
    await east.lacks(SETTINGS);
    await world.ready('Addon', 'agent');
    const { uid, resourceVersion } = (await east.get(AGENT)).metadata;
    expect(`${uid}@${resourceVersion}`).toBe(copies.before[`east/${AGENT}`]);

    await world.remove('Addon', 'agent');
    expect(await east.get(AGENT)).toBeUndefined();
  });
});

const CLAIM = 'PersistentVolumeClaim/kept/data';
const withClaim = (spec = {}) =>
  world.apply('Addon', 'kept', {
    targets: { names: ['east'] },
    namespace: { name: 'kept', create: true },
    resources: [{ manifests: JSON.stringify(anObject(CLAIM, aClaim())), keep: true }],
    ...spec,
  });

describeUpgrade(
  'a claim whose keep the previous release did not record',
  {
    before: () => withClaim().then(() => world.ready('Addon', 'kept')),
    whileStopped: () => withClaim({ deletion: 'Delete', managementState: 'Removed' }),
    rewrites: [`east/${CLAIM}`],
  },
  () => {
    test('outlasts Delete and Removed', async () => {
      await world.hub.has('Addon/kept', { status: { observedGeneration: 2, synced: 0, waiting: 0 } });
      expect((await east.get(CLAIM)).metadata.deletionTimestamp).toBeUndefined();
    });
  },
);

const CHART = {
  'templates/app.yaml': JSON.stringify({
    ...anObject('Deployment/charted/app'),
    spec: {
      selector: { matchLabels: labels },
      template: aPod({}, { labels, annotations: { found: '{{ len (lookup `v1` `Namespace` `` `default`) }}' } }),
    },
  }),
  'templates/hook.yaml': JSON.stringify(
    anObject('Job/charted/seed', {
      metadata: { annotations: { 'helm.sh/hook': 'pre-install,pre-upgrade' } },
      spec: { template: aPod({ restartPolicy: 'Never' }) },
    }),
  ),
};
const charted = {};

async function installChart() {
  const binaryData = { 'chart.tgz': packageChart('demo', CHART).toString('base64') };
  await world.hub.put('ConfigMap/default/chart', { binaryData });
  await world.apply('Addon', 'charted', {
    targets: { names: ['east'] },
    namespace: { name: 'charted', create: true },
    resources: [{ helm: { chart: { configMap: { namespace: 'default', name: 'chart' } } } }],
  });
  charted.job = await endJob(east, 'Job/charted/seed');
  await reportPods(east, objectRef('Deployment/charted/app'));
  await world.ready('Addon', 'charted');
  charted.app = await east.get('Deployment/charted/app');
}

describeUpgrade(
  'a chart',
  {
    before: installChart,
    rewrites: [
      'east/Deployment/charted/app',
      'east/Job/charted/seed',
      'east/Secret/charted/sh.helm.release.v1.charted.v1',
    ],
  },
  () => {
    test('gains its record, with no hook run and no pod template changed', async () => {
      const records = await east.list('Secret', 'charted', 'owner=helm');
      expect(records.map(({ metadata }) => metadata.labels)).toMatchObject([{ version: '1', status: 'deployed' }]);
      const { metadata, spec } = await east.get('Deployment/charted/app');
      expect([metadata.uid, spec]).toEqual([charted.app.metadata.uid, charted.app.spec]);
      expect(metadata.annotations['meta.helm.sh/release-name']).toBe('charted');
      const uids = (await east.list('Job', 'charted')).map((job) => job.metadata.uid);
      expect(uids.filter((uid) => uid !== charted.job.metadata.uid)).toEqual([]);
      await reportPods(east, objectRef('Deployment/charted/app'));
      await world.ready('Addon', 'charted');
    });
  },
);
