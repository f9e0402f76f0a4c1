import { setMaxListeners } from 'node:events';
import { type ClusterOptions, type LocalCluster, startCluster } from './cluster.ts';
import { startEtcd } from './etcd.ts';
import { ensureToolchain } from './setup/toolchain.js';
import { createTempDirectory } from './temp-directory.ts';

export type { ClusterOptions, LocalCluster };

/** Throwaway clusters: real API servers on loopback that share one etcd. None of it outlives this process. */
export interface ClusterPool extends AsyncDisposable {
  /** A private directory that is removed with the pool. */
  readonly directory: string;
  /** Resolves when the cluster is ready. Calls may overlap. */
  add(name: string, options?: ClusterOptions): Promise<LocalCluster>;
  /** Ends every server, including those still starting, and removes their files. */
  stop(): Promise<void>;
}

/** The name becomes a directory and an etcd prefix. */
const CLUSTER_NAME = /^[a-z0-9][a-z0-9.-]*$/;

/** @param etcdProgram Runs in place of the toolchain's etcd. */
export async function startClusters(etcdProgram?: string): Promise<ClusterPool> {
  const { bin } = await ensureToolchain();
  const temp = createTempDirectory();
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);
  const workspace = { bin, directory: temp.path, signal: stopping.signal };
  const etcd = await startEtcd(workspace, etcdProgram).catch(async (error: unknown) => {
    await temp.remove();
    throw error;
  });
  const clusters = new Map<string, Promise<LocalCluster>>();

  async function add(name: string, options: ClusterOptions = {}): Promise<LocalCluster> {
    stopping.signal.throwIfAborted();
    if (!CLUSTER_NAME.test(name)) {
      throw new Error(`cluster name "${name}" must be made of lower-case letters, digits, "-" and "."`);
    }
    if (clusters.has(name)) throw new Error(`there is already a cluster named "${name}"`);
    const cluster = startCluster(workspace, name, options);
    clusters.set(name, cluster);
    return cluster;
  }

  async function stop(): Promise<void> {
    stopping.abort(new Error('the cluster pool was stopped'));
    await Promise.allSettled([...clusters.values()].map(async (cluster) => (await cluster).stop()));
    await etcd.stop();
    await temp.remove();
  }

  return { directory: temp.path, add, stop, [Symbol.asyncDispose]: stop };
}
