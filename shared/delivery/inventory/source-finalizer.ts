import type { SourceFinalizer } from '../../api/delivery.ts';
import type { Cluster } from '../../kube/cluster.ts';
import { setFinalizer } from '../../kube/updates.ts';

/** Takes our finalizer off a source. */
export async function liftSourceFinalizer(hub: Cluster, { object: ref, finalizer }: SourceFinalizer): Promise<void> {
  const object = await hub.findMetadata(ref);
  if (object) await setFinalizer(hub, object, finalizer, false);
}
