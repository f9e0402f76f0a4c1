import { isReady } from '../../shared/api/conditions.ts';
import type { Labels } from '../../shared/api/object.ts';
import { TARGET, type Target } from '../../shared/api/target.ts';
import { endpointFromKubeconfig } from '../../shared/fleet/kubeconfig.ts';
import { Cluster } from '../../shared/kube/cluster.ts';
import { until } from '../../shared/support/async.ts';
import type { Logger } from '../../shared/support/telemetry.ts';
import { install } from '../kubernetes/install.ts';
import { addTarget } from '../kubernetes/targets.ts';
import { type ClusterOptions, type LocalCluster, startClusters } from './clusters.ts';
import { type Pipeline, type PipelineOptions, startPipeline } from './pipeline.ts';

export type SandboxTarget = Readonly<{
  name: string;
  labels: Labels;
  explicitOnly?: boolean;
  cluster?: ClusterOptions;
}>;
export type SandboxCluster = LocalCluster & Readonly<{ api: Cluster }>;

export type SandboxOptions = Readonly<{
  targets: readonly SandboxTarget[];
  /** For every cluster, under a target's own options. */
  cluster?: ClusterOptions;
  hooks?: PipelineOptions['hooks'];
  log: Logger;
  signal: AbortSignal;
}>;

export type Sandbox = AsyncDisposable &
  Readonly<{ hub: SandboxCluster; targets: readonly SandboxCluster[]; pipeline: Pipeline }>;

export const SAMPLE_TARGETS: readonly SandboxTarget[] = [
  { name: 'east', labels: { env: 'prod' } },
  { name: 'west', labels: { env: 'prod' } },
  { name: 'lab', labels: { env: 'dev' } },
];

/** A hub with kubeferry installed, registered targets and a running pipeline, all thrown away at the end. */
export async function startSandbox(options: SandboxOptions): Promise<Sandbox> {
  const { log, signal, hooks } = options;
  await using starting = new AsyncDisposableStack();
  const pool = starting.use(await startClusters());
  const interrupt = (): void => void pool.stop();
  signal.throwIfAborted();
  signal.addEventListener('abort', interrupt);
  const add = async (name: string, own?: ClusterOptions): Promise<SandboxCluster> => {
    const cluster = await pool.add(name, { ...options.cluster, ...own });
    return { ...cluster, api: new Cluster(endpointFromKubeconfig(cluster.kubeconfig, name)) };
  };
  const [hub, ...targets] = await Promise.all([
    add('hub'),
    ...options.targets.map(({ name, cluster }) => add(name, cluster)),
  ]);
  for (const { api } of [hub, ...targets]) starting.defer(() => api.close());

  await install(hub.api);
  for (const [index, target] of options.targets.entries()) {
    await addTarget(hub.api, { ...target, kubeconfig: targets[index]?.kubeconfig ?? '' });
  }
  const pipeline = starting.use(
    await startPipeline({ hub: endpointFromKubeconfig(hub.kubeconfig, 'hub'), log, hooks }),
  );
  await until('the targets to be ready', async () => (await hub.api.list<Target>(TARGET)).every(isReady));
  // From here the pipeline is stopped before its clusters are.
  signal.removeEventListener('abort', interrupt);
  const running = starting.move();
  return { hub, targets, pipeline, [Symbol.asyncDispose]: () => running.disposeAsync() };
}
