import pLimit from 'p-limit';
import { describeRef, groupKind, type KubeObject, refOf } from '../../api/object.ts';
import { waiting } from '../../api/outcome.ts';
import type { VirtualCluster, VirtualClusterStatus } from '../../api/virtual-cluster.ts';
import { ignoring } from '../../kube/errors.ts';
import { editMetadata } from '../../kube/updates.ts';
import { deleteObject } from '../../kube/writes.ts';
import type { ReconcileRequest } from '../../runtime/resource-reconciler.ts';
import type { ReconcileResult } from '../../runtime/resource-status.ts';
import { listSome } from '../../support/text.ts';
import { decideHostRemovals } from './budget.ts';
import { withoutControlService } from './host-writes.ts';
import { type Host, listMarked, listMarkedData } from './inventory.ts';
import { CLUSTER_ID, REMOVAL_REQUESTED } from './marks.ts';
import { scheduleSweep } from './sweep.ts';
import { Translator } from './translator.ts';

const CONCURRENT_WRITES = 8;

/** Pods take about this long to stop. After that something is stuck, so the retries back off. */
const PROMPT_SECONDS = 90;

type Result = ReconcileResult<VirtualClusterStatus>;

/** Removes or keeps what a terminating VirtualCluster made on the host. It needs nothing from the virtual cluster. */
export async function finalizeCluster({ object, context }: ReconcileRequest<KubeObject>): Promise<Result> {
  const policy = object as VirtualCluster;
  const { metadata, spec, status } = policy;
  // One that never started has nothing on the host, and its spec may not even be valid.
  const target = status?.hostKinds?.length && (await context.targets()).get(spec.host);
  // Once the host's Target is deleted, its objects are left behind.
  if (!target) return {};
  const translate = new Translator(policy, (await context.installation()).id);
  const side = { host: await context.fleet.cluster(target), translate };
  if (spec.deletion === 'Keep') return keepData(policy, side);

  const objects = await listMarked(side, status.hostKinds);
  if (spec.removalBudget && objects.length > 0 && !status.permits?.includes(metadata.uid ?? '')) {
    const { status: decided, ready } = decideHostRemovals(policy, objects, context.now());
    // A permit is stored before it is used, so that a crash cannot spend the budget twice.
    const wait = waiting('Removing', 'nothing is removed yet', ready ? Number.POSITIVE_INFINITY : 0);
    return { ready, status: { ...status, ...decided }, problems: [wait] };
  }
  const remaining: string[] = [];
  // Kind by kind, since deleting a Service also deletes its Endpoints.
  for (const ofKind of Map.groupBy(objects, groupKind).values())
    await pLimit(CONCURRENT_WRITES).map(ofKind, async (item) => {
      const state =
        context.now() < context.deadline && (await deleteObject(side.host, item).catch(ignoring('Conflict')));
      if (state !== 'gone') remaining.push(describeRef(refOf(item)));
    });
  if (remaining.length === 0) {
    await scheduleSweep(policy, context);
    return {};
  }
  const since = Date.parse(metadata.deletionTimestamp ?? '');
  const message = `waiting for ${listSome(remaining.sort())} to go from ${spec.host}`;
  const prompt = context.now() - since < PROMPT_SECONDS * 1000;
  return {
    status: { ...status, heldRemoval: undefined },
    problems: [{ ...waiting('Removing', message, prompt ? 1 : undefined), since }],
  };
}

/** Kept data must survive the control Service, and a later VirtualCluster of this name that serves an empty cluster. */
async function keepData({ status }: VirtualCluster, side: Host): Promise<Result> {
  await pLimit(CONCURRENT_WRITES).map(await listMarkedData(side, status?.hostKinds), (object) =>
    editMetadata(side.host, object, (metadata) => {
      const { [REMOVAL_REQUESTED]: _withdrawn, ...annotations } = metadata.annotations ?? {};
      return withoutControlService({
        ...metadata,
        annotations: { ...annotations, [CLUSTER_ID]: status?.virtualClusterId ?? '' },
      });
    }),
  );
  return {};
}
