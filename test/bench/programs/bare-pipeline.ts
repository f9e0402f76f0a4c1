// The least that kubeferry's design asks of the servers: a watch on the sources' metadata, a read of each source, a marked
// apply to each target and a watch there for drift. It has no queue, policy, inventory or status, and checks nothing.
import { readFileSync } from 'node:fs';
import pLimit from 'p-limit';
import { withMark } from '../../../shared/api/marks.ts';
import { refOf } from '../../../shared/api/object.ts';
import { endpointFromKubeconfig } from '../../../shared/fleet/kubeconfig.ts';
import { Cluster } from '../../../shared/kube/cluster.ts';
import { contentOf } from '../../../shared/manifests/content.ts';
import { noMetrics } from '../../../shared/support/telemetry.ts';
import { Stream } from '../../../shared/watch/stream.ts';
import { WATCHER_TIMING } from '../../../shared/watch/watcher.ts';
import { quiet } from '../observer.ts';
import { SECRETS } from '../workload.ts';

const limit = pLimit(60);
const installation = crypto.randomUUID();
const [hub, ...targets] = process.argv
  .slice(2)
  .map((path) => new Cluster(endpointFromKubeconfig(readFileSync(path), path)));

async function copy(ref) {
  const source = `Secret/${ref.namespace}/${ref.name}`;
  const mark = { installation, policy: 'Sync/bench', source, key: `bench/${source}` };
  const object = withMark(contentOf(await hub.get(ref)), mark);
  await Promise.all(targets.map((target) => target.apply(object)));
}

function watch(cluster: Cluster, event) {
  const options = { timing: WATCHER_TIMING, log: quiet, metrics: noMetrics };
  new Stream({ ...SECRETS, metadataOnly: true }, { cluster: async () => cluster, event }, options);
}

for (const target of targets) watch(target, () => {});
watch(hub, (object) => limit(copy, refOf(object)));
