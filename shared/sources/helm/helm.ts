import { hash } from 'node:crypto';
import pLimit from 'p-limit';
import type { ChartSource } from '../../api/chart.ts';
import type { KubeObject } from '../../api/object.ts';
import type { Cluster } from '../../kube/cluster.ts';
import type { Programs } from '../../runtime/programs.ts';
import { cachedByKey } from '../../support/async.ts';
import { shortHash } from '../../support/hash.ts';
import { parseExact } from '../../support/json.ts';
import type { Chart } from './chart.ts';
import type { HelmOptions, HelmWorkspace } from './process.ts';
import type { Release } from './render.ts';

const CACHE_BYTES = 32 << 20;

/** Each helm takes about 100 MB, and a batch can hold ten keys. */
const MAX_PROCESSES = 2;

/** The real `helm`. Its modules load on first use. What it throws is safe to show: `problemOf` gives the outcome. */
export class Helm {
  readonly #options: HelmOptions;
  readonly #limit = pLimit(MAX_PROCESSES);
  readonly #charts = cachedByKey<Chart>(CACHE_BYTES, ({ archive }) => archive.length + 1024);
  readonly #renderings = cachedByKey<string>(CACHE_BYTES, (json) => json.length + 1024);

  constructor(options: HelmOptions = {}) {
    this.#options = options;
  }

  /** The packaged chart. One on the hub is read every time; an exact version in a repository is downloaded once. */
  async chart(hub: Pick<Cluster, 'get'>, source: ChartSource): Promise<Chart> {
    const { locateChart, pullChart } = await import('./chart.ts');
    const found = await locateChart(hub, source);
    if ('archive' in found) return found;
    return this.#charts(shortHash(found, 64), () => this.inWorkspace((workspace) => pullChart(workspace, found)));
  }

  /**
   * The chart's objects in the order to apply them, as fresh copies. No cluster is contacted, so `lookup` finds
   * nothing, and an object has a namespace only if its template gives one.
   */
  async render(chart: Chart, release: Release): Promise<KubeObject[]> {
    const { repeatableObjects } = await import('./render.ts');
    const json = await this.#renderings(shortHash([hash('sha256', chart.archive), release], 64), async () => {
      return JSON.stringify(await this.inWorkspace((workspace) => repeatableObjects(workspace, chart, release)));
    });
    return parseExact(json) as KubeObject[];
  }

  /** For any other use of helm, such as a real release. The workspace is removed afterwards. Do not nest calls. */
  inWorkspace<T>(work: (workspace: HelmWorkspace) => Promise<T>): Promise<T> {
    return this.#limit(async () => {
      await using workspace = await (await import('./process.ts')).HelmWorkspace.create(this.#options);
      return await work(workspace);
    });
  }
}

const instances = new WeakMap<Programs, Helm>();

/** One for each process, so that a warm handler keeps its charts and its limit on subprocesses. */
export function helmOf({ programs }: Readonly<{ programs: Programs }>): Helm {
  const helm = instances.get(programs) ?? new Helm({ binary: programs.helm, env: programs.env });
  instances.set(programs, helm);
  return helm;
}
