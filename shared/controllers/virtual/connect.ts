import type { Target } from '../../api/target.ts';
import type { Context } from '../../runtime/context.ts';
import { extraParts } from './extras/index.ts';
import type { Part, Scope } from './part.ts';
import type { Plan } from './plan.ts';
import { SYNCERS } from './syncers/index.ts';

/** Throws a parked problem when either Target is not ready. */
export async function connect(plan: Plan, virtualTarget: Target, hostTarget: Target, context: Context): Promise<Scope> {
  const [virtual, host] = await Promise.all([context.fleet.cluster(virtualTarget), context.fleet.cluster(hostTarget)]);
  const once: Scope['once'] = (name, read) => context.once(`virtual/${plan.name}/${name}`, read);
  return { ...plan, virtual, host, context, once, parts: partsOf(plan) };
}

/** Every syncer and other controller that is on. */
export function partsOf(plan: Plan): Part[] {
  return [...[...plan.syncers].flatMap((name) => SYNCERS[name](plan)), ...extraParts(plan)];
}
