import { beforeAll, describe, expect, test } from 'vitest';
import { aPod, RUNNING } from '../../support/objects.ts';
import { comesUp, guest, host, start, world, writesNothingOnResync } from './setup.ts';

describe('with a scheduler of its own', () => {
  beforeAll(async () => {
    await guest.remove('PersistentVolumeClaim/app/data');
    const { status } = await start('scheduled', { scheduler: true, sync: ['nodes'] });
    expect(status.syncers).toEqual(
      expect.arrayContaining(['csinodes', 'csidrivers', 'csistoragecapacities', 'hoststorageclasses']),
    );
  });

  test('hoststorageclasses', () =>
    comesUp(['StorageClass/standard'], { provisioner: 'disk.example.com' }, { allowVolumeExpansion: true }));

  test('csidrivers', () =>
    comesUp(['CSIDriver/disk.example.com'], { spec: { attachRequired: false } }, { spec: { storageCapacity: true } }));

  test('csinodes, only for nodes that the virtual cluster has', async () => {
    await host.create('CSINode/absent', { spec: { drivers: [] } });
    const drivers = [{ name: 'disk.example.com', nodeID: 'one' }];
    await comesUp(
      ['CSINode/node-1'],
      { spec: { drivers } },
      { spec: { drivers: [{ ...drivers[0], name: 'file.example.com' }] } },
    );
    expect(await guest.get('CSINode/absent')).toBeUndefined();
  });

  test('csistoragecapacities', async () => {
    const paths = ['CSIStorageCapacity/team/room', 'CSIStorageCapacity/kube-system/room-x-team'];
    await comesUp(paths, { storageClassName: 'standard', capacity: '5Gi' }, { capacity: '4Gi' });
  });

  test("every node is shown, less the room that the host's other pods take", async () => {
    await host.create('Node/idle');
    await guest.has('Node/idle');
    await host.create(
      'Pod/team/neighbour',
      aPod({ nodeName: 'node-1' }, {}, { resources: { requests: { cpu: '1500m' } } }),
    );
    await guest.has('Node/node-1', { status: { allocatable: { cpu: '62500m', pods: '999' } } });
    await writesNothingOnResync();
    await host.remove('Pod/team/neighbour');
    await guest.has('Node/node-1', { status: { allocatable: { cpu: '64' } } });
  });

  test('a pod goes down only once it is bound', async () => {
    await guest.create('Pod/app/placed', aPod({ nodeSelector: { only: 'virtual' } }));
    await world.settle();
    expect(await host.get('Pod/team/placed-x-app-x-scheduled')).toBeUndefined();
    const binding = {
      apiVersion: 'v1',
      kind: 'Binding',
      metadata: { name: 'placed', namespace: 'app' },
      target: { name: 'node-1' },
    };
    await world.targets.guest.api.create(binding, {
      under: { ...binding.metadata, apiVersion: 'v1', kind: 'Pod' },
      subresource: 'binding',
    });
    await guest.has('Pod/app/placed', RUNNING);
    expect((await host.get('Pod/team/placed-x-app-x-scheduled')).spec.nodeSelector).toBeUndefined();
    await world.remove('VirtualCluster', 'scheduled');
  });
});
