import { type KubeObject, type ObjectMeta, refOf } from '../api/object.ts';
import { normalised } from '../manifests/normalise.ts';
import { isObject, type JsonObject, sameJson } from '../support/json.ts';
import type { Cluster } from './cluster.ts';
import { ignoring } from './errors.ts';

/** The object that the caller saw and found to be its own. */
export type Precondition = Pick<ObjectMeta, 'uid' | 'resourceVersion'>;

export type ApplyOptions = Readonly<{ dryRun?: boolean; keepNulls?: boolean }>;

/** No object has this version, so an apply that names it can only create. */
const CREATE_ONLY: Precondition = { resourceVersion: '1' };

/**
 * A server-side apply over the very version that the caller saw, or a creation if it saw none. It fails with a Conflict
 * on anything else, so it cannot change an object whose owner the caller has not checked.
 */
export function applyObject(
  cluster: Cluster,
  object: KubeObject,
  seen: Precondition | undefined,
  { dryRun = false, keepNulls = false }: ApplyOptions = {},
): Promise<KubeObject> {
  const { uid, resourceVersion } = seen ?? CREATE_ONLY;
  const metadata = { ...object.metadata, uid, resourceVersion };
  return cluster.apply(normalised({ ...object, metadata }, { keepNulls }), { dryRun });
}

type DeleteOptions = Readonly<{
  /** Fail with a Conflict if the object has changed since it was seen. */
  ifUnchanged?: boolean;
  gracePeriodSeconds?: number;
  dryRun?: boolean;
}>;

/** Deletes the object that the caller saw. A successor of the same name is left, and gives a Conflict. */
export async function deleteObject(
  cluster: Cluster,
  seen: Pick<KubeObject, 'apiVersion' | 'kind' | 'metadata'>,
  { ifUnchanged, ...options }: DeleteOptions = {},
): Promise<'gone' | 'terminating'> {
  const { uid = '', resourceVersion, deletionTimestamp } = seen.metadata;
  // A second deletion can only shorten the grace period.
  if (deletionTimestamp && options.gracePeriodSeconds === undefined) return 'terminating';
  return cluster.delete(refOf(seen), { ...options, uid, resourceVersion: ifUnchanged ? resourceVersion : undefined });
}

/** Deletes an object that cannot be changed in place, once the server has shown that it accepts the replacement. */
export async function deleteForReplacement(
  cluster: Cluster,
  seen: KubeObject,
  replacement: KubeObject,
  { dryRun = false } = {},
): Promise<'gone' | 'terminating'> {
  await validateReplacement(cluster, replacement);
  return deleteObject(cluster, seen, { ifUnchanged: true, dryRun });
}

/** Throws unless the server would create this object once its name is free. */
export async function validateReplacement(cluster: Cluster, replacement: KubeObject): Promise<void> {
  // Validation and admission come before the name check, so "already exists" means that the replacement is acceptable.
  await cluster.create(normalised(replacement), { dryRun: true }).catch(ignoring('AlreadyExists'));
}

/** Replaces the given top-level and metadata fields, only if one differs, and only over the version that was read. */
export async function updateIfChanged<T extends KubeObject>(
  cluster: Cluster,
  current: T,
  changes: JsonObject,
  subresource?: string,
): Promise<T> {
  const metadata = { ...current.metadata, ...(changes.metadata as object | undefined) };
  const next = { ...current, ...changes, metadata };
  if (equivalent(current, next)) return current;
  return cluster.replace<T>({ ...next, metadata: { ...metadata, managedFields: undefined } }, { subresource });
}

/** An empty selector means "everything", and an absent one "nothing". */
const EMPTY_MATTERS = /selector$|^nodeTopology$/i;

function withoutEmpty(value: unknown): unknown {
  if (Array.isArray(value)) return value.length > 0 ? value.map((item) => withoutEmpty(item) ?? {}) : undefined;
  if (!isObject(value)) return value ?? undefined;
  const entries = Object.entries(value)
    .map(([key, item]) => [key, withoutEmpty(item) ?? (isObject(item) && EMPTY_MATTERS.test(key) ? {} : undefined)])
    .filter(([, item]) => item !== undefined);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

/** Equal as the API server sees it: null, empty and absent are alike. */
export function equivalent(left: unknown, right: unknown): boolean {
  return sameJson(withoutEmpty(left), withoutEmpty(right));
}
