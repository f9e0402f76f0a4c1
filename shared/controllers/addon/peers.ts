import type { AddonSpec } from '../../api/addon.ts';
import { ADDON } from '../../api/addon.ts';
import { parseValid } from '../../api/schema.ts';
import type { Peers } from '../../delivery/copies/hand-over.ts';
import { readDelivery, summaryOf } from '../../delivery/inventory/deliveries.ts';
import { basisOf, type PolicyKind, planOf, policyId, scopeOf } from '../../delivery/policy/kind.ts';
import type { Context } from '../../runtime/context.ts';
import { addonKey } from './key.ts';

/** The other Addons on a target. An object that leaves one Addon may have been added to another a moment ago. */
export async function peersOn(
  kind: PolicyKind<AddonSpec>,
  own: string,
  name: string,
  context: Context,
): Promise<Peers> {
  const { hub, once } = context;
  const [addons, targets] = await Promise.all([once('addons', () => hub.list(ADDON)), context.targets()]);
  const target = targets.get(name);
  const others = parseValid(ADDON, addons).filter(
    (addon) => policyId(addon) !== own && addon.spec.managementState === 'Managed' && !addon.metadata.deletionTimestamp,
  );
  const found = await Promise.all(
    others.map(async (addon) => {
      const scope = scopeOf(addon, targets.values());
      if (!target || !scope.chosen.includes(target)) return {};
      const key = addonKey(addon, target);
      const { keys } = await once(`keys/${policyId(addon)}`, () => kind.desiredKeys(scope, context));
      if (!keys.has(key)) return {};
      const delivery = await readDelivery(hub, kind.keyController, key);
      const current = delivery && summaryOf(delivery)?.basis === basisOf(planOf(scope, kind), keys.get(key));
      return current ? { delivery } : { behind: policyId(addon) };
    }),
  );
  return {
    deliveries: found.flatMap(({ delivery }) => delivery ?? []),
    behind: found.find(({ behind }) => behind)?.behind,
  };
}
