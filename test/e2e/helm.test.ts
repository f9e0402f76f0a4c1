import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { type ClusterPool, startClusters } from '../../infra/local/clusters.ts';
import { endpointFromKubeconfig } from '../../shared/fleet/kubeconfig.ts';
import { Cluster } from '../../shared/kube/cluster.ts';
import { problemOf } from '../../shared/kube/problem.ts';
import type { Chart } from '../../shared/sources/helm/chart.ts';
import { Helm } from '../../shared/sources/helm/helm.ts';
import { packageChart, serveChart } from '../support/charts.ts';

const job = (name, event) =>
  `apiVersion: batch/v1\nkind: Job\nmetadata: {name: ${name}, annotations: {helm.sh/hook: ${event}}}\n`;

const FILES = {
  'templates/random-test.yaml': job('t{{ randNumeric 9 }}', 'test'),
  'crds/crd.yaml': 'apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: crd}\n',
  'values.yaml': 'text: default\nsecretName: given\n',
  'values.schema.json': '{"properties": {"pin": {"type": "string", "pattern": "^[a-z]+$"}}}',
  'templates/hooks.yaml': ['post-install', 'pre-install', 'pre-delete', 'test'].map((e) => job(e, e)).join('---\n'),
  'templates/main.yaml': `apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}, namespace: {{ .Release.Namespace }}}
data:
  text: {{ .Values.text | b64enc }}
  random: r{{ if .Values.random }}{{ randAlphaNum 16 }}{{ end }}
  cluster: {{ .Capabilities.KubeVersion.Version }} {{ .Capabilities.APIVersions.Has "example.com/v1" }}
  secretName: {{ required "set secretName" .Values.secretName }}
{{- if .Values.leak }}{{ fail (b32enc .Values.leak) }}{{ end }}
{{- range until (int .Values.megabytes) }}
  k{{ . }}: {{ repeat 1048576 "x" }}
{{- end }}
{{- range until (int .Values.spin) }}{{ range until 100000 }}{{ end }}{{ end }}
`,
};

const helm = new Helm({ env: process.env });
const release = (values = {}, name = 'app') => ({ name, namespace: 'team', values });
const failure = (work) => work.then(() => expect.unreachable(), problemOf);
const dataOf = (objects) => objects.find(({ kind }) => kind === 'ConfigMap').data;
const metadata = { name: 'demo', namespace: 'default' };
let pool: ClusterPool;
let hub: Cluster;
let chart: Chart;

beforeAll(async () => {
  pool = await startClusters();
  hub = new Cluster(endpointFromKubeconfig((await pool.add('hub')).kubeconfig, 'hub'));
  chart = { label: 'chart demo', archive: packageChart('demo', FILES) };
});
afterAll(async () => {
  hub.close();
  await pool.stop();
});

test('a chart renders with its values and capabilities: CRDs first, and no delete or test hooks', async () => {
  const text = '--set a=b, $(id) `id` {{ .Release }} "\n\u0085\u2028😀';
  const cluster = { kubeVersion: 'v1.33.2', apiVersions: ['example.com/v1'] };
  const objects = await helm.render(chart, { ...release({ text }), ...cluster });
  expect(objects.map((object) => object.metadata.name)).toEqual(['crd', 'pre-install', 'app', 'post-install']);
  expect(dataOf(objects)).toMatchObject({ text: Buffer.from(text).toString('base64'), cluster: 'v1.33.2 true' });
});

test('a rendering is kept for the same chart and values, and callers get their own copies', async () => {
  const binary = `${pool.directory}/vanishing-helm`;
  writeFileSync(binary, '#!/bin/sh\nexec helm "$@"\n', { mode: 0o700 });
  const own = new Helm({ binary, env: process.env });
  dataOf(await own.render(chart, release())).text = 'changed by a caller';
  rmSync(binary);
  expect(dataOf(await own.render(chart, release())).text).toBe(btoa('default'));
  expect(await failure(own.render(chart, release({ text: 'other' })))).toMatchObject({ reason: 'HelmMissing' });
});

test('a chart that renders differently each time is refused, by the names of the objects alone', async () => {
  const { kind, reason, message } = await failure(helm.render(chart, release({ random: true })));
  expect([kind, reason]).toEqual(['stalled', 'ChartNotRepeatable']);
  expect(message).toMatch(/^chart demo renders differently each time, in ConfigMap team\/app; set what it generates/);
});

test("helm's words are shown only when they do not depend on the values", async () => {
  const missing = await failure(helm.render(chart, release({ secretName: null, text: 'hunter2' })));
  expect(missing).toMatchObject({ kind: 'stalled', reason: 'ChartNotRendered' });
  expect(missing.message).toMatch(/demo\/templates\/main.yaml:8.*set secretName$/);

  const encoded = await failure(helm.render(chart, release({ leak: 'hunter2' })));
  expect(encoded.message).toContain("it failed in demo/templates/main.yaml:9; helm's own words are withheld");
  expect(encoded.message).not.toContain('NB2W45DFOIZA');

  const echoed = await failure(helm.render(chart, release({ pin: 'hunter2' })));
  expect(echoed.message).toContain("the values do not fit the chart's schema");
  expect(echoed.message).not.toContain('hunter2');
});

test('limits on output and time, and a missing helm', async () => {
  expect(await failure(helm.render(chart, release({ megabytes: 9 })))).toMatchObject({ reason: 'ChartTooLarge' });
  const impatient = new Helm({ env: process.env, timeoutSeconds: 0.5 });
  expect(await failure(impatient.render(chart, release({ spin: 1e6 })))).toMatchObject({ reason: 'HelmTimeout' });
  const absent = new Helm({ binary: `${pool.directory}/no-helm` });
  expect(await failure(absent.render(chart, release()))).toMatchObject({ kind: 'stalled', reason: 'HelmMissing' });
});

test("helm gets a directory that is removed afterwards, and none of this machine's settings", async () => {
  const configured = new Helm({ env: { ...process.env, HELM_PLUGINS: pool.directory, HELM_NAMESPACE: 'mine' } });
  const [directory, { stdout }] = await configured.inWorkspace(async (w) => [w.directory, await w.run(['env'])]);
  expect(stdout).toContain(`HELM_PLUGINS="${directory}/`);
  expect(stdout).toContain('HELM_NAMESPACE="default"');
  expect(existsSync(directory)).toBe(false);
});

test.each([
  [{ repository: 'file:///charts', name: 'demo', version: '1.0.0' }, 'chart.repository'],
  [{ repository: 'http://me:secret@127.0.0.1:1', name: 'demo', version: '1.0.0' }, 'without credentials'],
  [{ repository: 'http://127.0.0.1:1', name: '../demo', version: '1.0.0' }, 'not a path'],
  [{ repository: 'http://127.0.0.1:1', name: '--help', version: '1.0.0' }, 'not a path'],
  [{ repository: 'http://127.0.0.1:1', name: 'demo', version: '^1' }, 'one exact version'],
])('the source %j is refused', async (source, cause) => {
  expect((await failure(helm.chart(hub, source))).message).toContain(cause);
});

test('a release name cannot be a flag', async () => {
  expect(await failure(helm.render(chart, release({}, '--help')))).toMatchObject({ reason: 'InvalidRelease' });
});

test.each([
  ['configMap', 'ConfigMap', 'binaryData'],
  ['secret', 'Secret', 'data'],
])('a chart comes from a %s on the hub', async (field, kind, data) => {
  expect(await failure(helm.chart(hub, { [field]: metadata }))).toMatchObject({ kind: 'waiting' });
  await hub.create({ apiVersion: 'v1', kind, metadata, [data]: { 'demo.tgz': chart.archive.toString('base64') } });
  expect((await helm.chart(hub, { [field]: metadata })).archive).toEqual(chart.archive);
  const wrongKey = await failure(helm.chart(hub, { [field]: { ...metadata, key: 'other' } }));
  expect(wrongKey.message).toContain('binary keys: demo.tgz');
});

test.each(['repository', 'registry'])('a chart comes from a private %s, once', async (way) => {
  await using server = await serveChart('demo', chart.archive, { login: 'me:hunter2' });
  const credentialsSecret = { name: way, namespace: 'default' };
  const stringData = { username: 'me', password: 'hunter2' };
  await hub.create({ apiVersion: 'v1', kind: 'Secret', metadata: credentialsSecret, stringData });
  const anonymous = { repository: server[way], name: 'demo', version: '1.0.0', plainHttp: true };
  const source = { ...anonymous, credentialsSecret };

  expect((await failure(helm.chart(hub, anonymous))).message).toContain('access was refused; give a credentialsSecret');
  expect((await failure(helm.chart(hub, { ...source, version: '2.0.0' }))).message).toContain('not found; check');
  expect((await helm.chart(hub, source)).archive).toEqual(chart.archive);
  const { length } = server.requests;
  await helm.chart(hub, source);
  expect(server.requests).toHaveLength(length);
});
