import type { KubeObject } from '../../shared/api/object.ts';
import type { Cluster, Query } from '../../shared/kube/cluster.ts';
import { within } from '../../shared/support/async.ts';
import { noMetrics } from '../../shared/support/telemetry.ts';
import { Stream } from '../../shared/watch/stream.ts';
import { WATCHER_TIMING } from '../../shared/watch/watcher.ts';

const PATIENCE_MS = 600_000;

export const quiet = { debug() {}, info() {}, warn() {}, error() {} };

/** Names the object that an event shows, and the content by which it is checked. */
type Describe = (object: KubeObject, cluster: number) => [id: string, content: string];

/** Watches clusters directly, past any proxy, and tells when objects have the content that is expected of them. */
export async function observe(clusters: readonly Cluster[], query: Query, describe: Describe) {
  const expected = new Map<string, { content: string; arrived(time: number): void }>();
  const streams: Stream[] = [];
  const listed = clusters.map((cluster, index) => {
    const { promise, resolve } = Promise.withResolvers<void>();
    const handler = {
      cluster: async () => cluster,
      wantsItems: () => true,
      beginList() {},
      endList: resolve,
      changed() {},
      room: async () => {},
      event(object: KubeObject, type: string) {
        const [id, content] = describe(object, index);
        if (type === 'DELETED' || expected.get(id)?.content !== content) return;
        expected.get(id).arrived(performance.now());
        expected.delete(id);
      },
    };
    const timing = { ...WATCHER_TIMING, watchSeconds: 900 };
    streams.push(new Stream(query, handler, { timing, log: quiet, metrics: noMetrics }));
    return promise;
  });
  await Promise.all(listed);

  return {
    /** Runs `change`, and returns the milliseconds from its start until each of these has been seen. */
    async time(wanted: readonly [id: string, content: string][], change: () => Promise<unknown>): Promise<number[]> {
      const arrivals = wanted.map(
        ([id, content]) => new Promise<number>((arrived) => expected.set(id, { content, arrived })),
      );
      const start = performance.now();
      const [times] = await within(PATIENCE_MS, Promise.all([Promise.all(arrivals), change()]), () => {
        const [example] = expected.keys();
        throw new Error(`${expected.size} of ${wanted.length} copies are missing or wrong, such as ${example}`);
      });
      return times.map((time) => time - start);
    },
    [Symbol.dispose]() {
      for (const stream of streams) stream.stop();
    },
  };
}
