import { type KubeObject, type ObjectRef, refOf } from '../../../api/object.ts';
import type { Outcome } from '../../../api/outcome.ts';
import { fieldEquals } from '../../../api/selector.ts';
import type { Cluster } from '../../../kube/cluster.ts';
import { recordEvent } from '../../../kube/events.ts';
import { problemOf } from '../../../kube/problem.ts';
import type { JsonObject } from '../../../support/json.ts';
import { updateIfChanged } from '../pair.ts';
import type { PartWatch, Scope } from '../part.ts';
import type { Key } from '../translator.ts';

/** Queues one key whenever one object changes. */
export function watchOne(side: PartWatch['side'], { name, ...place }: ObjectRef, key: Key): PartWatch {
  const query = { ...place, fieldSelector: fieldEquals('metadata.name', name), metadataOnly: true };
  return { side, query, keys: () => [key] };
}

/** The changes that give `current` the fields of `wanted`. Other labels and annotations stay. */
export function changesTo(current: KubeObject, { metadata, ...fields }: KubeObject): JsonObject {
  const labels = { ...current.metadata.labels, ...metadata.labels };
  const annotations = { ...current.metadata.annotations, ...metadata.annotations };
  return { ...fields, metadata: { labels, annotations } };
}

export async function createOrUpdate(cluster: Cluster, wanted: KubeObject): Promise<void> {
  const current = await cluster.get(refOf(wanted));
  await (current ? updateIfChanged(cluster, current, changesTo(current, wanted)) : cluster.create(wanted));
}

/** Puts a lasting problem on the VirtualCluster as an Event, and throws a passing one again. */
export async function reportToAdministrators({ context, policy }: Scope, error: unknown): Promise<Outcome> {
  const problem = problemOf(error);
  if (problem.kind === 'error' || problem.kind === 'parked') throw error;
  const { reason, message, recheckSeconds } = problem;
  if (recheckSeconds === undefined)
    await recordEvent(context.hub, policy, { reason, message, once: true }, context.log);
  return [{ since: Date.parse(policy.metadata.creationTimestamp ?? '') || undefined, ...problem }];
}
