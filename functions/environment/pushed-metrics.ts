import { CloudWatchClient, PutMetricDataCommand, type StatisticSet } from '@aws-sdk/client-cloudwatch';
import { awsClientSettings } from '../../shared/support/aws.ts';
import { getOrInsert } from '../../shared/support/collections.ts';
import { messageOf } from '../../shared/support/errors.ts';
import type { MetricName } from '../../shared/support/telemetry.ts';
import { log } from './log.ts';
import { METRICS_DIMENSION, METRICS_NAMESPACE, unitOf } from './metric-names.ts';
import type { BufferedMetrics } from './metrics.ts';

/** The watcher's metrics from outside Lambda, where CloudWatch does not read the log. None is per controller. */
export function pushedMetrics(service: string): BufferedMetrics {
  const client = new CloudWatchClient(awsClientSettings());
  const pending = new Map<MetricName, Record<keyof StatisticSet, number>>();
  return {
    record(name, value) {
      const set = getOrInsert(pending, name, () => ({ SampleCount: 0, Sum: 0, Minimum: value, Maximum: value }));
      set.SampleCount++;
      set.Sum += value;
      set.Minimum = Math.min(set.Minimum, value);
      set.Maximum = Math.max(set.Maximum, value);
    },
    async flush() {
      const MetricData = [...pending].map(([name, StatisticValues]) => ({
        MetricName: name,
        Unit: unitOf(name),
        Dimensions: [{ Name: METRICS_DIMENSION, Value: service }],
        StatisticValues,
      }));
      pending.clear();
      if (MetricData.length === 0) return;
      await client
        .send(new PutMetricDataCommand({ Namespace: METRICS_NAMESPACE, MetricData }))
        .catch((error) => log.warn('could not publish metrics', { error: messageOf(error) }));
    },
  };
}
