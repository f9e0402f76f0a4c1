// Starts a pipeline on new queues, lets it come to rest, and prints its peak memory and every key that it queued.
import { startPipeline } from '../../../infra/local/pipeline.ts';
import { endpointFromKubeconfig } from '../../../shared/fleet/kubeconfig.ts';
import { until } from '../../../shared/support/async.ts';

const keys = new Set<string>();
const quiet = (): void => {};
const pipeline = await startPipeline({
  hub: endpointFromKubeconfig(process.env.HUB_KUBECONFIG, 'hub'),
  log: { debug: quiet, info: quiet, warn: quiet, error: quiet },
  services({ queue }) {
    const send = queue.send.bind(queue);
    queue.send = (messages) => {
      for (const { key } of messages) keys.add(key);
      return send(messages);
    };
    return {};
  },
});

let idle = 0;
const atRest = async (): Promise<boolean> => {
  const work = pipeline.watcher.listing() + pipeline.watcher.pending() + pipeline.busy();
  idle = work === 0 && keys.has(process.env.AWAITED_KEY) ? idle + 1 : 0;
  return idle >= 8;
};
await until('the pipeline to come to rest', atRest, 200_000);
await pipeline.stop();
console.log(JSON.stringify({ peakMiB: Math.round(process.resourceUsage().maxRSS / 1024), keys: [...keys].sort() }));
process.exit(0);
