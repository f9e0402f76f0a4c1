import type { MetricName } from '../../shared/support/telemetry.ts';

export const METRICS_NAMESPACE = 'kubeferry';

/** Tells installations apart. Powertools fills it from POWERTOOLS_SERVICE_NAME. */
export const METRICS_DIMENSION = 'service';

/** The outcome metrics are also published with this dimension, which holds the controller's name. */
export const CONTROLLER_DIMENSION = 'Controller';

export function unitOf(name: MetricName): 'Milliseconds' | 'Count' {
  return name.endsWith('Milliseconds') ? 'Milliseconds' : 'Count';
}
