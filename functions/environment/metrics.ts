import { Metrics as PowertoolsMetrics } from '@aws-lambda-powertools/metrics';
import { getOrInsert } from '../../shared/support/maps.ts';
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
