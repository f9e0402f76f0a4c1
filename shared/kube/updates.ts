import { type KubeObject, refOf } from '../api/object.ts';
import { sameJson, valueAt } from '../support/json.ts';
import type { Cluster } from './cluster.ts';
import { failedWith } from './errors.ts';

const ATTEMPTS = 5;

/** Adds or removes one finalizer and leaves the others. Returns the object as it now is, or undefined if it has gone. */
export async function setFinalizer(
  cluster: Cluster,
  object: KubeObject,
  finalizer: string,
  present: boolean,
): Promise<KubeObject | undefined> {
  let current: KubeObject | undefined = object;
  for (let attempt = 1; current && current.metadata.uid === object.metadata.uid; attempt++) {
    const { finalizers = [], resourceVersion, deletionTimestamp } = current.metadata;
    // None can be added once deletion has begun.
    if (finalizers.includes(finalizer) === present || (present && deletionTimestamp)) return current;
    const next = present ? [...finalizers, finalizer] : finalizers.filter((name) => name !== finalizer);
    try {
      return await cluster.patch(refOf(object), { metadata: { resourceVersion, finalizers: next } });
    } catch (error) {
      if (!failedWith(error, 'Conflict', 'NotFound') || attempt === ATTEMPTS) throw error;
      current = await cluster.get(refOf(object));
    }
  }
  return undefined;
}

/**
 * Replaces the status of one of our own objects, unless it is the same already or the object has gone. Fails with a
 * Conflict if another status was written since `object` was read, because that one may be the newer. A `shared` field
 * is written by other keys, and stays as it is.
 */
export async function writeStatus(
  cluster: Cluster,
  object: KubeObject,
  status: object,
  shared?: string,
): Promise<void> {
  const over = (live: KubeObject, own: unknown): object => ({
    ...(own as object),
    ...(shared && { [shared]: valueAt(live.status, shared) }),
  });
  const has = (live: KubeObject, own: unknown): boolean => sameJson(live.status ?? {}, over(live, own));
  let current: KubeObject | undefined = object;
  for (let attempt = 1; current && !has(current, status); attempt++) {
    const operations = [
      { op: 'replace', path: '/metadata/resourceVersion', value: current.metadata.resourceVersion },
      { op: 'add', path: '/status', value: over(current, status) },
    ];
    try {
      return void (await cluster.patch(refOf(object), operations, { type: 'json', subresource: 'status' }));
    } catch (error) {
      if (!failedWith(error, 'Conflict', 'NotFound') || attempt === ATTEMPTS) throw error;
      current = await cluster.get(refOf(object));
      if (!current || current.metadata.uid !== object.metadata.uid) return;
      if (!has(current, object.status) && !has(current, status)) throw error;
    }
  }
}
