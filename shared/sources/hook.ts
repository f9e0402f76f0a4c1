import type { AddonResource } from '../api/addon.ts';
import type { HookAnswer } from '../api/hook.ts';
import { asConfidential, isConfidential } from '../api/object.ts';
import { hookTarget, readHookInputs } from '../runtime/hooks.ts';
import { inTime } from './in-time.ts';
import type { RenderContext } from './render-context.ts';

type Answer = HookAnswer<'render'> & Readonly<{ secret: boolean }>;

/** Whatever comes from a hook that has seen a Secret is treated as secret too. */
export async function callHook(
  hook: NonNullable<AddonResource['hook']>,
  renderContext: RenderContext,
): Promise<Answer> {
  const { addon, target, reader, variables, context } = renderContext;
  context.hooks.require(hook.name);
  const parameters = variables.fillPublic(hook.parameters ?? {}, "a hook's parameters");
  for (const input of Object.values(hook.objects ?? {})) reader.dependOn({ ...input, follow: 'all' });
  const objects = await readHookInputs(reader.cluster, hook.objects);
  const request = { policy: addon.metadata.name, target: hookTarget(target), parameters, objects };
  const answer = await inTime(context, { reason: 'HookTimeout', what: `hook ${hook.name}` }, () =>
    context.hooks.call(hook.name, 'render', request),
  );
  const secret = Object.values(objects).some(isConfidential);
  if (answer.result !== 'Done' || !secret) return { ...answer, secret };
  return { ...answer, secret, objects: answer.objects.map(asConfidential) };
}
