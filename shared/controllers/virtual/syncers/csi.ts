import type { KubeObject } from '../../../api/object.ts';
import { type LabelSelector, matchesSelector } from '../../../api/selector.ts';
import { canonicalJson } from '../../../support/json.ts';
import { CAPACITY, NODE, STORAGE_CLASS } from '../kinds.ts';
import { fieldsOf } from '../maps.ts';
import { controlledElsewhere, OBJECT_NAME, OBJECT_NAMESPACE } from '../marks.ts';
import { mirrorObject } from '../mirror.ts';
import { joinName } from '../names.ts';
import type { Plan } from '../plan.ts';
import { hostMetadata, type Scope } from '../scope.ts';
import { RESYNC, type Row, watchAll } from '../syncer.ts';
import type { Key } from '../translator.ts';

const CAPACITY_NAMESPACE = 'kube-system';

type Capacity = KubeObject & { storageClassName: string; nodeTopology?: LabelSelector };

function capacityName({ namespace = '', name }: Key): string {
  return joinName(name, 'x', namespace);
}

/** The key is the host's, because the virtual name cannot be parsed back. One without a namespace has no source. */
function capacityKey({ metadata: { annotations = {}, name, namespace } }: KubeObject): Key[] {
  if (namespace !== CAPACITY_NAMESPACE) return [];
  const source = { namespace: annotations[OBJECT_NAMESPACE], name: annotations[OBJECT_NAME] ?? '' };
  return [source.namespace && source.name && capacityName(source) === name ? source : { name }];
}

export function csiStorageCapacities({ syncers }: Plan): ReturnType<Row> {
  // Which capacities are shown then depends on both.
  const conditions = syncers.has('storageclasses') ? [NODE, STORAGE_CLASS] : [];
  const fingerprint = ({ metadata }: KubeObject): string => canonicalJson([metadata.uid, metadata.labels]);
  return {
    watches: [
      watchAll('host', CAPACITY),
      watchAll('virtual', CAPACITY, capacityKey),
      ...conditions.map((kind) => ({ ...watchAll('virtual', kind, () => [RESYNC]), fingerprint })),
    ],
    reconcile: mirrorCapacity,
  };
}

async function mirrorCapacity(scope: Scope, key: Key): Promise<void> {
  const ref = { namespace: CAPACITY_NAMESPACE, name: key.namespace ? capacityName(key) : key.name };
  const [virtual, host] = await Promise.all([
    scope.virtual.get({ ...CAPACITY, ...ref }),
    key.namespace ? scope.host.get<Capacity>({ ...CAPACITY, ...key }) : undefined,
  ]);
  if (controlledElsewhere(virtual) || (!key.namespace && virtual && capacityKey(virtual)[0]?.namespace)) return;
  const storageClassName = host && (await virtualClass(host, scope));
  const annotations = { [OBJECT_NAME]: key.name, [OBJECT_NAMESPACE]: key.namespace ?? '' };
  const desired = host && {
    ...CAPACITY,
    metadata: { ...ref, labels: host.metadata.labels, annotations },
    ...fieldsOf(host, ['nodeTopology', 'capacity', 'maximumVolumeSize']),
    storageClassName,
  };
  await mirrorObject(scope, virtual, storageClassName ? desired : undefined);
}

/** Undefined when the capacity is of no use to this virtual cluster. */
async function virtualClass({ storageClassName, nodeTopology }: Capacity, scope: Scope): Promise<string | undefined> {
  if (!scope.syncers.has('storageclasses')) return storageClassName;
  const hostClass = await hostMetadata(scope, { ...STORAGE_CLASS, name: storageClassName });
  const name = hostClass && scope.translate.virtualKey(hostClass)?.name;
  if (!name || !nodeTopology) return undefined;
  const nodes = await scope.once('nodes', () => scope.virtual.list({ ...NODE, metadataOnly: true }));
  return nodes.some(({ metadata }) => matchesSelector(nodeTopology, metadata.labels)) ? name : undefined;
}
