import { expect, test } from 'vitest';
import { reportPods } from '../../support/kubelet.ts';
import { deployment, inline } from '../../support/manifests.ts';
import { objectRef } from '../../support/objects.ts';
import { copies, describeUpgrade, east, west, world } from './setup.ts';

const APP = objectRef('Deployment/staged/app');
const withImage = (image) => ({ spec: { template: { spec: { containers: [{ image }] } } } });
const release = (image) =>
  world.apply('Addon', 'staged', {
    targets: { names: ['east', 'west'] },
    namespace: { name: 'staged', create: true },
    resources: [inline(deployment('app', { image }))],
    rollout: { stages: [{ name: 'canary', targets: { names: ['east'] } }] },
  });

async function before() {
  await release('app:1');
  for (const member of [east, west]) await reportPods(member, APP);
  await world.ready('Addon', 'staged');
  await release('app:2');
  await east.has(APP, withImage('app:2'));
  await world.ready('Addon', 'staged', 'Held');
}

describeUpgrade('a rollout that was left halfway', { before }, () => {
  test('changes no held target, and goes on', async () => {
    await world.ready('Addon', 'staged', 'Held');
    const { uid, resourceVersion } = (await west.has(APP, withImage('app:1'))).metadata;
    expect(`${uid}@${resourceVersion}`).toBe(copies.before['west/Deployment/staged/app']);
    await reportPods(east, APP);
    await west.has(APP, withImage('app:2'));
    await world.ready('Addon', 'staged');
  });
});
