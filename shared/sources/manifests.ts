import type { AddonResource } from '../api/addon.ts';
import { asConfidential, describeRef, type KubeObject, refOf } from '../api/object.ts';
import { ProblemError, waiting } from '../api/outcome.ts';
import { readManifestsInTurns } from '../manifests/read.ts';
import { InputError } from '../support/errors.ts';
import { cloneJson, valueAt } from '../support/json.ts';
import { listSome } from '../support/text.ts';
import { manifestsRef, readOnHub } from './hub-inputs.ts';
import type { RenderContext } from './render-context.ts';
import type { Variables } from './variables.ts';

/** The objects of inline manifests, or of a ConfigMap on the hub. */
export async function manifestObjects(
  resource: AddonResource,
  index: number,
  renderContext: RenderContext,
): Promise<KubeObject[]> {
  const { uid, generation } = renderContext.addon.metadata;
  // Parsed once for all the targets of a batch.
  const templates = await renderContext.context.once(`addon-manifests/${uid}/${generation}/${index}`, async () =>
    resource.configMap
      ? fromConfigMap(resource.configMap, renderContext)
      : readManifestsInTurns(resource.manifests ?? '', 'manifests'),
  );
  return templates.map((template) =>
    resource.substitute === false ? cloneJson(template) : filledIn(template, renderContext.variables),
  );
}

async function fromConfigMap(
  source: NonNullable<AddonResource['configMap']>,
  { context }: RenderContext,
): Promise<KubeObject[]> {
  const ref = manifestsRef(source);
  const configMap = await readOnHub(ref, context);
  const missing = (cause: string): ProblemError =>
    new ProblemError(
      waiting('ManifestsMissing', `${describeRef(ref)} on the hub ${cause}; load the manifests into it`),
    );
  if (!configMap) throw missing('does not exist');
  const present = Object.keys(configMap.data ?? {}).sort();
  const absent = source.keys?.filter((key) => !present.includes(key)) ?? [];
  if (absent.length > 0) throw missing(`has no key ${listSome(absent)}`);
  if (present.length === 0) throw missing('holds no text');
  const objects: KubeObject[][] = [];
  for (const key of source.keys ?? present)
    objects.push(
      await readManifestsInTurns(String(valueAt(configMap, 'data', key)), `key ${key} of ${describeRef(ref)}`),
    );
  return objects.flat();
}

/** Fills in an object, or a patch for one. */
export function filledIn<T extends object>(template: T, variables: Variables): T {
  const { apiVersion, kind, metadata, ...content } = template as Partial<KubeObject>;
  try {
    const heading = Object.entries({ apiVersion, kind, metadata }).filter(([, part]) => part !== undefined);
    const filled = variables.fillPublic(Object.fromEntries(heading), 'apiVersion, kind or metadata');
    const { value, secret } = variables.fill(content);
    const whole = { ...filled, ...value } as KubeObject;
    return (secret ? asConfidential(whole) : whole) as T;
  } catch (error) {
    if (!(error instanceof InputError) || !metadata?.name) throw error;
    throw new InputError(error.reason, `${describeRef(refOf(template as KubeObject))}: ${error.message}`);
  }
}
