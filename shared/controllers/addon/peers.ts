import { ADDON } from '../../api/addon.ts';
import { parseValid } from '../../api/schema.ts';
import type { Peers } from '../../delivery/copies/hand-over.ts';
import { policyId } from '../../delivery/policy/kind.ts';
import type { Context } from '../../runtime/context.ts';
import { deliveryOn } from './current-delivery.ts';

/** The other Addons on a target. An object that leaves one Addon may have been added to another a moment ago. */
export async function peersOn(own: string, name: string, context: Context): Promise<Peers> {
  const { hub, once } = context;
  const [addons, targets] = await Promise.all([once('addons', () => hub.list(ADDON)), context.targets()]);
  const target = targets.get(name);
  const others = parseValid(ADDON, addons).filter(
    (addon) => policyId(addon) !== own && addon.spec.managementState === 'Managed' && !addon.metadata.deletionTimestamp,
  );
  const found = await Promise.all(
    others.map(async (addon) => ({ addon, ...(target && (await deliveryOn(addon, target, context))) })),
  );
  const behind = found.find(({ isCurrent }) => isCurrent === false)?.addon;
  return {
    deliveries: found.flatMap(({ delivery, isCurrent }) => (isCurrent && delivery) || []),
    behind: behind && policyId(behind),
  };
}
