import { describeRef, type KubeObject, refOf } from '../../api/object.ts';
import type { VirtualCluster } from '../../api/virtual-cluster.ts';
import { decideRemovals, describeHeldRemoval } from '../../delivery/policy/brake.ts';
import type { ReadyState } from '../../runtime/resource-status.ts';
import { type Host, listMarked, listMarkedData } from './inventory.ts';
import { REMOVAL_REQUESTED } from './marks.ts';

/** The host objects whose removal counts against the budget now. */
export async function listRemovals({ metadata, status }: VirtualCluster, side: Host): Promise<KubeObject[]> {
  if (metadata.deletionTimestamp) return listMarked(side, status?.hostKinds);
  return (await listMarkedData(side, status?.hostKinds)).filter(
    ({ metadata: { annotations, deletionTimestamp } }) => annotations?.[REMOVAL_REQUESTED] && !deletionTimestamp,
  );
}

/** Puts these removals to the brake that all policies share. A permit is the uid of a host object. */
export function decideHostRemovals(policy: VirtualCluster, objects: readonly KubeObject[], now: number) {
  const describe = (object: KubeObject): string => `${describeRef(refOf(object))} on ${policy.spec.host}`;
  // Pods come and go, so the deletion of the whole VirtualCluster is one request, under its own uid.
  const requests = policy.metadata.deletionTimestamp
    ? [{ token: policy.metadata.uid ?? '', count: objects.length, examples: objects.map(describe) }]
    : objects.map((object) => ({ token: object.metadata.uid ?? '', count: 1, examples: [describe(object)] }));
  const asking = requests.map((request) => ({ removal: { ...request, budgetOnly: true } }));
  const { permits, held, recent } = decideRemovals(policy, asking, true, now);
  const status = {
    permits: permits.length > 0 ? permits.sort() : undefined,
    heldRemoval: held,
    recentRemovals: recent,
  };
  const message = held && describeHeldRemoval({ ...policy, status }, held);
  const ready: ReadyState | undefined = message
    ? { ok: false, reason: 'RemovalHeld', message, stalled: true, warn: true }
    : undefined;
  return { status, ready };
}
