import { Duration } from 'aws-cdk-lib';
import { Metric, SearchExpression } from 'aws-cdk-lib/aws-cloudwatch';
import {
  CONTROLLER_DIMENSION,
  METRICS_DIMENSION,
  METRICS_NAMESPACE,
} from '../../functions/environment/metric-names.ts';
import type { MetricName } from '../../shared/support/telemetry.ts';

export const MINUTE = Duration.minutes(1);

export type MetricSource = (name: MetricName, statistic: string) => Metric;

/** The metrics that one installation publishes. */
export function metricsOf(service: string): MetricSource {
  return (metricName, statistic) =>
    new Metric({
      namespace: METRICS_NAMESPACE,
      dimensionsMap: { [METRICS_DIMENSION]: service },
      metricName,
      statistic,
      period: MINUTE,
    });
}

/** One line for each controller that has reported this metric. A search also finds users' own controllers. */
export function byController({ metricName, dimensions = {}, statistic }: Metric): SearchExpression {
  const schema = `{${METRICS_NAMESPACE},${METRICS_DIMENSION},${CONTROLLER_DIMENSION}}`;
  const filter = `${METRICS_DIMENSION}=${JSON.stringify(dimensions[METRICS_DIMENSION])} MetricName="${metricName}"`;
  const label = `\${PROP('Dim.${CONTROLLER_DIMENSION}')}`;
  return new SearchExpression({ expression: `SEARCH('${schema} ${filter}', '${statistic}')`, label, period: MINUTE });
}
