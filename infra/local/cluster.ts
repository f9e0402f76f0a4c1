import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { stringify } from 'yaml';
import { kubeconfigDocument } from '../../shared/fleet/kubeconfig-text.ts';
import { type ControlPlane, startApiServer, startControllerManager, startScheduler } from './control-plane.ts';
import { createCredentials } from './credentials.ts';
import type { Workspace } from './etcd.ts';
import { onFreePort } from './free-port.ts';
import type { ServerProcess } from './server-process.ts';

export interface ClusterOptions {
  /** Where Services get their addresses. Default: 10.96.0.0/16. */
  readonly serviceRange?: string;
  /**
   * `true` for the default controllers, or names as `--controllers` takes them. Without any, nothing collects garbage,
   * finishes deleting a namespace or makes the `default` ServiceAccount. Default: false.
   */
  readonly controllerManager?: boolean | readonly string[];
  /** Default: false. */
  readonly scheduler?: boolean;
  /** Logs every request's metadata to `auditLogPath`, as JSON lines. Default: false. */
  readonly audit?: boolean;
  /** Added last, so they override ours. */
  readonly apiServerArgs?: readonly string[];
}

export interface LocalCluster {
  readonly name: string;
  readonly url: string;
  /** PEM. */
  readonly ca: string;
  /** The serving certificate and its key, valid for 127.0.0.1 and localhost. */
  readonly tls: Readonly<{ cert: string; key: string }>;
  /** The administrator's bearer token. */
  readonly token: string;
  /** Self-contained YAML, for the administrator. */
  readonly kubeconfig: string;
  readonly kubeconfigPath: string;
  readonly auditLogPath?: string;
  kubeconfigFor(overrides: Readonly<{ url?: string; token?: string }>): string;
  /** Kills the cluster's servers, as a crash would. Its data stays. */
  stop(): Promise<void>;
  /** Brings a stopped cluster back, on the same port and with the same data. */
  start(): Promise<void>;
  /** Starts the controller manager in place of any earlier one. Default: the default controllers. */
  startControllerManager(controllers?: readonly string[]): Promise<void>;
}

const DEFAULT_CONTROLLERS = ['*'];

export async function startCluster(workspace: Workspace, name: string, options: ClusterOptions): Promise<LocalCluster> {
  const directory = join(workspace.directory, 'clusters', name);
  await mkdir(directory, { recursive: true });
  const credentials = await createCredentials(workspace.bin, directory);
  const { cert, key, adminToken: token } = credentials;
  const kubeconfigPath = join(directory, 'kubeconfig');
  const plane: ControlPlane = { workspace, name, directory, credentials, kubeconfigPath };
  const auditLogPath = options.audit ? join(directory, 'audit.log') : undefined;
  const { serviceRange = '10.96.0.0/16', apiServerArgs: extraArgs = [], controllerManager } = options;
  const serve = (port: number) => startApiServer(plane, { port, serviceRange, auditLogPath, extraArgs });

  let controllers = controllerManager === true ? DEFAULT_CONTROLLERS : controllerManager || undefined;
  let running: Partial<Record<'apiServer' | 'controllerManager' | 'scheduler', ServerProcess>> = {};
  const port = await onFreePort(async (candidate) => {
    running.apiServer = await serve(candidate);
    return candidate;
  });
  const access = { name, url: `https://127.0.0.1:${port}`, ca: cert, token };
  const kubeconfigFor: LocalCluster['kubeconfigFor'] = ({ url = access.url, token: bearer = token }) =>
    stringify(kubeconfigDocument({ name, server: url, caData: Buffer.from(cert).toString('base64'), token: bearer }));
  const kubeconfig = kubeconfigFor({});
  await writeFile(kubeconfigPath, kubeconfig, { mode: 0o600 });

  async function start(): Promise<void> {
    running.apiServer ??= await serve(port);
    if (controllers) running.controllerManager ??= await startControllerManager(plane, controllers);
    if (options.scheduler) running.scheduler ??= await startScheduler(plane);
  }

  async function stop(): Promise<void> {
    await Promise.all(Object.values(running).map((server) => server.stop()));
    running = {};
  }

  await start().catch(async (error: unknown) => {
    await stop();
    throw error;
  });

  const inTurn = pLimit(1);
  return {
    ...access,
    tls: { cert, key },
    kubeconfig,
    kubeconfigPath,
    auditLogPath,
    kubeconfigFor,
    stop: () => inTurn(stop),
    start: () => inTurn(start),
    startControllerManager: (names = DEFAULT_CONTROLLERS) =>
      inTurn(async () => {
        await running.controllerManager?.stop();
        delete running.controllerManager;
        controllers = names;
        await start();
      }),
  };
}
