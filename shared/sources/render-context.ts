import type { AddonSpec } from '../api/addon.ts';
import type { Policy } from '../api/policy.ts';
import type { Target } from '../api/target.ts';
import type { Context } from '../runtime/context.ts';
import type { TargetReader } from './target-reader.ts';
import type { Variables } from './variables.ts';

/** What the sources need to render one Addon for one target, during one reconcile. */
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
