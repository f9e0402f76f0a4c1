import { CloudWatchClient, PutMetricDataCommand, type StatisticSet } from '@aws-sdk/client-cloudwatch';
import { awsClientSettings } from '../../shared/support/aws.ts';
import { messageOf } from '../../shared/support/errors.ts';
import type { MetricName } from '../../shared/support/telemetry.ts';
import { log } from './log.ts';
import { METRICS_DIMENSION, METRICS_NAMESPACE, unitOf } from './metric-names.ts';
import type { BufferedMetrics } from './metrics.ts';

/** The watcher's metrics from outside Lambda, where CloudWatch does not read the log. None is per controller. */
export function pushedMetrics(service: string): BufferedMetrics {
  const client = new CloudWatchClient(awsClientSettings());
  const pending = new Map<MetricName, number[]>();
  return {
    record(name, value) {
      if (!pending.get(name)?.push(value)) pending.set(name, [value]);
    },
    async flush() {
      const MetricData = [...pending].map(([name, values]) => ({
        MetricName: name,
        Unit: unitOf(name),
        Dimensions: [{ Name: METRICS_DIMENSION, Value: service }],
        StatisticValues: summaryOf(values),
      }));
      pending.clear();
      if (MetricData.length === 0) return;
      await client
        .send(new PutMetricDataCommand({ Namespace: METRICS_NAMESPACE, MetricData }))
        .catch((error) => log.warn('could not publish metrics', { error: messageOf(error) }));
    },
  };
}

function summaryOf(values: readonly number[]): StatisticSet {
  return {
    SampleCount: values.length,
    Sum: values.reduce((sum, value) => sum + value),
    Minimum: values.reduce((least, value) => Math.min(least, value)),
    Maximum: values.reduce((most, value) => Math.max(most, value)),
  };
}
