import pLimit from 'p-limit';
import { describeRef, type KubeObject, refOf } from '../../api/object.ts';
import { waiting } from '../../api/outcome.ts';
import type { HostKind, VirtualCluster } from '../../api/virtual-cluster.ts';
import type { Cluster } from '../../kube/cluster.ts';
import { failedWith, ignoring } from '../../kube/errors.ts';
import { deleteObject } from '../../kube/writes.ts';
import type { ReconcileRequest } from '../../runtime/resource-reconciler.ts';
import { listSome } from '../../support/text.ts';
import { Translator } from './translator.ts';

const CONCURRENT_DELETES = 8;

/** Pods take about this long to stop. After that something is stuck, so the retries back off. */
const PROMPT_SECONDS = 90;

/** Removes what a terminating VirtualCluster made on the host. It needs nothing from the virtual cluster. */
export async function finalizeCluster({ object, context }: ReconcileRequest<KubeObject>) {
  const policy = object as VirtualCluster;
  // One that never started has nothing on the host, and its spec may not even be valid.
  const target = policy.status?.hostKinds?.length && (await context.targets()).get(policy.spec.host);
  // Once the host's Target is deleted, its objects are left behind.
  if (!target) return {};
  const host = await context.fleet.cluster(target);
  const translate = new Translator(policy, (await context.installation()).id);
  const remaining: string[] = [];
  for (const kind of policy.status?.hostKinds ?? []) {
    await pLimit(CONCURRENT_DELETES).map(await listMarked(host, translate, kind), async (object) => {
      const state = context.now() < context.deadline && (await deleteObject(host, object).catch(ignoring('Conflict')));
      if (state !== 'gone') remaining.push(describeRef(refOf(object)));
    });
  }
  if (remaining.length === 0) return {};
  const since = Date.parse(policy.metadata.deletionTimestamp ?? '');
  const message = `waiting for ${listSome(remaining.sort())} to go from ${policy.spec.host}`;
  const prompt = context.now() - since < PROMPT_SECONDS * 1000;
  return { problems: [{ ...waiting('Removing', message, prompt ? 1 : undefined), since }] };
}

async function listMarked(host: Cluster, translate: Translator, kind: HostKind): Promise<KubeObject[]> {
  try {
    return (await host.list(translate.hostQuery(kind))).filter((object) => translate.isMarked(object));
  } catch (error) {
    if (!failedWith(error, 'KindNotServed')) throw error;
    const apiVersion = await host.discovery.servedVersion(kind);
    if (apiVersion === kind.apiVersion) throw error;
    return apiVersion ? listMarked(host, translate, { ...kind, apiVersion }) : [];
  }
}
