import { join } from 'node:path';
import { answersOk } from './health.ts';
import { type ServerProcess, startServer } from './server-process.ts';

/** What the servers of one pool share. */
export interface Workspace {
  /** The toolchain's programs. */
  readonly bin: string;
  /** Private to this user, and the working directory of every server. */
  readonly directory: string;
  /** Aborted when the pool stops. */
  readonly signal: AbortSignal;
}

/** etcd insists on host:port, and takes it as a file name relative to its working directory. */
const SOCKET = 'etcd:0';

/** A Unix socket needs no free port, and keeps other users away from a store that has no authentication. */
export const ETCD_URL = `unix://${SOCKET}`;

export function startEtcd({ bin, directory, signal }: Workspace, program = join(bin, 'etcd')): Promise<ServerProcess> {
  const peerUrl = 'unix://etcd-peer:0';
  return startServer({
    program,
    args: [
      '--data-dir=etcd-data',
      '--unsafe-no-fsync',
      `--listen-client-urls=${ETCD_URL}`,
      `--advertise-client-urls=${ETCD_URL}`,
      `--listen-peer-urls=${peerUrl}`,
      `--initial-advertise-peer-urls=${peerUrl}`,
      `--initial-cluster=default=${peerUrl}`,
      // A lone member still waits for an election before it serves.
      '--heartbeat-interval=50',
      '--election-timeout=250',
      '--logger=zap',
      '--log-level=error',
    ],
    cwd: directory,
    logPath: join(directory, 'etcd.log'),
    isReady: () => answersOk({ socketPath: join(directory, SOCKET), path: '/health' }),
    signal,
  });
}
