import type { Target } from '../../api/target.ts';
import type { Context } from '../../runtime/context.ts';
import { extraSyncers } from './extras/index.ts';
import type { Plan } from './plan.ts';
import type { Scope, Syncer } from './syncer.ts';
import { SYNCERS } from './syncers/index.ts';

/** Throws a parked problem when either Target is not ready. */
export async function connect(plan: Plan, virtualTarget: Target, hostTarget: Target, context: Context): Promise<Scope> {
  const [virtual, host] = await Promise.all([context.fleet.cluster(virtualTarget), context.fleet.cluster(hostTarget)]);
  const once: Scope['once'] = (name, read) => context.once(`virtual/${plan.name}/${name}`, read);
  return { ...plan, virtual, host, context, once, activeSyncers: buildSyncers(plan) };
}

/** Every syncer and other controller that is on. */
export function buildSyncers(plan: Plan): Syncer[] {
  return [...[...plan.syncers].flatMap((name) => SYNCERS[name](plan)), ...extraSyncers(plan)];
}
