import { execFile } from 'node:child_process';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { GetQueueAttributesCommand } from '@aws-sdk/client-sqs';
import { afterAll, beforeAll, beforeEach, expect, onTestFailed } from 'vitest';
import { install } from '../../infra/kubernetes/install.ts';
import { SERVICE_ACCOUNT } from '../../infra/kubernetes/rbac.ts';
import { addTarget } from '../../infra/kubernetes/targets.ts';
import { type ClusterOptions, type ClusterPool, type LocalCluster, startClusters } from '../../infra/local/clusters.ts';
import { type Pipeline, type PipelineOptions, startPipeline } from '../../infra/local/pipeline.ts';
import { ensureToolchain } from '../../infra/local/setup/toolchain.js';
import { conditionOf } from '../../shared/api/conditions.ts';
import { API_VERSION, SYSTEM_NAMESPACE } from '../../shared/api/names.ts';
import type { Labels } from '../../shared/api/object.ts';
import { endpointFromKubeconfig } from '../../shared/fleet/kubeconfig.ts';
import { Cluster } from '../../shared/kube/cluster.ts';
import { eventually } from './eventually.ts';
import { type ClusterProxy, startProxy } from './proxy.ts';

export const ROOT = join(import.meta.dirname, '..', '..');

/** The real waits, shortened. */
const FAST = { firstWaitSeconds: 1, longestRetrySeconds: 1, checkpointSeconds: 1, minuteSeconds: 5 };

export type Result = { code: number; stdout: string; stderr: string };

export function runProgram(file: string, args: readonly string[], { input = '', env = {} } = {}): Promise<Result> {
  return new Promise((resolve) => {
    const options = { cwd: ROOT, env: { ...process.env, ...env }, maxBuffer: 64 << 20 };
    const child = execFile(file, args, options, (error, stdout, stderr) =>
      resolve({ code: error ? Number(error.code ?? 1) : 0, stdout, stderr }),
    );
    child.stdin?.on('error', () => {}).end(input);
  });
}

/** A real cluster. Tests reach it directly through `api` and `kubectl`; the pipeline reaches it through `proxy`. */
export type Member = LocalCluster & {
  api: Cluster;
  proxy: ClusterProxy;
  /** Throws if kubectl fails. */
  kubectl(args: string[], input?: string): Promise<string>;
  /** The pipeline's writes so far, less dry runs. */
  writes(): ClusterProxy['requests'];
};

export type MemberOptions = ClusterOptions & { labels?: Labels; explicitOnly?: boolean; register?: boolean };

export type WorldOptions = {
  hub?: ClusterOptions;
  targets?: Record<string, MemberOptions>;
  /** `false` leaves it to the test to call `start`. */
  pipeline?: Partial<PipelineOptions> | false;
};

/** A hub with kubeferry installed, targets, and a pipeline that runs under the RBAC that `install` creates. */
export class World {
  pool!: ClusterPool;
  hub!: Member;
  readonly targets: Record<string, Member> = {};
  /** The pipeline's own credentials, through the hub's proxy. */
  pipelineKubeconfig!: string;
  pipeline: Pipeline | undefined;
  readonly logs: Record<string, unknown>[] = [];
  readonly metrics: { name: string; value: number }[] = [];
  readonly #options: WorldOptions;

  constructor(options: WorldOptions) {
    this.#options = options;
  }

  async setUp(): Promise<this> {
    const { hub, targets = {}, pipeline } = this.#options;
    this.pool = await startClusters();
    const installing = this.#member('hub', hub).then(async (member) => {
      this.hub = member;
      await this.install();
    });
    await Promise.all([
      installing,
      ...Object.entries(targets).map(([name, options]) => this.addCluster(name, { ...options, register: false })),
    ]);
    const registered = Object.entries(targets).filter(([, { register }]) => register !== false);
    for (const [name, options] of registered) await this.register(name, options);
    if (pipeline === false) return this;
    await this.start();
    for (const [name] of registered) await this.ready('Target', name);
    return this;
  }

  async install(): Promise<void> {
    await install(this.hub.api);
    const token = await this.hub.kubectl(['create', 'token', SERVICE_ACCOUNT, '-n', SYSTEM_NAMESPACE, '--duration=2h']);
    this.pipelineKubeconfig = this.hub.proxy.kubeconfigFor({ token: token.trim() });
  }

  async addCluster(name: string, options: MemberOptions = {}): Promise<Member> {
    this.targets[name] = await this.#member(name, options);
    if (options.register !== false) await this.register(name, options);
    return this.targets[name];
  }

  async register(
    name: string,
    { labels, explicitOnly }: MemberOptions = this.#options.targets?.[name] ?? {},
  ): Promise<void> {
    await addTarget(this.hub.api, { name, labels, explicitOnly, kubeconfig: this.targets[name].proxy.kubeconfig });
  }

  /** Each start has new process memory and, unless `sqsEndpoint` is given, new queues. */
  async start(overrides: Partial<PipelineOptions> = {}): Promise<Pipeline> {
    const base = this.#options.pipeline || {};
    const at =
      (level: string) =>
      (message: string, fields = {}) => {
        this.logs.push({ level, message, ...fields });
        if (process.env.KUBEFERRY_TEST_LOG)
          console.log(new Date().toISOString().slice(14, 23), level, message, JSON.stringify(fields));
      };
    this.pipeline = await startPipeline({
      hub: endpointFromKubeconfig(this.pipelineKubeconfig, 'hub'),
      log: { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') },
      metrics: { record: (name, value) => void this.metrics.push({ name, value }) },
      helm: join((await ensureToolchain()).bin, 'helm'),
      ...base,
      ...overrides,
      timing: { ...FAST, ...base.timing, ...overrides.timing },
    });
    return this.pipeline;
  }

  async stop(): Promise<void> {
    await this.pipeline?.stop();
    this.pipeline = undefined;
  }

  /** Creates or updates one of our own objects, as `kubectl apply` would. */
  apply(kind: string, name: string, spec: object) {
    return this.hub.api.apply({ apiVersion: API_VERSION, kind, metadata: { name }, spec }, { fieldManager: 'test' });
  }

  get(kind: string, name: string) {
    return this.hub.api.get({ apiVersion: API_VERSION, kind, name });
  }

  /** Deletes one of our own objects and waits for it to go. */
  async remove(kind: string, name: string): Promise<void> {
    const object = await this.get(kind, name);
    if (object) await this.hub.api.delete({ apiVersion: API_VERSION, kind, name }, { uid: object.metadata.uid });
    await eventually(async () => {
      const left = await this.get(kind, name);
      expect(left, JSON.stringify(left?.status)).toBeUndefined();
    });
  }

  /** Waits until Ready is True, or False with this reason, for the current generation. Returns the object. */
  ready(kind: string, name: string, reason?: string) {
    return eventually(async () => {
      const object = await this.get(kind, name);
      const ready = conditionOf(object);
      const wanted = reason ? { status: 'False', reason } : { status: 'True' };
      expect(ready, JSON.stringify(ready)).toMatchObject({ ...wanted, observedGeneration: object.metadata.generation });
      return object;
    });
  }

  async queueDepth(queue: 'work' | 'wait' | 'dead'): Promise<number> {
    const { client, urls } = this.pipeline.services.queue;
    const AttributeNames = [
      'ApproximateNumberOfMessages',
      'ApproximateNumberOfMessagesNotVisible',
      'ApproximateNumberOfMessagesDelayed',
    ];
    const { Attributes } = await client.send(new GetQueueAttributesCommand({ QueueUrl: urls[queue], AttributeNames }));
    return AttributeNames.reduce((sum, name) => sum + Number(Attributes[name] ?? 0), 0);
  }

  /** Waits until the watcher, the work queue and the handlers are seen idle several times in a row. Timers may remain. */
  async settle(): Promise<void> {
    let idle = 0;
    await eventually(async () => {
      const work = (await this.queueDepth('work')) + this.pipeline.watcher.pending() + this.pipeline.busy();
      idle = work === 0 ? idle + 1 : 0;
      expect(idle, 'the pipeline is still at work').toBeGreaterThanOrEqual(5);
    });
  }

  /** Makes every watch list again, as the hourly resync does, and waits for the work that follows. */
  async resync(): Promise<void> {
    this.pipeline.watcher.resync();
    await eventually(() => expect(this.pipeline.watcher.listing()).toBe(0));
    await this.settle();
  }

  /** Runs the real command line against the hub, as its administrator. */
  cli(args: string[], options: { input?: string; env?: object } = {}): Promise<Result> {
    const env = { KUBECONFIG: this.hub.kubeconfigPath, ...options.env };
    return runProgram(process.execPath, [join(ROOT, 'cli', 'kubeferry.js'), ...args], { ...options, env });
  }

  /** Writes a file that is removed with the world. */
  async file(name: string, content: string | Buffer): Promise<string> {
    const path = join(this.pool.directory, name);
    await writeFile(path, content);
    return path;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.stop();
    for (const member of [this.hub, ...Object.values(this.targets)]) {
      member?.api.close();
      await member?.proxy.close();
    }
    await this.pool?.stop();
  }

  async #member(name: string, options: ClusterOptions = {}): Promise<Member> {
    const cluster = await this.pool.add(name, options);
    const proxy = await startProxy(cluster);
    const kubectl = join((await ensureToolchain()).bin, 'kubectl');
    const flags = ['--kubeconfig', cluster.kubeconfigPath, '--cache-dir', join(this.pool.directory, 'kubectl')];
    return {
      ...cluster,
      proxy,
      api: new Cluster(endpointFromKubeconfig(cluster.kubeconfig, name)),
      writes: () =>
        proxy.requests.filter(
          ({ method, query, body }) => method !== 'GET' && !query.dryRun && !body.includes('"dryRun"'),
        ),
      async kubectl(args, input) {
        const { code, stdout, stderr } = await runProgram(kubectl, [...flags, ...args], { input });
        if (code !== 0) throw new Error(`kubectl ${args.join(' ')}: ${stderr}`);
        return stdout;
      },
    };
  }
}

export async function startWorld(options: WorldOptions): Promise<World> {
  const world = new World(options);
  return world.setUp().catch(async (error) => {
    await world[Symbol.asyncDispose]();
    throw error;
  });
}

/** One world for a whole test file. A test that fails prints the pipeline's last log lines. */
export function useWorld(options: WorldOptions): World {
  const world = new World(options);
  beforeAll(async () => void (await world.setUp()));
  afterAll(() => world[Symbol.asyncDispose]());
  beforeEach(() => {
    const start = world.logs.length;
    onTestFailed(() =>
      console.error(
        world.logs
          .slice(start)
          .slice(-25)
          .map((entry) => JSON.stringify(entry))
          .join('\n'),
      ),
    );
  });
  return world;
}
