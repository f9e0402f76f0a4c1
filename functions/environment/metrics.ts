import { Metrics as PowertoolsMetrics } from '@aws-lambda-powertools/metrics';
import { getOrInsert } from '../../shared/support/collections.ts';
import type { Metrics } from '../../shared/support/telemetry.ts';
import { CONTROLLER_DIMENSION, METRICS_NAMESPACE, unitOf } from './metric-names.ts';

export type BufferedMetrics = Metrics & Readonly<{ flush(): void | Promise<void> }>;

/** Metrics as log lines in embedded metric format, which CloudWatch reads from a Lambda function's log. */
export function embeddedMetrics(): BufferedMetrics {
  const totals = new PowertoolsMetrics({ namespace: METRICS_NAMESPACE });
  // All metrics on one log line share their dimensions, so each controller needs a line of its own.
  const byController = new Map<string, PowertoolsMetrics>();
  const metricsOf = (controller: string): PowertoolsMetrics => {
    const defaultDimensions = { [CONTROLLER_DIMENSION]: controller };
    return getOrInsert(
      byController,
      controller,
      () => new PowertoolsMetrics({ namespace: METRICS_NAMESPACE, defaultDimensions }),
    );
  };
  return {
    record(name, value, controller) {
      totals.addMetric(name, unitOf(name), value);
      if (controller) metricsOf(controller).addMetric(name, unitOf(name), value);
    },
    flush() {
      for (const metrics of [totals, ...byController.values()])
        if (metrics.hasStoredMetrics()) metrics.publishStoredMetrics();
    },
  };
}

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
