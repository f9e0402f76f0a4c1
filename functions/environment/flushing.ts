import type { BufferedMetrics } from './metrics.ts';

/** Alarms use periods of one minute, so flushing twice a minute puts a heartbeat in every period. */
const FLUSH_MS = 30_000;

/** Publishes the metrics of a long-running process at intervals, and once more when it is disposed. */
export function flushing(metrics: BufferedMetrics): AsyncDisposable {
  const timer = setInterval(metrics.flush, FLUSH_MS);
  return {
    async [Symbol.asyncDispose]() {
      clearInterval(timer);
      await metrics.flush();
    },
  };
}
