import { describe, onTestFinished, test } from 'vitest';
import { startClusters } from '../../../infra/local/clusters.ts';
import { newMember } from '../../support/member.ts';
import { secretSync } from '../../support/secret-sync.ts';
import { east, hub, oracle, world } from './setup.ts';

describe('an address is not an identity', () => {
  test('when it comes to lead to another cluster with no request failing, the copies return', async () => {
    const sync = await secretSync(world, 'moved', { on: [east, oracle] });
    await sync.putSecret({ key: '1' });
    await sync.apply({ targets: { names: ['east'] } });
    await sync.ready();
    await world.settle();
    onTestFinished(async () => {
      await world.settle();
      east.proxy.moveTo(east);
      await hub.has('Target/east', { status: { clusterId: east.id } });
    });
    east.proxy.moveTo(oracle);
    await hub.has('Target/east', { status: { clusterId: oracle.id } });
    await sync.holds(oracle, { key: '1' });
  });

  test('when its etcd is restored, so that its history is shorter, copies that the backup lacks return', async () => {
    await using pool = await startClusters();
    const restored = newMember('restored');
    await restored.startIn(pool);
    await using _proxy = restored.proxy;
    await restored.create('Namespace/rewound');
    const sync = await secretSync(world, 'rewound', { on: [east] });
    await sync.putSecret({ key: '1' });
    await sync.apply();
    await sync.ready();
    await world.settle();
    // A cluster on an etcd of its own has low resourceVersions. With the old uid of kube-system it is the backup.
    const body = await east.get('Namespace/kube-system');
    const endIdentity = east.proxy.intercept(({ path }) =>
      path.endsWith('/kube-system') ? { respond: { status: 200, body } } : undefined,
    );
    try {
      east.proxy.moveTo(restored);
      await sync.holds(restored, { key: '1' });
      await world.remove('Sync', 'rewound');
    } finally {
      endIdentity();
      east.proxy.moveTo(east);
    }
  });
});
