import type { AddonSpec } from '../api/addon.ts';
import type { Policy } from '../api/policy.ts';
import type { Target } from '../api/target.ts';
import type { Context } from '../runtime/context.ts';
import type { TargetReader } from './target-reader.ts';
import type { Variables } from './variables.ts';

/** One Addon on one target, for the length of one pass. */
export type RenderContext = Readonly<{
  addon: Policy<AddonSpec>;
  target: Target;
  reader: TargetReader;
  variables: Variables;
  context: Context;
}>;

export function defaultNamespace({ addon }: RenderContext): string {
  return addon.spec.namespace?.name ?? 'default';
}
