import {
  describeRef,
  type Kind,
  type KubeObject,
  NAMESPACE,
  type ObjectRef,
  type OwnerReference,
  refOf,
} from '../../api/object.ts';
import { ProblemError, stalled, waiting } from '../../api/outcome.ts';
import type { Target } from '../../api/target.ts';
import { VIRTUAL_CLUSTER } from '../../api/virtual-cluster.ts';
import { clusterIdOf } from '../../fleet/installation.ts';
import type { Cluster, Query } from '../../kube/cluster.ts';
import { ignoring } from '../../kube/errors.ts';
import { type Notice, recordEvent } from '../../kube/events.ts';
import { deleteObject, updateIfChanged } from '../../kube/writes.ts';
import type { Context } from '../../runtime/context.ts';
import type { JsonObject } from '../../support/json.ts';
import { SERVICE } from './kinds.ts';
import type { Plan } from './plan.ts';
import type { Key } from './translator.ts';

/** What a syncer has while it works on one key. */
export type Scope = Plan &
  Readonly<{
    virtual: Cluster;
    host: Cluster;
    context: Context;
    /** Shares a read among this VirtualCluster's keys in one batch. */
    once<T>(name: string, read: () => Promise<T>): Promise<T>;
  }>;

/** Undefined when none is configured. Throws a waiting problem if the configured one is missing. */
export async function controlService<T extends KubeObject = KubeObject>(scope: Scope): Promise<T | undefined> {
  const { controlService: name, namespace, host } = scope.spec;
  if (!name) return undefined;
  const service = await scope.once('control', () => scope.host.get<T>({ ...SERVICE, namespace, name }));
  if (service) return service;
  const message = `Service ${namespace}/${name} does not exist on ${host}; create it, or unset spec.controlService`;
  throw new ProblemError(waiting('ControlServiceMissing', message));
}

/** The owner of a namespaced host object. The virtual object's own owners never reach the host. */
export async function hostOwners(scope: Scope, virtual?: KubeObject): Promise<OwnerReference[] | undefined> {
  if (scope.spec.multiNamespace || scope.spec.setOwner === false) return undefined;
  const service = await controlService(scope);
  const controller = virtual?.metadata.ownerReferences?.some((owner) => owner.controller) ?? false;
  return service && [{ ...SERVICE, name: service.metadata.name, uid: service.metadata.uid ?? '', controller }];
}

/** Every host object is created through this or `confirmCreation`, so that none outlives its VirtualCluster. */
export async function createOnHost<T extends KubeObject>(scope: Scope, object: T): Promise<T> {
  return confirmCreation(scope, await scope.host.create<T>(object));
}

/** Deletes a new host object again if its VirtualCluster is being deleted. */
export async function confirmCreation<T extends KubeObject>(scope: Scope, created: T): Promise<T> {
  // The VirtualCluster's clean-up runs under another key, and may have finished since this reconcile began.
  const policy = await scope.context.hub.get({ ...VIRTUAL_CLUSTER, name: scope.name }, { metadataOnly: true });
  if (policy && !policy.metadata.deletionTimestamp) return created;
  await deleteObject(scope.host, created);
  throw new ProblemError(waiting('Terminating', `VirtualCluster ${scope.name} is being deleted`, 1));
}

export function replacedMessage(scope: Pick<Scope, 'spec'>, clusterId: string): string {
  return (
    `Target ${scope.spec.virtual} is now another cluster, so the host objects were left as they are; ` +
    `set spec.acceptClusterId to ${clusterId} to carry on and remove those that it lacks`
  );
}

/** Deletes a host object, unless the virtual cluster was rebuilt: everything would look deleted in an empty one. */
export async function deleteOnHost(
  scope: Scope,
  object: KubeObject,
  gracePeriodSeconds?: number,
): Promise<'gone' | 'terminating'> {
  if (object.metadata.deletionTimestamp && gracePeriodSeconds === undefined) return 'terminating';
  const clusterId = await scope.once('cluster-id', () => clusterIdOf(scope.virtual));
  if (clusterId !== scope.policy.status?.virtualClusterId) {
    throw new ProblemError(stalled('VirtualClusterReplaced', replacedMessage(scope, clusterId)));
  }
  return deleteObject(scope.host, object, { gracePeriodSeconds });
}

/** Deletes a virtual object whatever finalizers it has. */
export async function forceDeleteVirtual({ virtual }: Scope, object: KubeObject): Promise<void> {
  if ((await deleteObject(virtual, object)) === 'gone') return;
  await virtual
    .patch(refOf(object), { metadata: { uid: object.metadata.uid, finalizers: null } })
    .catch(ignoring('NotFound'));
}

export function virtualNamespace(scope: Scope, name: string): Promise<KubeObject | undefined> {
  return scope.once(`namespace/${name}`, () => scope.virtual.get({ ...NAMESPACE, name }, { metadataOnly: true }));
}

/** Tells the tenant, once for each object and message. */
export function warnTenant(scope: Scope, about: KubeObject, notice: Notice): Promise<void> {
  return recordEvent(scope.virtual, about, { ...notice, once: true }, scope.context.log);
}

/** The host's copy of a virtual object. Undefined if there is none, or if another object has its name. */
export async function getHostCopy<T extends KubeObject>(
  scope: Scope,
  kind: Kind,
  key: Key,
  metadataOnly = false,
): Promise<T | undefined> {
  const copy = await scope.host.get<T>(scope.translate.hostRef(kind, key), { metadataOnly });
  return copy && scope.translate.isCopyOf(copy, key) ? copy : undefined;
}

export function hostMetadata(scope: Scope, ref: ObjectRef): Promise<KubeObject | undefined> {
  return scope.once(`host/${describeRef(ref)}`, () => scope.host.get(ref, { metadataOnly: true }));
}

/** Where many objects match, one of the first few usually does. */
const FIRST_PAGE_ITEMS = 5;

/** Whether any object matches. It reads a few first, so that its cost seldom grows with their number. */
export async function anyMatch<T extends KubeObject>(
  cluster: Cluster,
  query: Query,
  matches: (object: T) => boolean,
  listAll = (): Promise<T[]> => cluster.list<T>(query),
): Promise<boolean> {
  const first = await cluster.pages<T>(query, FIRST_PAGE_ITEMS).next();
  return (!first.done && first.value.items.some(matches)) || (await listAll()).some(matches);
}

/** The changes that give `current` the fields of `desired`. Other labels and annotations stay. */
export function changesTo(current: KubeObject, { metadata, ...fields }: KubeObject): JsonObject {
  const labels = { ...current.metadata.labels, ...metadata.labels };
  const annotations = { ...current.metadata.annotations, ...metadata.annotations };
  return { ...fields, metadata: { labels, annotations } };
}

export async function createOrUpdate(cluster: Cluster, desired: KubeObject): Promise<void> {
  const current = await cluster.get(refOf(desired));
  await (current ? updateIfChanged(cluster, current, changesTo(current, desired)) : cluster.create(desired));
}

/** Throws a parked problem when either Target is not ready. */
export async function connect(plan: Plan, virtualTarget: Target, hostTarget: Target, context: Context): Promise<Scope> {
  const [virtual, host] = await Promise.all([context.fleet.cluster(virtualTarget), context.fleet.cluster(hostTarget)]);
  const once: Scope['once'] = (name, read) => context.once(`virtual/${plan.name}/${name}`, read);
  return { ...plan, virtual, host, context, once };
}
