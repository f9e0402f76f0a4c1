import { beforeAll, describe } from 'vitest';
import { settings } from './optional-setup.ts';
import { guest, host, installSnapshotCrd, start } from './setup.ts';

describe('the optional syncers', async () => {
  beforeAll(async () => {
    await host.namespaceForPods('team');
    await guest.namespaceForPods('app');
    const controlPorts = [
      { name: 'https', port: 443, targetPort: 8443 },
      { name: 'kubelet', port: 10250 },
    ];
    await host.create('Service/team/control', {
      spec: { clusterIP: '10.96.200.1', selector: { app: 'vc' }, ports: controlPorts },
    });
    await installSnapshotCrd('VolumeSnapshot', 'volumesnapshots', 'Namespaced');
    await installSnapshotCrd('VolumeSnapshotClass', 'volumesnapshotclasses', 'Cluster');
    await installSnapshotCrd('VolumeSnapshotContent', 'volumesnapshotcontents', 'Cluster');
    await start('vc', settings);
  });

  await import('./networking.ts');
  await import('./scheduling.ts');
  await import('./storage.ts');
  await import('./recovery.ts');
  await import('./settings.ts');
});
