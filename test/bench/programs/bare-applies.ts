// The limit: server-side applies over kubeferry's own client, with no hub, no queue, no inventory and no watches.
import { readFileSync } from 'node:fs';
import pLimit from 'p-limit';
import { endpointFromKubeconfig } from '../../../shared/fleet/kubeconfig.ts';
import { Cluster } from '../../../shared/kube/cluster.ts';
import { type Edit, secretOf } from '../workload.ts';
import { answer } from './answer.js';

const OBJECTS_AT_ONCE = 60;

const targets = process.argv.slice(2).map((path) => new Cluster(endpointFromKubeconfig(readFileSync(path), path)));

answer({
  async apply(edits: Edit[]) {
    await pLimit(OBJECTS_AT_ONCE).map(edits, (edit) => {
      const secret = secretOf(edit);
      return Promise.all(targets.map((target) => target.apply(secret)));
    });
  },
});
