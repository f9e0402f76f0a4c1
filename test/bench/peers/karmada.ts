// Karmada as a contestant: its control plane on an API server of its own, the targets as members in push mode, and one
// PropagationPolicy.
import { mkdtempSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { type Credentials, createCredentials } from '../../../infra/local/credentials.ts';
import { ETCD_URL } from '../../../infra/local/etcd.ts';
import { onFreePort } from '../../../infra/local/free-port.ts';
import { answersOk } from '../../../infra/local/health.ts';
import { NAMESPACE as NAMESPACES } from '../../../shared/api/object.ts';
import { until } from '../../../shared/support/async.ts';
import { buildOnce, downloadModule } from '../go.ts';
import type { Member, Route } from '../lab.ts';
import { launch } from '../processes.ts';
import { NAMESPACE, SECRETS } from '../workload.ts';
import { AS_BENCH, holds, installCrds, type Peer } from './peer.ts';

const MODULE = 'github.com/karmada-io/karmada@v1.19.2';
const COMPONENTS = ['aggregated-apiserver', 'webhook', 'controller-manager', 'scheduler'] as const;
type Component = (typeof COMPONENTS)[number];

const SYSTEM = 'karmada-system';
const CLUSTERS = { apiVersion: 'cluster.karmada.io/v1alpha1', kind: 'Cluster' };

/** Workers and rate limits as its reference for each component offers them. */
const HUB_RATE = ['--kube-api-qps=10000', '--kube-api-burst=10000'];
const QUEUE_RATE = ['--rate-limiter-qps=10000', '--rate-limiter-bucket-size=10000'];
const MEMBER_RATE = ['--cluster-api-qps=10000', '--cluster-api-burst=10000'];
const WORKERS = ['resource-template', 'resourcebinding', 'work'].map((what) => `--concurrent-${what}-syncs=50`);

const NO_LISTENERS = ['--metrics-bind-address=0', '--health-probe-bind-address=0'];
const CONTROLLER = ['--leader-elect=false', ...NO_LISTENERS, ...HUB_RATE, ...QUEUE_RATE];

export const karmada: Peer = {
  async build() {
    for (const component of COMPONENTS) await build(component);
  },
  async start(lab, routes, resources) {
    const directory = mkdtempSync(lab.path('karmada-'));
    const name = basename(directory).toLowerCase();
    // One certificate serves the components, and identifies the API server to the aggregated one.
    const credentials = await createCredentials(lab.bin, directory);
    const { cert, key } = credentials.paths;
    const hub = await lab.member(name, { apiServerArgs: aggregationArgs(credentials) });
    resources.defer(() => lab.dismiss(name));
    await installCrds(hub, join(await downloadModule(MODULE), 'charts', 'karmada', '_crds', 'bases'), '.io_');
    await hub.api.create({ ...NAMESPACES, metadata: { name: SYSTEM } });
    const labels = { 'namespace.karmada.io/skip-auto-propagation': 'true' };
    await hub.api.patch({ ...NAMESPACES, name: NAMESPACE }, { metadata: { labels } });

    const programs = [];
    async function run(component: Component, args: string[]): Promise<void> {
      const command = [await build(component), `--kubeconfig=${hub.kubeconfigPath}`, ...args];
      const options = { logPath: lab.path(`karmada-${component}.log`), cwd: lab.path('.') };
      programs.push(resources.use(launch(command, options)));
    }
    const serve = (component: Component, readyPath: string, args: string[]) =>
      onFreePort(async (port) => {
        await run(component, ['--bind-address=127.0.0.1', `--secure-port=${port}`, ...args]);
        const probe = { host: '127.0.0.1', port, path: readyPath, ca: credentials.cert };
        await until(`Karmada's ${component}`, () => answersOk(probe));
        return port;
      });

    const aggregatedPort = await serve('aggregated-apiserver', '/readyz', [
      ...['authentication', 'authorization'].map((use) => `--${use}-kubeconfig=${hub.kubeconfigPath}`),
      ...[`--etcd-servers=${ETCD_URL}`, `--etcd-prefix=/${name}/clusters`],
      ...[`--tls-cert-file=${cert}`, `--tls-private-key-file=${key}`],
    ]);
    const webhookPort = await serve('webhook', '/readyz/', [
      ...[`--cert-dir=${directory}`, `--tls-cert-file-name=${basename(cert)}`],
      ...[`--tls-private-key-file-name=${basename(key)}`, ...NO_LISTENERS, ...HUB_RATE],
    ]);
    await addAggregatedApi(hub, aggregatedPort);
    await addWebhooks(hub, webhookPort, credentials);
    await run('controller-manager', [...CONTROLLER, ...MEMBER_RATE, ...WORKERS]);
    await run('scheduler', CONTROLLER);
    await joinMembers(hub, routes);
    await propagateSecrets(hub, routes);
    return { hub, programs, write: (edits) => lab.write(edits, hub) };
  },
};

async function build(component: Component): Promise<string> {
  return buildOnce(`karmada-${component}`, [MODULE], await downloadModule(MODULE), `./cmd/${component}`);
}

function aggregationArgs({ paths }: Credentials): string[] {
  return [
    `--proxy-client-cert-file=${paths.cert}`,
    `--proxy-client-key-file=${paths.key}`,
    `--requestheader-client-ca-file=${paths.cert}`,
    '--requestheader-username-headers=X-Remote-User',
    '--requestheader-group-headers=X-Remote-Group',
    '--requestheader-extra-headers-prefix=X-Remote-Extra-',
  ];
}

/** Karmada's Clusters are served by its aggregated API server. */
async function addAggregatedApi({ api }: Member, port: number): Promise<void> {
  const service = { namespace: SYSTEM, name: 'aggregated-apiserver' };
  const onLoopback = { type: 'ExternalName', externalName: 'localhost' };
  await api.create({ apiVersion: 'v1', kind: 'Service', metadata: service, spec: onLoopback });
  const [group, version] = CLUSTERS.apiVersion.split('/');
  const priority = { groupPriorityMinimum: 2000, versionPriority: 10 };
  const apiService = {
    apiVersion: 'apiregistration.k8s.io/v1',
    kind: 'APIService',
    metadata: { name: `${version}.${group}` },
    // The certificate names localhost, and the API server would check it against the Service's name.
    spec: { group, version, ...priority, service: { ...service, port }, insecureSkipTLSVerify: true },
  };
  await until("Karmada's Cluster API", async () => holds('Available', await api.apply(apiService, AS_BENCH)));
}

async function addWebhooks({ api }: Member, port: number, { cert }: Credentials): Promise<void> {
  const path = join(await downloadModule(MODULE), 'artifacts', 'deploy', 'webhook-configuration.yaml');
  const text = readFileSync(path, 'utf8')
    .replaceAll('{{caBundle}}', btoa(cert))
    .replaceAll(`karmada-webhook.${SYSTEM}.svc:443`, `127.0.0.1:${port}`);
  for (const document of parseAllDocuments(text)) await api.apply(document.toJS(), AS_BENCH);
}

async function joinMembers({ api }: Member, routes: readonly Route[]): Promise<void> {
  for (const { member, port } of routes) {
    const { name, token, ca } = member;
    const secretRef = { namespace: SYSTEM, name };
    await api.create({ ...SECRETS, namespace: undefined, metadata: secretRef, stringData: { token, caBundle: ca } });
    const spec = { id: name, syncMode: 'Push', apiEndpoint: `https://127.0.0.1:${port}`, secretRef };
    await api.create({ ...CLUSTERS, metadata: { name }, spec });
  }
  await until("Karmada's members to be Ready", async () =>
    (await api.list(CLUSTERS)).every((cluster) => holds('Ready', cluster)),
  );
}

async function propagateSecrets({ api }: Member, routes: readonly Route[]): Promise<void> {
  const spec = {
    resourceSelectors: [{ ...SECRETS, labelSelector: { matchLabels: { bench: 'true' } } }],
    placement: { clusterAffinity: { clusterNames: routes.map(({ member }) => member.name) } },
  };
  const metadata = { namespace: NAMESPACE, name: 'bench' };
  await api.create({ apiVersion: 'policy.karmada.io/v1alpha1', kind: 'PropagationPolicy', metadata, spec });
}
