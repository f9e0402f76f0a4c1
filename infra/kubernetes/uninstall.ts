import type { SourceFinalizer } from '../../shared/api/delivery.ts';
import { GROUP } from '../../shared/api/names.ts';
import { CRD, describeRef, groupOf, type KubeObject, type ObjectRef, refOf } from '../../shared/api/object.ts';
import { definitions } from '../../shared/controllers/index.ts';
import { installedUserKinds, type KindNames } from '../../shared/controllers/user/installed.ts';
import { readDeliveries } from '../../shared/delivery/inventory/deliveries.ts';
import { liftSourceFinalizer } from '../../shared/delivery/inventory/source-finalizer.ts';
import type { Cluster } from '../../shared/kube/cluster.ts';
import { ignoring } from '../../shared/kube/errors.ts';
import { setFinalizer } from '../../shared/kube/updates.ts';
import { until } from '../../shared/support/async.ts';
import { installedObjects } from './install.ts';
import { userKindRbac } from './rbac.ts';
import { releaseNamespaces } from './release-namespaces.ts';

async function deleteIfPresent(hub: Cluster, ref: ObjectRef): Promise<boolean> {
  const live = await hub.get(ref, { metadataOnly: true });
  if (live && !live.metadata.deletionTimestamp) await hub.delete(ref, { uid: live.metadata.uid ?? '' });
  return Boolean(live);
}

const crdRef = (kind: KindNames): ObjectRef => ({ ...CRD, name: `${kind.plural}.${groupOf(kind)}` });

async function holdsOn(hub: Cluster): Promise<SourceFinalizer[]> {
  const deliveries = await Array.fromAsync(readDeliveries(hub)).catch(ignoring('KindNotServed'));
  return (deliveries ?? []).flatMap(({ spec }) => spec.hold ?? []);
}

/** The CRD goes before its objects are let go, which tells a pipeline that still runs to leave the copies. */
async function removeKind(hub: Cluster, definition: KindNames): Promise<boolean> {
  const crd = crdRef(definition);
  if (!(await deleteIfPresent(hub, crd))) return false;
  await until(`${describeRef(crd)} to go; finalizers of other tools may hold its objects`, async () => {
    const objects = await hub.list({ ...definition, metadataOnly: true }).catch(ignoring('KindNotServed', 'Throttled'));
    for (const object of objects ?? []) await liftOurFinalizers(hub, object).catch(ignoring('KindNotServed'));
    return !(await hub.get(crd, { metadataOnly: true }));
  });
  return true;
}

async function liftOurFinalizers(hub: Cluster, object: KubeObject): Promise<void> {
  const ours = (object.metadata.finalizers ?? []).filter((name) => name.startsWith(`${GROUP}/`));
  for (const finalizer of ours) await setFinalizer(hub, object, finalizer, false);
}

/** Removes what `install` made and lifts our finalizers. Every copy stays. Returns what was deleted. */
export async function uninstall(hub: Cluster): Promise<ObjectRef[]> {
  const deleted: ObjectRef[] = [];
  const remove = async (some: readonly KindNames[]): Promise<void> => {
    for (const definition of some) if (await removeKind(hub, definition)) deleted.push(crdRef(definition));
  };
  await releaseNamespaces(hub);
  // Policies go first, so that no finalizer is put back. The inventory goes last, so that a second try can finish.
  const holds = await holdsOn(hub);
  // Users' kinds are those that the hub lists as ours, whichever files this command was given.
  const userKinds = await installedUserKinds(hub);
  await remove(userKinds);
  const kinds = definitions().filter((kind) => groupOf(kind) === GROUP);
  await remove(kinds.filter(({ status }) => status).toReversed());
  for (const hold of [...holds, ...(await holdsOn(hub))]) await liftSourceFinalizer(hub, hold);
  await remove(kinds.filter(({ status }) => !status));
  const rest = [...installedObjects().filter(({ kind }) => kind !== CRD.kind), ...userKinds.flatMap(userKindRbac)];
  for (const ref of rest.map(refOf).toReversed()) if (await deleteIfPresent(hub, ref)) deleted.push(ref);
  return deleted;
}
