import { afterEach, expect, test, vi } from 'vitest';
import { embeddedMetrics } from '../../functions/environment/metrics.ts';
import { byController, metricsOf } from '../../infra/aws/metrics.ts';

afterEach(() => {
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
});

test('an outcome counts in the total and under its controller, in every invocation', () => {
  vi.stubEnv('POWERTOOLS_SERVICE_NAME', 'Stack/Pipeline');
  const write = vi.spyOn(process.stdout, 'write').mockReturnValue(true);
  const metrics = embeddedMetrics();
  const line = (dimensions, values) => ({
    service: 'Stack/Pipeline',
    ...values,
    _aws: expect.objectContaining({ CloudWatchMetrics: [expect.objectContaining({ Dimensions: [dimensions] })] }),
  });
  for (let invocation = 0; invocation < 2; invocation++) {
    write.mockClear();
    metrics.record('Done', 1, 'sync');
    metrics.record('Done', 1, 'addon');
    metrics.record('Stalled', 3, 'addon');
    metrics.record('CopyLagMilliseconds', 40);
    metrics.flush();
    expect(write.mock.calls.map(([text]) => JSON.parse(String(text)))).toEqual([
      line(['service'], { Done: [1, 1], Stalled: 3, CopyLagMilliseconds: 40 }),
      line(['service', 'Controller'], { Controller: 'sync', Done: 1 }),
      line(['service', 'Controller'], { Controller: 'addon', Done: 1, Stalled: 3 }),
    ]);
  }
});

test("the dashboard searches for the series of this installation's controllers", () => {
  expect(byController(metricsOf('Stack/Pipeline')('Done', 'Sum')).expression).toBe(
    `SEARCH('{kubeferry,service,Controller} service="Stack/Pipeline" MetricName="Done"', 'Sum')`,
  );
});
