import { NAMESPACE_POLICY } from '../api/namespace-policy.ts';
import type { KubeObject } from '../api/object.ts';
import { type Definition, parseResource, type Resource } from '../api/schema.ts';
import { VIRTUAL_CLUSTER } from '../api/virtual-cluster.ts';
import { policyKinds } from '../controllers/index.ts';
import type { Context } from '../runtime/context.ts';
import { type Forecast, type ForecastOptions, forecast } from './forecast.ts';
import { namespaceForecast } from './namespace-forecast.ts';
import { virtualForecast } from './virtual-forecast.ts';

type Predict<T> = (policy: T, context: Context, options: ForecastOptions) => Promise<Forecast>;

export type Forecaster = Readonly<{ definition: Definition; predict: Predict<KubeObject> }>;

function forecaster<Spec, Status>(
  definition: Definition<Spec, Status>,
  predict: Predict<Resource<Spec, Status>>,
): Forecaster {
  return { definition, predict: (object, ...rest) => predict(parseResource(definition, object), ...rest) };
}

/** The kinds that `plan` and `verify` cover. Those that deliver copies come first. */
export function forecasters(): Forecaster[] {
  return [
    ...policyKinds().map((kind) => forecaster(kind.definition, (...request) => forecast(kind, ...request))),
    forecaster(NAMESPACE_POLICY, namespaceForecast),
    forecaster(VIRTUAL_CLUSTER, virtualForecast),
  ];
}
