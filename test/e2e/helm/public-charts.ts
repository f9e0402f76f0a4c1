// Plain helm on a second API server is the oracle. `npm run test:charts` runs every chart, and `npm test` a sample.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { DATA, testWithData } from '../../support/given-data.ts';
import { completeJobs } from '../../support/kubelet.ts';
import { east, helm, oracle, releaseOf, world } from './setup.ts';

const CHARTS = [
  { file: 'ingress-nginx-4.15.1', edit: { controller: { replicaCount: 2, config: { hsts: 'false' } } }, sample: true },
  { file: 'grafana-10.5.15', edit: { replicas: 2, env: { MODE: 'new' } }, sample: true },
  {
    file: 'podinfo-6.14.1',
    values: {
      hooks: Object.fromEntries(
        ['preInstall', 'postUpgrade', 'preDelete'].map((name) => [name, { job: { enabled: true } }]),
      ),
    },
    edit: { redis: { enabled: true } },
  },
  { file: 'metrics-server-3.13.1', edit: { replicas: 2, podDisruptionBudget: { enabled: true, minAvailable: 1 } } },
  { file: 'keda-2.20.2', edit: { logging: { operator: { level: 'debug' } } } },
  { file: 'aws-load-balancer-controller-3.5.0', values: { clusterName: 'east' }, edit: { replicaCount: 3 } },
];

const RESOURCES = `configmaps secrets serviceaccounts services persistentvolumeclaims pods deployments daemonsets
  statefulsets jobs poddisruptionbudgets ingressclasses networkpolicies roles rolebindings clusterroles
  clusterrolebindings customresourcedefinitions apiservices mutatingwebhookconfigurations
  validatingwebhookconfigurations`.split(/\s+/);

/** Our marks, what a server fills in, and what a chart generates. */
const DIFFERS =
  /^(uid|resourceVersion|generation|creationTimestamp|status|clusterIPs?|nodePort|caBundle|checksum\/secret|(.*\/)?controller-uid|modifiedAt|kubeferry\.dev\/.*)$/;

async function objectsOn(member) {
  const { items } = JSON.parse(await member.kubectl(['get', RESOURCES.join(), '-A', '-o', 'json']));
  return new Map(items.map((item) => [`${item.kind}/${item.metadata.namespace ?? ''}/${item.metadata.name}`, item]));
}

function comparable(object) {
  if (object.type === 'helm.sh/release.v1') return object.metadata.labels.status;
  const content = object.kind === 'Secret' ? { ...object, data: Object.keys(object.data ?? {}) } : object;
  return JSON.parse(JSON.stringify(content), (key, value) => {
    const isEmptied = /^(labels|annotations)$/.test(key) && Object.keys(value ?? {}).length === 0;
    return DIFFERS.test(key) || isEmptied ? undefined : value;
  });
}

/** Returns a function that gives the objects which have appeared since. */
async function newObjectsOn(member) {
  const before = await objectsOn(member);
  return async (view = comparable) =>
    Object.fromEntries(
      [...(await objectsOn(member))].flatMap(([id, object]) => (before.has(id) ? [] : [[id, view(object)]])),
    );
}

for (const { file, values = {}, edit } of CHARTS.filter(({ sample }) => sample || process.env.KUBEFERRY_ALL_CHARTS)) {
  const name = file.replace(/-[\d.]+$/, '');
  const archive = () => readFileSync(join(DATA, 'charts', `${file}.tgz`));
  const flagsFor = async (given) => ['-n', name, '-f', await world.file(`${name}.json`, JSON.stringify(given))];

  testWithData(
    `${name}: install, upgrade and removal leave what helm leaves, and ten resyncs write nothing`,
    async () => {
      const release = await releaseOf(name, archive(), { deletion: 'Delete' });
      await oracle.put(`Namespace/${name}`);
      const [ours, theirs] = await Promise.all([east, oracle].map(newObjectsOn));
      await using ourJobs = await completeJobs(east, name);
      await using theirJobs = await completeJobs(oracle, name);
      const expectSame = async () => {
        await world.settle();
        const [actual, expected] = await Promise.all([ours(), theirs()]);
        expect(actual).toEqual(expected);
        expect(ourJobs.names).toEqual(theirJobs.names);
        return Object.keys(actual);
      };

      await release.apply(values);
      await helm(oracle, 'install', name, release.file, ...(await flagsFor(values)));
      await release.history('deployed');
      expect(await expectSame()).toContainEqual(expect.stringMatching(/^Deployment\//));

      await release.apply({ ...values, ...edit });
      await helm(oracle, 'upgrade', name, release.file, ...(await flagsFor({ ...values, ...edit })));
      await release.history('superseded', 'deployed');
      await expectSame();

      const { length } = east.writes();
      for (let count = 0; count < 10; count++) await world.resync();
      expect(
        east
          .writes()
          .slice(length)
          .map(({ path }) => path),
      ).toEqual([]);

      await Promise.all([world.remove('Addon', name), helm(oracle, 'uninstall', name, '-n', name)]);
      await expectSame();
    },
  );

  testWithData(`${name}: is taken over from helm with every uid kept, and handed back`, async () => {
    const release = await releaseOf(name, archive(), { existing: 'AdoptIfIdentical', deletion: 'Keep' });
    const made = await newObjectsOn(east);
    await using jobs = await completeJobs(east, name);
    await helm(east, 'install', name, release.file, ...(await flagsFor(values)));
    const identity = ({ kind, metadata, spec, data, type }) => [
      metadata.uid,
      kind === 'Deployment' && spec.template,
      kind === 'Secret' && type !== 'helm.sh/release.v1' && data,
    ];
    const [before, hooksRun] = [await made(identity), [...jobs.names]];

    await release.apply(values);
    await world.hub.has(`Addon/${name}`, { status: { observedGeneration: 1, waiting: 0, failed: 0 } });
    await world.settle();
    const deployments = await east.list('Deployment', name);
    expect(deployments.map(({ metadata }) => metadata.annotations['kubeferry.dev/policy'])).toEqual(
      deployments.map(() => `Addon/${name}`),
    );
    expect(await made(identity)).toEqual(before);

    await world.remove('Addon', name);
    expect([await made(identity), jobs.names]).toEqual([before, hooksRun]);
    await helm(east, 'upgrade', name, release.file, ...(await flagsFor({ ...values, ...edit })));
    await release.history('superseded', 'deployed');
    await helm(east, 'uninstall', name, '-n', name);
    expect(await east.list('Deployment', name)).toEqual([]);
  });
}
