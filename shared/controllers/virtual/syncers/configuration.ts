import { CONFIG_MAP, type Kind, type KubeObject, SECRET } from '../../../api/object.ts';
import type { VirtualClusterSpec } from '../../../api/virtual-cluster.ts';
import { shortHash } from '../../../support/hash.ts';
import { INGRESS, POD, type Pod } from '../kinds.ts';
import { type DownRules, downSyncer } from '../loop.ts';
import { contentOf } from '../maps.ts';
import { OBJECT_UID, vcluster } from '../marks.ts';
import type { Pair } from '../pair.ts';
import type { Plan } from '../plan.ts';
import { podReferences } from '../pods/references.ts';
import type { Reference } from '../references.ts';
import { anyMatch } from '../scope.ts';
import { RESYNC, type Row, type SyncerWatch } from '../syncer.ts';
import { type Ingress, ingressReferences } from './ingresses.ts';

const FORCE_SYNC = vcluster('force-sync');

/** Pods go in bursts, and each check for a remaining user costs a list. */
const RELEASE_DEBOUNCE = { quietMs: 300, maxMs: 3000 };

export const configMaps = onlyWhileUsed('syncAllConfigMaps', CONFIG_MAP, (virtual, _pair, host) =>
  contentOf(virtual, host),
);

/** The host would fill a token Secret with a token of its own, and honour a bootstrap token. */
const HOST_SECRET_TYPES = ['kubernetes.io/service-account-token', 'bootstrap.kubernetes.io/token'];

export const secrets = onlyWhileUsed('syncAllSecrets', SECRET, (virtual, _pair, host) => ({
  ...contentOf(virtual, host),
  type: HOST_SECRET_TYPES.includes(String(virtual.type)) ? 'Opaque' : virtual.type,
}));

function onlyWhileUsed(unless: keyof VirtualClusterSpec, kind: Kind, content: DownRules['content']): Row {
  const watches = ({ syncers }: Plan) => [
    ...(syncers.has('pods') ? [podWatch(kind)] : []),
    ...(syncers.has('ingresses') ? [ingressWatch(kind)] : []),
  ];
  return (plan) => downSyncer({ kind, content, ...(!plan.spec[unless] && { watches, shouldSync: isUsed }) })(plan);
}

function ofKind(references: readonly Reference[], { kind }: Kind): Reference[] {
  return references.filter((reference) => reference.kind === kind);
}

function podWatch(kind: Kind): SyncerWatch {
  return {
    side: 'virtual',
    query: { ...POD, metadataOnly: false },
    keys: (pod, type) =>
      ofKind(podReferences(pod as Pod), kind).map(({ namespace, name }) => ({
        namespace,
        name,
        ...(type === 'DELETED' ? { debounce: RELEASE_DEBOUNCE } : { hints: [pod.metadata.name] }),
      })),
    fingerprint: (pod) => shortHash([pod.metadata.uid, podReferences(pod as Pod)]),
  };
}

/** An edit can drop a reference, and the event does not say which. So it also queues every key. */
function ingressWatch(kind: Kind): SyncerWatch {
  return {
    side: 'virtual',
    query: { ...INGRESS, metadataOnly: false },
    keys: (ingress, type) => [
      ...ofKind(ingressReferences(ingress as Ingress), kind).map(({ namespace, name }) => ({ namespace, name })),
      ...(type === 'MODIFIED' ? [RESYNC] : []),
    ],
    fingerprint: (ingress) => shortHash([ingress.metadata.uid, ofKind(ingressReferences(ingress as Ingress), kind)]),
  };
}

async function isUsed(virtual: KubeObject, { scope, message, host, namespace, key }: Pair): Promise<boolean> {
  if (virtual.metadata.annotations?.[FORCE_SYNC] === 'true') return true;
  // Only the host copy changed, which cannot have ended its use.
  if (message.driftOnly && host?.metadata.annotations?.[OBJECT_UID] === virtual.metadata.uid) return true;
  const names = (references: readonly Reference[]): boolean =>
    ofKind(references, virtual).some((reference) => reference.name === key.name && reference.namespace === namespace);
  if (scope.syncers.has('pods')) {
    const uses = (pod: Pod | undefined): boolean => pod !== undefined && names(podReferences(pod));
    for (const name of message.hints?.toReversed() ?? []) {
      if (uses(await scope.virtual.get<Pod>({ ...POD, namespace, name }))) return true;
    }
    const query = { ...POD, namespace };
    const listAll = () => scope.once(`pods/${namespace}`, () => scope.virtual.list<Pod>(query));
    if (await anyMatch(scope.virtual, query, uses, listAll)) return true;
  }
  if (!scope.syncers.has('ingresses')) return false;
  const ingresses = await scope.once('ingresses', () => scope.virtual.list<Ingress>(INGRESS));
  return ingresses.some((ingress) => names(ingressReferences(ingress)));
}
