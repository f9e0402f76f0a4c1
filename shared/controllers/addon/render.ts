import type { AddonResource } from '../../api/addon.ts';
import { type Inventory, MAX_ENTRIES } from '../../api/delivery.ts';
import { CRD, type KubeObject, objectId, refOf } from '../../api/object.ts';
import { type Problem, ProblemError } from '../../api/outcome.ts';
import { choosesTarget } from '../../api/target.ts';
import { failedWith } from '../../kube/errors.ts';
import { problemOf } from '../../kube/problem.ts';
import { withoutJobTtl } from '../../manifests/content.ts';
import { inApplyOrder, isNamespacedOn, keepOf, withoutServerFields } from '../../sources/arrange.ts';
import { copiedObjects } from '../../sources/copy.ts';
import { chartObjects } from '../../sources/helm/source.ts';
import { callHook } from '../../sources/hook.ts';
import { manifestObjects } from '../../sources/manifests.ts';
import { defaultNamespace, type RenderContext } from '../../sources/render-context.ts';
import { InputError } from '../../support/errors.ts';
import { truncate } from '../../support/text.ts';
import { withPatches } from './arrange.ts';
import type { Notes, TargetCondition } from './notes.ts';

const MAX_HOOK_CONDITIONS = 16;

export type Item = Readonly<{ object: KubeObject; keep?: boolean }>;

/** What an Addon's resources come to on one target. */
export type Rendering = {
  items: Item[];
  /** Why some objects are not known. While there is one, nothing is removed. */
  gaps: Problem[];
  /** Some resource was skipped, so `items` is not all that the Addon could install. */
  partial: boolean;
  /** A resource could not be read. Those after it are kept up to date where they exist, but not installed. */
  interrupted: boolean;
  disabled?: Notes['disabled'];
  conditions: TargetCondition[];
};

/** Throws if the Addon itself is at fault, so that a half-understood list is never applied. */
export async function renderResources(
  renderContext: RenderContext,
  inventory: Inventory | undefined,
): Promise<Rendering> {
  const rendering: Rendering = { items: [], gaps: [], partial: false, interrupted: false, conditions: [] };
  const delivered = new Set(inventory?.places.flatMap((entry) => (entry.uid && !entry.removal ? objectId(entry) : [])));
  for (const [index, resource] of renderContext.addon.spec.resources.entries()) {
    try {
      const items = await renderResource(resource, index, renderContext, rendering);
      rendering.items.push(
        ...items.filter(({ object }) => !rendering.interrupted || delivered.has(objectId(refOf(object)))),
      );
    } catch (error) {
      const cause = problemOf(error);
      const problem = {
        ...cause,
        message: `spec.resources[${index}] on ${renderContext.target.metadata.name}: ${cause.message}`,
      };
      // The variable may be one that the failed hook gives.
      if (rendering.interrupted && problem.reason === 'VariableUnset') continue;
      const outside = problem.kind === 'waiting' || (resource.hook && error instanceof ProblemError);
      if (!outside) throw new ProblemError(problem);
      rendering.gaps.push(problem);
      rendering.interrupted = rendering.partial = true;
    }
    if (rendering.disabled) break;
  }
  return rendering;
}

async function renderResource(
  resource: AddonResource,
  index: number,
  renderContext: RenderContext,
  rendering: Rendering,
): Promise<Item[]> {
  if (!(await holds(resource.when, renderContext))) {
    rendering.partial = true;
    return [];
  }
  const objects = await objectsOf(resource, index, renderContext, rendering);
  if (rendering.items.length + objects.length > MAX_ENTRIES) {
    throw new InputError('TooManyCopies', `the Addon has more than ${MAX_ENTRIES} objects; split it`);
  }
  const items: Item[] = [];
  const namespace = resource.helm?.namespace ?? defaultNamespace(renderContext);
  for (const object of inApplyOrder(withPatches(objects, resource.patches, renderContext.variables)).map(
    withoutServerFields,
  )) {
    const namespaced = await isNamespaced(object, items, renderContext, rendering);
    if (namespaced === undefined) continue;
    object.metadata.namespace = namespaced ? object.metadata.namespace || namespace : undefined;
    items.push({ object: withoutJobTtl(object), keep: keepOf(object) ?? resource.keep });
  }
  return items;
}

async function holds(
  { crdExists, objectExists, targets }: AddonResource['when'] = {},
  { target, reader }: RenderContext,
): Promise<boolean> {
  if (targets && !choosesTarget(targets, target)) return false;
  if (objectExists && !(await reader.get(objectExists, 'presence', true))) return false;
  if (!crdExists) return true;
  const crd = await reader.get({ ...CRD, name: crdExists }, 'all', true);
  return crd !== undefined && !crd.metadata.deletionTimestamp;
}

async function objectsOf(
  resource: AddonResource,
  index: number,
  renderContext: RenderContext,
  rendering: Rendering,
): Promise<KubeObject[]> {
  const { helm, copy, hook } = resource;
  if (helm) return chartObjects(helm, renderContext);
  if (copy) return copiedObjects(copy, renderContext);
  if (!hook) return manifestObjects(resource, index, renderContext);
  const answer = await callHook(hook, renderContext);
  if (answer.result === 'NotApplicable') {
    rendering.partial = true;
    if (hook.gate) rendering.disabled = { reason: answer.reason, message: truncate(answer.message, 300) };
    return [];
  }
  if (!rendering.interrupted) {
    for (const [name, text] of Object.entries(answer.variables))
      renderContext.variables.offer(name, { text, secret: answer.secret });
  }
  const conditions = answer.conditions.map((said) => ({ ...said, message: truncate(said.message, 200) }));
  rendering.conditions = [...rendering.conditions, ...conditions].slice(0, MAX_HOOK_CONDITIONS);
  return answer.objects;
}

/** Undefined, with a gap, for a kind that the target does not serve: a guess would record the object with the wrong scope. */
async function isNamespaced(
  object: KubeObject,
  earlier: readonly Item[],
  { reader }: RenderContext,
  rendering: Rendering,
): Promise<boolean | undefined> {
  try {
    return await isNamespacedOn(reader.cluster, object, [...rendering.items, ...earlier]);
  } catch (error) {
    if (!failedWith(error, 'KindNotServed')) throw error;
    reader.dependOn({ ...refOf(object), namespace: undefined, follow: 'presence' });
    if (!rendering.gaps.some(({ message }) => message === error.message)) rendering.gaps.push(problemOf(error));
    rendering.partial = true;
    return undefined;
  }
}
