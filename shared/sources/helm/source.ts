import type { AddonResource } from '../../api/addon.ts';
import { asConfidential, CRD, type KubeObject, type ObjectRef } from '../../api/object.ts';
import { choosesTarget } from '../../api/target.ts';
import { isObject, type JsonObject } from '../../support/json.ts';
import { readOnHub } from '../hub-inputs.ts';
import { inTime } from '../in-time.ts';
import { defaultNamespace, type RenderContext } from '../render-context.ts';
import { helmOf } from './helm.ts';

/** Unlike a merge patch, this keeps a null, which tells Helm to drop the chart's default. */
function mergeValues(base: unknown, over: unknown): unknown {
  if (!isObject(base) || !isObject(over)) return over;
  const merged = new Map(Object.entries(base));
  for (const [key, value] of Object.entries(over)) merged.set(key, mergeValues(merged.get(key), value));
  return Object.fromEntries(merged);
}

export async function chartObjects(
  source: NonNullable<AddonResource['helm']>,
  renderContext: RenderContext,
): Promise<KubeObject[]> {
  const { addon, target, reader, variables, context } = renderContext;
  const overrides = (source.overrides ?? []).filter(({ targets }) => choosesTarget(targets, target));
  const { value: values, secret } = variables.fill(
    overrides.reduce((merged, override) => mergeValues(merged, override.values) as JsonObject, source.values ?? {}),
  );
  const hub = { get: <T>(ref: ObjectRef) => readOnHub(ref, context) as Promise<T | undefined> };
  const chart = await inTime(context, { reason: 'HelmTimeout', what: 'fetching the chart' }, () =>
    helmOf(context).chart(hub, source.chart),
  );
  // A template may ask which APIs the cluster has.
  reader.dependOn({ ...CRD, follow: 'all' });
  const release = {
    name: source.releaseName ?? addon.metadata.name,
    namespace: source.namespace ?? defaultNamespace(renderContext),
    values,
    kubeVersion: target.status?.version,
    apiVersions: [...(await reader.cluster.discovery.groupVersions()), ...(source.apiVersions ?? [])],
  };
  const objects = await inTime(context, { reason: 'HelmTimeout', what: `rendering ${chart.label}` }, () =>
    helmOf(context).render(chart, release),
  );
  return secret ? objects.map(asConfidential) : objects;
}
