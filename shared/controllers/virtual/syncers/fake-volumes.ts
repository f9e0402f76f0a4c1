import type { Message } from '../../../api/message.ts';
import { updateIfChanged } from '../../../kube/writes.ts';
import { CLAIM, type Claim, VOLUME, type Volume } from '../kinds.ts';
import { vcluster } from '../marks.ts';
import { isName } from '../names.ts';
import { forceDeleteVirtual } from '../scope.ts';
import type { Scope, Syncer } from '../syncer.ts';
import { type SyncerWatch, watchAll } from '../syncer.ts';
import type { Key } from '../translator.ts';

const FAKE = vcluster('fake-pv');
const PROVISIONER = 'fake-pv-provisioner';

/** Queues the volume that a claim names. No field selector finds a volume's claim, so it is sent as a hint. */
const claimWatch: SyncerWatch = {
  side: 'virtual',
  query: { ...CLAIM, metadataOnly: false },
  keys(claim) {
    const name = (claim as Claim).spec.volumeName;
    return isName(name) ? [{ name, hints: [`${claim.metadata.namespace}/${claim.metadata.name}`] }] : [];
  },
};

/** A stand-in for each volume that a claim names, so that the virtual cluster sees the claim as bound. */
export function fakeVolumes(): Syncer {
  return {
    name: 'fake-persistentvolumes',
    watches: [claimWatch, watchAll('virtual', { ...VOLUME, labelSelector: `${FAKE}=true` })],
    reconcile,
  };
}

async function reconcile(scope: Scope, { name }: Key, message: Message): Promise<void> {
  const existing = await scope.virtual.get<Volume>({ ...VOLUME, name });
  if (existing && existing.metadata.labels?.[FAKE] !== 'true') return;
  const claim = await findClaim(scope, name, existing, message);
  if (!claim || existing?.metadata.deletionTimestamp) {
    if (existing) await forceDeleteVirtual(scope, existing);
    return;
  }
  const { namespace, uid } = claim.metadata;
  const { accessModes, storageClassName, volumeMode, resources } = claim.spec;
  const synced = {
    capacity: resources?.requests,
    claimRef: { ...CLAIM, namespace, name: claim.metadata.name, uid },
  };
  const annotations = {
    'kubernetes.io/createdby': PROVISIONER,
    'pv.kubernetes.io/provisioned-by': PROVISIONER,
    'pv.kubernetes.io/bound-by-controller': 'true',
  };
  const fixed = {
    accessModes,
    storageClassName,
    volumeMode,
    flexVolume: { driver: 'fake' },
    persistentVolumeReclaimPolicy: 'Delete',
  };
  const volume = existing
    ? await updateIfChanged(scope.virtual, existing, { spec: { ...existing.spec, ...synced } })
    : await scope.virtual.create<Volume>({
        ...VOLUME,
        metadata: { name, labels: { [FAKE]: 'true' }, annotations },
        spec: { ...fixed, ...synced },
      });
  await updateIfChanged(scope.virtual, volume, { status: { ...volume.status, phase: 'Bound' } }, 'status');
}

async function findClaim(scope: Scope, volume: string, existing: Volume | undefined, { hints = [] }: Message) {
  const { namespace: lastNamespace, name: lastName } = existing?.spec.claimRef ?? {};
  for (const [namespace, name] of [[lastNamespace, lastName], ...hints.map((hint) => hint.split('/'))]) {
    const claim =
      isName(namespace) && isName(name) ? await scope.virtual.get<Claim>({ ...CLAIM, namespace, name }) : undefined;
    if (claim?.spec.volumeName === volume) return claim;
  }
  const all = await scope.once('claims', () => scope.virtual.list<Claim>(CLAIM));
  return all.find(({ spec }) => spec.volumeName === volume);
}
