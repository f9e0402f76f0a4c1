// Flux's kustomize-controller as a contestant: one source with every Secret, and a Kustomization for each target.
// The benchmark publishes the source's artifact itself, so Flux is spared the time that source-controller would take.
import { hash } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { create as createTar } from 'tar';
import { buildOnce, downloadModule } from '../go.ts';
import type { Lab } from '../lab.ts';
import { launch } from '../processes.ts';
import { type Edit, NAMESPACE, SECRETS, secretOf } from '../workload.ts';
import { AS_BENCH, installCrds, type Peer } from './peer.ts';

const MODULE = 'github.com/fluxcd/kustomize-controller@v1.9.6';
const SOURCE_MODULE = 'github.com/fluxcd/source-controller@v1.9.0';
const SOURCES = 'source.toolkit.fluxcd.io';
const KUSTOMIZATIONS = 'kustomize.toolkit.fluxcd.io';
const SOURCE = { apiVersion: `${SOURCES}/v1`, kind: 'GitRepository', namespace: NAMESPACE, name: 'bench' };

/** Workers, rate limits and caches as its pages on scaling offer them. */
const TUNING = [
  ...['--concurrent=20', '--concurrent-ssa=16', '--kube-api-qps=10000', '--kube-api-burst=10000'],
  '--feature-gates=CacheSecretsAndConfigMaps=true',
];

export const flux: Peer = {
  build,
  async start(lab, routes, resources) {
    const { hub } = lab;
    for (const [module, group] of [
      [MODULE, KUSTOMIZATIONS],
      [SOURCE_MODULE, SOURCES],
    ]) {
      await installCrds(hub, join(await downloadModule(module), 'config', 'crd', 'bases'), group);
      await lab.erase('hub', `${group}/`);
    }
    const { apiVersion, kind, ...source } = SOURCE;
    const unread = { interval: '1h', url: 'https://git.invalid/bench' };
    await hub.api.apply({ apiVersion, kind, metadata: source, spec: unread }, AS_BENCH);
    for (const { member, kubeconfig } of routes) {
      const metadata = { namespace: NAMESPACE, name: member.name };
      await hub.api.create({ ...SECRETS, namespace: undefined, metadata, stringData: { value: kubeconfig } });
      const kubeConfig = { secretRef: { name: member.name } };
      const spec = { interval: '1h', prune: true, sourceRef: { kind, name: source.name }, kubeConfig };
      await hub.api.apply({ apiVersion: `${KUSTOMIZATIONS}/v1`, kind: 'Kustomization', metadata, spec }, AS_BENCH);
    }
    const write = await serveArtifacts(lab, resources);
    const command = [await build(), ...TUNING, '--metrics-addr=0', '--health-addr=0', '--log-level=error'];
    const env = { KUBECONFIG: hub.kubeconfigPath, TMPDIR: mkdtempSync(lab.path('flux-')) };
    return { hub, write, programs: [resources.use(launch(command, { logPath: lab.path('flux.log'), env }))] };
  },
};

async function build(): Promise<string> {
  return buildOnce('kustomize-controller', [MODULE], await downloadModule(MODULE));
}

/** Returns a function that publishes some edits as one revision, as a commit would. */
async function serveArtifacts(lab: Lab, resources: AsyncDisposableStack) {
  const archives = new Map<string, Buffer>();
  const server = createServer((request, response) => response.end(archives.get(request.url.slice(1))));
  await once(resources.use(server).listen(0, '127.0.0.1'), 'listening');
  const cwd = mkdtempSync(lab.path('flux-source-'));
  const secrets = new Map<string, string>();
  return async (edits: readonly Edit[]) => {
    for (const edit of edits) secrets.set(edit.name, JSON.stringify(secretOf(edit)));
    writeFileSync(join(cwd, 'secrets.yaml'), [...secrets.values()].join('\n---\n'));
    const archive = await buffer(createTar({ cwd, gzip: { level: 0 } }, ['secrets.yaml']));
    const digest = `sha256:${hash('sha256', archive)}`;
    archives.set(digest, archive);
    const url = `http://127.0.0.1:${server.address().port}/${digest}`;
    const artifact = { url, path: digest, digest, revision: digest, lastUpdateTime: new Date().toISOString() };
    await lab.hub.api.patch(SOURCE, { status: { artifact } }, { subresource: 'status' });
  };
}
