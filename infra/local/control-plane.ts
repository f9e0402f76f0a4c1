import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Credentials } from './credentials.ts';
import { ETCD_URL, type Workspace } from './etcd.ts';
import { onFreePort } from './free-port.ts';
import { answersOk } from './health.ts';
import { type ServerProcess, startServer } from './server-process.ts';

export interface ControlPlane {
  readonly workspace: Workspace;
  readonly name: string;
  /** This cluster's own files. */
  readonly directory: string;
  readonly kubeconfigPath: string;
  readonly credentials: Credentials;
}

export interface ApiServerOptions {
  readonly port: number;
  readonly serviceRange: string;
  readonly auditLogPath: string | undefined;
  readonly extraArgs: readonly string[];
}

/** One line for each request, without bodies, leaving out the API server's calls to itself. */
const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  rules: [{ level: 'None', users: ['system:apiserver'] }, { level: 'Metadata' }],
};

export async function startApiServer(plane: ControlPlane, options: ApiServerOptions): Promise<ServerProcess> {
  const { paths } = plane.credentials;
  const args = [
    `--etcd-servers=${ETCD_URL}`,
    `--etcd-prefix=/${plane.name}`,
    '--advertise-address=127.0.0.1',
    // The API server's endpoint reconciler refuses to publish a loopback address.
    '--endpoint-reconciler-type=none',
    `--service-cluster-ip-range=${options.serviceRange}`,
    '--authorization-mode=RBAC',
    `--token-auth-file=${paths.tokens}`,
    '--service-account-issuer=https://kubernetes.default.svc',
    `--service-account-key-file=${paths.serviceAccountKey}`,
    `--service-account-signing-key-file=${paths.serviceAccountKey}`,
    '--allow-privileged',
    '--etcd-count-metric-poll-period=0',
    '--etcd-db-metric-poll-interval=0',
    ...(await auditArgs(plane.directory, options.auditLogPath)),
    ...options.extraArgs,
  ];
  // /readyz can pass a moment before the system namespaces exist, and `default` is made last.
  return startComponent(plane, 'kube-apiserver', options.port, args, ['/readyz', '/api/v1/namespaces/default']);
}

/** Runs the named controllers, in the syntax of `--controllers`. */
export function startControllerManager(plane: ControlPlane, controllers: readonly string[]): Promise<ServerProcess> {
  const { paths } = plane.credentials;
  const args = [
    ...clientArgs(plane),
    `--controllers=${controllers.join(',')}`,
    `--service-account-private-key-file=${paths.serviceAccountKey}`,
    `--root-ca-file=${paths.cert}`,
    // The default is a system directory, which it would try to create.
    `--flex-volume-plugin-dir=${join(plane.directory, 'volume-plugins')}`,
  ];
  return onFreePort((port) => startComponent(plane, 'kube-controller-manager', port, args, ['/healthz']));
}

export function startScheduler(plane: ControlPlane): Promise<ServerProcess> {
  return onFreePort((port) => startComponent(plane, 'kube-scheduler', port, clientArgs(plane), ['/readyz']));
}

function clientArgs(plane: ControlPlane): string[] {
  return [`--kubeconfig=${plane.kubeconfigPath}`, '--leader-elect=false', '--kube-api-qps=200', '--kube-api-burst=400'];
}

async function auditArgs(directory: string, logPath: string | undefined): Promise<string[]> {
  if (!logPath) return [];
  const policyPath = join(directory, 'audit-policy.json');
  await writeFile(policyPath, JSON.stringify(AUDIT_POLICY));
  return [`--audit-policy-file=${policyPath}`, `--audit-log-path=${logPath}`];
}

function startComponent(
  { workspace, directory, credentials }: ControlPlane,
  program: string,
  port: number,
  args: readonly string[],
  readyPaths: readonly string[],
): Promise<ServerProcess> {
  const headers = { authorization: `Bearer ${credentials.adminToken}` };
  return startServer({
    program: join(workspace.bin, program),
    args: [
      '--bind-address=127.0.0.1',
      `--secure-port=${port}`,
      `--tls-cert-file=${credentials.paths.cert}`,
      `--tls-private-key-file=${credentials.paths.key}`,
      '--profiling=false',
      ...args,
    ],
    cwd: workspace.directory,
    logPath: join(directory, `${program}.log`),
    async isReady() {
      for (const path of readyPaths) {
        if (!(await answersOk({ host: '127.0.0.1', port, path, headers, ca: credentials.cert }))) return false;
      }
      return true;
    },
    signal: workspace.signal,
  });
}
