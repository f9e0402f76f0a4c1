import type { Kind, KubeObject } from '../../api/object.ts';
import { ignoring } from '../../kube/errors.ts';
import { deleteForReplacement, deleteObject, updateIfChanged } from '../../kube/writes.ts';
import { contentOf } from './maps.ts';
import { controlledElsewhere, OWNER_MARK } from './marks.ts';
import type { Scope } from './scope.ts';
import { type Row, type SyncerWatch, watchAll } from './syncer.ts';
import type { Key } from './translator.ts';

type MirrorRules = Readonly<{ shouldSync?(key: Key, scope: Scope): Promise<unknown>; watches?: SyncerWatch[] }>;

/** Copies a cluster-scoped kind from the host. Virtual objects of the kind that the host lacks are deleted. */
export function mirror(kind: Kind, { shouldSync, watches = [] }: MirrorRules = {}): Row {
  return () => ({
    watches: [watchAll('virtual', kind), watchAll('host', kind), ...watches],
    async reconcile(scope, key) {
      const ref = { ...kind, name: key.name };
      const [virtual, host] = await Promise.all([scope.virtual.get(ref), scope.host.get(ref)]);
      if (controlledElsewhere(virtual)) return [];
      // Classes that other virtual clusters have synced to the host stay hidden.
      const shown = host && !host.metadata.annotations?.[OWNER_MARK] && (!shouldSync || (await shouldSync(key, scope)));
      const { labels, annotations } = host?.metadata ?? {};
      const metadata = { name: key.name, labels, annotations };
      await mirrorObject(scope, virtual, shown ? { ...kind, metadata, ...contentOf(host, virtual) } : undefined);
    },
  });
}

/** Makes the virtual object equal `desired`, replacing it if it must, or deletes it when nothing is desired. */
export async function mirrorObject(scope: Scope, virtual: KubeObject | undefined, desired?: KubeObject): Promise<void> {
  if (virtual?.metadata.deletionTimestamp) return;
  if (!desired) {
    if (virtual) await deleteObject(scope.virtual, virtual, { ifUnchanged: true });
    return;
  }
  if (virtual) {
    if (await updateIfChanged(scope.virtual, virtual, desired).catch(ignoring('Immutable', 'Invalid'))) return;
    if ((await deleteForReplacement(scope.virtual, virtual, desired)) === 'terminating') return;
  }
  await scope.virtual.create(desired);
}
