import { expect, test } from 'vitest';
import { packageChart } from '../../support/charts.ts';
import { east, hub, messageOf, releaseOf, world } from './setup.ts';

const crd = (plural, kind) => `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: ${plural}.charts.example.com}
spec:
  group: charts.example.com
  scope: Namespaced
  names: {kind: ${kind}, plural: ${plural}}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`;

const GENERATING = {
  'templates/all.yaml': `apiVersion: v1
kind: Secret
metadata: {name: login}
data:
  {{- $old := lookup "v1" "Secret" .Release.Namespace "login" }}
  kept: {{ if $old }}{{ $old.data.kept }}{{ else }}{{ randAlphaNum 24 | b64enc }}{{ end }}
  fresh: {{ randAlphaNum 24 | b64enc }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {level: {{ required "set level" .Values.level }}}
`,
};

test('generated values hold still, and drift is repaired from the record with no helm', async () => {
  const release = await releaseOf('generated', packageChart('demo', GENERATING));
  await release.apply({ level: 'info' });
  await release.ready();
  const { data } = await east.get('Secret/generated/login');
  expect(JSON.parse(await release.helm('list', '-o', 'json'))).toMatchObject([{ revision: '1', status: 'deployed' }]);
  expect(JSON.parse(await release.helm('get', 'values', 'generated', '-o', 'json'))).toEqual({ level: 'info' });

  await world.stop();
  await east.remove('Secret/generated/login');
  await world.start({ services: () => ({ programs: { helm: `${world.pool.directory}/no-helm` } }) });
  await east.has('Secret/generated/login', { data });
  await world.resync();
  await release.ready();
  await release.history('deployed');
  await world.stop();
  await world.start();

  const edit = { ...(await world.get('Addon', 'generated')), spec: release.specOf({ level: 'debug' }) };
  const plan = await world.cli(['plan', '-f', '-'], { input: JSON.stringify(edit) });
  expect(plan.stdout).toContain('settings');
  await release.history('deployed');
  await release.apply({ level: 'debug' });
  await release.history('superseded', 'deployed');
  const upgraded = await east.get('Secret/generated/login');
  expect(upgraded.data.kept).toBe(data.kept);
  expect(upgraded.data.fresh).not.toBe(data.fresh);

  const shown = JSON.stringify([plan, world.logs, await hub.list('Addon'), await hub.list('Delivery')]);
  for (const value of [data.kept, data.fresh, atob(data.kept), atob(data.fresh)]) expect(shown).not.toContain(value);
});

test('a chart that no longer renders, or is gone, removes nothing', async () => {
  const release = await releaseOf('broken', packageChart('demo', GENERATING));
  await release.apply({ level: 'info' });
  await release.ready();
  await release.apply({});
  expect(messageOf(await release.ready('ChartNotRendered'))).toContain('demo/templates/all.yaml');
  await hub.remove('ConfigMap/default/broken');
  await release.ready('ChartUnavailable');
  await world.settle();
  expect(await east.get('ConfigMap/broken/settings')).toMatchObject({ data: { level: 'info' } });
  await release.history('deployed');

  await world.remove('Addon', 'broken');
  expect([await east.list('ConfigMap', 'broken'), await east.list('Secret', 'broken')]).toEqual([[], []]);
});

test("crds/ come first, also a subchart's, and outlast the release as what Helm is told to keep does", async () => {
  const subchart = (name, plural, kind) => ({
    [`charts/${name}/Chart.yaml`]: `{apiVersion: v2, name: ${name}, version: 1.0.0}`,
    [`charts/${name}/crds/crd.yaml`]: crd(plural, kind),
    [`charts/${name}/templates/one.yaml`]: `{apiVersion: charts.example.com/v1, kind: ${kind}, metadata: {name: one}}`,
  });
  const archive = packageChart('demo', {
    'Chart.yaml': `{apiVersion: v2, name: demo, version: 1.0.0, dependencies: [
      {name: used, version: 1.0.0}, {name: unused, version: 1.0.0, condition: unused.enabled}]}`,
    'values.yaml': 'unused: {enabled: false}',
    'crds/crd.yaml': crd('bolts', 'Bolt'),
    'templates/bolt.yaml': '{apiVersion: charts.example.com/v1, kind: Bolt, metadata: {name: one}}',
    'templates/kept.yaml': `{apiVersion: v1, kind: ConfigMap, metadata: {name: kept, annotations: {helm.sh/resource-policy: keep}}}`,
    ...subchart('used', 'nuts', 'Nut'),
    ...subchart('unused', 'screws', 'Screw'),
  });
  const release = await releaseOf('crds', archive, { deletion: 'Delete' });
  await release.apply();
  await release.ready();
  const names = () => east.kubectl(['get', 'bolts,nuts,configmaps', '-n', 'crds', '-o', 'name']);
  expect(await names()).toBe('bolt.charts.example.com/one\nnut.charts.example.com/one\nconfigmap/kept\n');
  expect(await east.get('CustomResourceDefinition/screws.charts.example.com')).toBeUndefined();

  await world.remove('Addon', 'crds');
  expect(await names()).toBe('configmap/kept\n');
  await release.history();
});
