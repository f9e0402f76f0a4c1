import type { V1ObjectReference } from '@kubernetes/client-node';
import type { Kind, KubeObject } from '../../api/object.ts';
import { type DownRules, downSyncer } from './loop.ts';
import { controlledElsewhere, OWNER_MARK } from './marks.ts';
import { isName } from './names.ts';
import type { Plan } from './plan.ts';
import { forceDeleteVirtual, hostMetadata, type Scope } from './scope.ts';
import type { Row, SyncerWatch } from './syncer.ts';
import { type Key, keyOf } from './translator.ts';

/** A cluster-scoped kind that is bound to a namespaced one and that either side may create, such as a volume. */
export type BoundKind<T extends KubeObject> = Readonly<{
  kind: Kind;
  user: Kind;
  userRef(object: T): V1ObjectReference | undefined;
  /** On the virtual copy of one that the host made: its name. */
  hostNameAnnotation: string;
}>;

/** The virtual object that a host object is bound to. Nothing that a tenant writes can point this at another's. */
export async function virtualUser<T extends KubeObject>(
  scope: Scope,
  bound: BoundKind<T>,
  host: T,
  virtual?: T,
): Promise<Key | undefined> {
  const { namespace, name, uid } = bound.userRef(host) ?? {};
  if (!isName(name) || !scope.translate.coversNamespace(namespace)) return undefined;
  const user = await hostMetadata(scope, { ...bound.user, namespace, name });
  if (user && (!uid || uid === user.metadata.uid)) return scope.translate.virtualKey(user);
  // The claim or snapshot was deleted, so only the virtual copy still says which one it was.
  const former = virtual && bound.userRef(virtual);
  if (!isName(former?.name) || !isName(former.namespace)) return undefined;
  const key = { namespace: former.namespace, name: former.name };
  const expected = scope.translate.hostRef(bound.user, key);
  return expected.name === name && expected.namespace === namespace ? key : undefined;
}

/** A reference to the virtual user as it is now, or as it last was. */
export async function virtualUserRef<T extends KubeObject>(
  scope: Scope,
  bound: BoundKind<T>,
  key: Key,
  virtual?: T,
): Promise<V1ObjectReference> {
  const user = await scope.virtual.get({ ...bound.user, ...key }, { metadataOnly: true });
  return { ...bound.user, ...key, uid: user?.metadata.uid ?? (virtual && bound.userRef(virtual)?.uid) };
}

/** The host's own object of this name, if it serves this virtual cluster. */
async function findHostCreated<T extends KubeObject>(
  scope: Scope,
  bound: BoundKind<T>,
  name: string,
  virtual?: T,
): Promise<{ host: T; user: Key } | undefined> {
  const host = await scope.host.get<T>({ ...bound.kind, name });
  const user = host && !host.metadata.annotations?.[OWNER_MARK] && (await virtualUser(scope, bound, host, virtual));
  return user ? { host, user } : undefined;
}

/** What a virtual object of a two-way kind is called on the host. */
export async function findHostName<T extends KubeObject>(
  scope: Scope,
  bound: BoundKind<T>,
  name: string,
): Promise<{ name: string; fromHost: boolean }> {
  const virtual = isName(name) ? await scope.virtual.get<T>({ ...bound.kind, name }) : undefined;
  const found =
    virtual?.metadata.annotations?.[bound.hostNameAnnotation] && (await findHostCreated(scope, bound, name, virtual));
  return found ? { name, fromHost: true } : { name: scope.translate.clusterScoped(name), fromHost: false };
}

type Up<T> = (scope: Scope, host: T, userRef: V1ObjectReference, virtual: T | undefined) => Promise<void>;

/** Objects that the tenant made go `down`. Those that the host made come `up`, under their own name. */
export function twoWaySyncer<T extends KubeObject>(
  bound: BoundKind<T>,
  up: Up<T>,
  down: Omit<DownRules<T>, 'kind'>,
): Row {
  const mayServeUs = (host: KubeObject, { translate }: Plan): boolean => {
    const { namespace, name = '' } = bound.userRef(host as T) ?? {};
    return (
      !host.metadata.annotations?.[OWNER_MARK] && translate.coversNamespace(namespace) && translate.coversName(name)
    );
  };
  const watches = (plan: Plan): SyncerWatch[] => [
    ...(down.watches?.(plan) ?? []),
    { side: 'host', query: bound.kind, keys: (host) => (mayServeUs(host, plan) ? [keyOf(host)] : []) },
  ];
  return downSyncer<T>({
    ...down,
    kind: bound.kind,
    clusterScoped: true,
    watches,
    async divert(scope, key) {
      const virtual = await scope.virtual.get<T>({ ...bound.kind, name: key.name });
      if (controlledElsewhere(virtual)) return [];
      if (virtual && !virtual.metadata.annotations?.[bound.hostNameAnnotation]) return undefined;
      const found = await findHostCreated(scope, bound, key.name, virtual);
      if (found) await up(scope, found.host, await virtualUserRef(scope, bound, found.user, virtual), virtual);
      else if (virtual) await forceDeleteVirtual(scope, virtual);
      return found || virtual ? [] : undefined;
    },
  });
}
