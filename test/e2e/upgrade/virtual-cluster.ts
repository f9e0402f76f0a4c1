import { test } from 'vitest';
import { describeUpgrade, east, team, world } from './setup.ts';

const onHost = (kind, name) => `${kind}/team/${name}-x-shop-x-vc`;

async function before() {
  await east.namespaceForPods('team');
  await team.namespaceForPods('shop');
  const spec = { virtual: 'team-api', host: 'east', namespace: 'team', sync: ['networkpolicies'] };
  await world.apply('VirtualCluster', 'vc', spec);
  await world.ready('VirtualCluster', 'vc');
  await team.create('Service/shop/web', { spec: { selector: { app: 'web' }, ports: [{ port: 80 }] } });
  await team.create('NetworkPolicy/shop/closed', { spec: { podSelector: {}, policyTypes: ['Ingress'] } });
  await east.has(onHost('NetworkPolicy', 'closed'));
  const { clusterIP } = (await east.has(onHost('Service', 'web'))).spec;
  await team.has('Service/shop/web', { spec: { clusterIP } });
}

describeUpgrade('a VirtualCluster', { before }, () => {
  test('recognises its host objects, and updates and deletes them', async () => {
    await world.ready('VirtualCluster', 'vc');
    const { uid } = (await east.get(onHost('Service', 'web'))).metadata;
    await team.patch('Service/shop/web', { spec: { ports: [{ port: 8080 }] } });
    await east.has(onHost('Service', 'web'), { metadata: { uid }, spec: { ports: [{ port: 8080 }] } });
    await team.remove('NetworkPolicy/shop/closed');
    await east.lacks(onHost('NetworkPolicy', 'closed'));
  });
});
