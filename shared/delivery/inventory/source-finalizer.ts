import type { Inventory, SourceFinalizer } from '../../api/delivery.ts';
import { joinKey, splitKey } from '../../api/message.ts';
import { API_VERSION } from '../../api/names.ts';
import type { Cluster } from '../../kube/cluster.ts';
import { setFinalizer } from '../../kube/updates.ts';
import type { Context } from '../../runtime/context.ts';
import { valueAt } from '../../support/json.ts';
import { readDelivery } from './deliveries.ts';

/** Takes our finalizer off a source. */
export async function liftSourceFinalizer(hub: Cluster, { object: ref, finalizer }: SourceFinalizer): Promise<void> {
  const object = await hub.findMetadata(ref);
  if (object) await setFinalizer(hub, object, finalizer, false);
}

/** Whether another policy uses the same finalizer on this key's source, and still has copies of it. */
export async function isFinalizerShared(
  { policy, controller, key, hold }: Inventory,
  { hub, once }: Context,
): Promise<boolean> {
  const [kind = ''] = policy.split('/');
  const [own, ...source] = splitKey(key);
  for (const { metadata, spec } of await once(`policies/${kind}`, () => hub.list({ apiVersion: API_VERSION, kind }))) {
    if (metadata.name === own || valueAt(spec, 'finalizer') !== hold?.finalizer) continue;
    const theirs = (await readDelivery(hub, controller, joinKey(metadata.name, ...source)))?.spec;
    if (theirs?.hold?.finalizer === hold?.finalizer && theirs?.places.length) return true;
  }
  return false;
}
