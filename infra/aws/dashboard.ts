import { AlarmStatusWidget, Dashboard, GraphWidget, type IMetric } from 'aws-cdk-lib/aws-cloudwatch';
import type { Function as Lambda } from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import type { Alarms } from './alarms.ts';
import { byController, type MetricSource, MINUTE } from './metrics.ts';
import type { Queues } from './queues.ts';

type Subjects = Readonly<{ queues: Queues; reconciler: Lambda; alarms: Alarms; metric: MetricSource }>;

export function createDashboard(scope: Construct, { queues, reconciler, alarms, metric }: Subjects): Dashboard {
  const graph = (title: string, left: IMetric[], right: IMetric[] = []): GraphWidget =>
    new GraphWidget({ title, left, right, width: 8, period: MINUTE });
  const lag = ['p50', 'p99', 'Maximum'].map((label) => metric('CopyLagMilliseconds', label).with({ label }));
  const outcomes = (['Done', 'Waiting', 'Parked', 'Stalled', 'Error'] as const).map((name) => metric(name, 'Sum'));
  const depths = (['work', 'dead'] as const).map((label) =>
    queues[label].metricApproximateNumberOfMessagesVisible({ label, period: MINUTE }),
  );
  const period = { period: MINUTE };
  return new Dashboard(scope, 'Dashboard', {
    widgets: [
      [new AlarmStatusWidget({ title: 'Alarms', alarms: Object.values(alarms), width: 24, height: 3 })],
      [
        graph('Lag from event to copy', lag),
        graph('Outcomes', outcomes),
        graph('Targets', [metric('ReachableTargets', 'Minimum'), metric('UnreachableTargets', 'Maximum')]),
      ],
      (['Done', 'Stalled', 'Error'] as const).map((name) =>
        graph(`${name}, by controller`, [byController(metric(name, 'Sum'))]),
      ),
      [
        graph('Queues', depths, [queues.work.metricApproximateAgeOfOldestMessage({ ...period, label: 'oldest key' })]),
        graph(
          'Reconciler',
          [reconciler.metricInvocations(period), reconciler.metricErrors(period), reconciler.metricThrottles(period)],
          [reconciler.metricDuration({ ...period, statistic: 'p99' })],
        ),
        graph('Watcher', [
          metric('WatcherHeartbeat', 'Sum'),
          metric('WatchLists', 'Sum'),
          metric('WatchStalls', 'Sum'),
        ]),
      ],
    ],
  });
}
