import { Names } from '../../../shared/controllers/virtual/names.ts';
import { aClaim, aVolume } from '../../support/objects.ts';
import { guest, host } from './setup.ts';

export const names = new Names('vc', 'team', false);
export const both = (path) => {
  const [kind, ...rest] = path.split('/');
  return [
    path,
    rest.length === 1 ? `${kind}/${names.clusterScoped(rest[0])}` : `${kind}/team/${names.name(rest[1], rest[0])}`,
  ];
};

export const settings = {
  sync: [
    'ingresses,priorityclasses',
    'storageclasses',
    'poddisruptionbudgets',
    'serviceaccounts',
    'nodes',
    'persistentvolumes',
    'volumesnapshots',
    'csistoragecapacities',
    '-events',
  ],
  controlService: 'control',
  dnsAddress: '10.96.0.53',
  endpointRanges: ['192.0.2.0/24'],
  nodes: { selector: { pool: 'shared' }, fakeKubeletIPs: true },
};

/** A claim that is bound to a volume which the host made. */
export async function hostBornVolume(name) {
  const claimRef = { namespace: 'team', name: names.name(name, 'app') };
  await host.create(`PersistentVolume/${name}`, aVolume({ claimRef }));
  await guest.create(`PersistentVolumeClaim/app/${name}`, aClaim());
  await guest.has(`PersistentVolume/${name}`, { status: { phase: 'Bound' } });
  return [`PersistentVolume/${name}`, `PersistentVolumeClaim/app/${name}`];
}

/** A snapshot, its host copy, and the content that the host made for it. */
export async function hostBornContent(name) {
  const [virtual, copy] = both(`VolumeSnapshot/app/${name}`);
  await guest.create(virtual, { spec: { source: { persistentVolumeClaimName: 'data' } } });
  const { metadata } = await host.has(copy);
  const content = `VolumeSnapshotContent/${name}`;
  await host.create(content, { spec: { volumeSnapshotRef: { namespace: 'team', name: metadata.name } } });
  await guest.has(content);
  return [virtual, copy, content];
}
