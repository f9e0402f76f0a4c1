import type { InventoryEntry } from '../../api/delivery.ts';
import { type Mark, markOf } from '../../api/marks.ts';
import { describeRef, type KubeObject, type ObjectRef } from '../../api/object.ts';
import { ProblemError, waiting } from '../../api/outcome.ts';
import type { Cluster } from '../../kube/cluster.ts';
import { ignoring } from '../../kube/errors.ts';

export type Owner = Omit<Mark, 'source'>;

function refAt({ apiVersion, kind, namespace, name }: InventoryEntry): ObjectRef {
  return { apiVersion, kind, namespace, name };
}

/** The metadata of our copy at this place. Undefined if there is none, or if the object there is someone else's. */
export async function findCopy(cluster: Cluster, entry: InventoryEntry, owner: Owner): Promise<KubeObject | undefined> {
  const live = await cluster.findMetadata(refAt(entry));
  if (!live) return undefined;
  const mark = markOf(live);
  const ours = mark
    ? mark.installation === owner.installation && mark.policy === owner.policy && mark.key === owner.key
    : live.metadata.uid === entry.uid;
  return ours ? live : undefined;
}

/** Returns once our copy is gone, with whether this call deleted it. */
export async function removeCopy(cluster: Cluster, entry: InventoryEntry, owner: Owner): Promise<boolean> {
  const { uid, resourceVersion } = entry;
  const unchanged = uid && resourceVersion && !entry.stamp && ['synced', 'held'].includes(entry.state);
  let result = unchanged
    ? await cluster.delete(refAt(entry), { uid, resourceVersion }).catch(ignoring('Conflict', 'KindNotServed'))
    : undefined;
  if (!result) {
    const live = await findCopy(cluster, entry, owner);
    if (!live) return false;
    const ref = { ...refAt(entry), apiVersion: live.apiVersion };
    result = live.metadata.deletionTimestamp
      ? 'terminating'
      : await cluster.delete(ref, { uid: live.metadata.uid ?? '' });
  }
  if (result === 'gone') return true;
  throw new ProblemError(
    waiting('Terminating', `${describeRef(entry)} on ${entry.target} is being deleted; its finalizers hold it`),
  );
}
