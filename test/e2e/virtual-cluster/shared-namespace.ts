import { describe, expect, test } from 'vitest';
import { matchesSelector } from '../../../shared/api/selector.ts';
import { eventually } from '../../support/eventually.ts';
import { aPod, base64, RUNNING } from '../../support/objects.ts';
import { host, hostObjects, hub, onHost, other, SECRET_VALUE, team, world } from './setup.ts';

describe('two virtual clusters in one host namespace', () => {
  const pods = [
    ['front', 'web', { app: 'web' }],
    ['front', 'cron', { app: 'cron' }],
    ['back', 'web', { app: 'web' }],
    ['back', 'db', { app: 'db' }],
  ];

  test('keep objects of the same name apart', async () => {
    await world.apply('VirtualCluster', 'second', { virtual: 'other-api', host: 'east', namespace: 'team' });
    await world.ready('VirtualCluster', 'second', 'TargetNotExplicitOnly');
    await world.register('other-api', { explicitOnly: true });
    await world.ready('VirtualCluster', 'second');
    for (const [owner, cluster] of Object.entries({ vc: team, second: other })) {
      await Promise.all([cluster.namespaceForPods('front', { side: 'front' }), cluster.namespaceForPods('back')]);
      await cluster.create('ConfigMap/front/settings', { data: { owner } });
      for (const [namespace, name, labels] of pods) {
        await cluster.create(
          `Pod/${namespace}/${name}`,
          aPod({}, { labels }, { envFrom: [{ configMapRef: { name: 'settings' } }] }),
        );
      }
    }
    for (const [owner, cluster] of Object.entries({ vc: team, second: other })) {
      await host.has(onHost('ConfigMap/front/settings', owner), { data: { owner } });
      for (const [namespace, name] of pods) await cluster.has(`Pod/${namespace}/${name}`, RUNNING);
    }
  });

  test('a NetworkPolicy selects the same pods on the host as in its own cluster', async () => {
    const [web, front] = [{ matchLabels: { app: 'web' } }, { matchLabels: { side: 'front' } }];
    const notWeb = { matchExpressions: [{ key: 'app', operator: 'NotIn', values: ['web'] }] };
    const ipBlock = { cidr: '192.0.2.0/24' };
    const from = [
      { podSelector: web },
      { namespaceSelector: front },
      { namespaceSelector: front, podSelector: notWeb },
      { namespaceSelector: {}, podSelector: { matchLabels: { app: 'db' } } },
      { ipBlock },
    ];
    await team.create('NetworkPolicy/back/rules', {
      spec: { podSelector: {}, ingress: [{ from, ports: [{ port: 5432 }] }, {}] },
    });
    const { spec } = await host.has(onHost('NetworkPolicy/back/rules'));
    const hostPods = await host.list('Pod', 'team');
    const selected = ({ podSelector }) =>
      hostPods
        .filter(({ metadata }) => matchesSelector(podSelector, metadata.labels))
        .map(({ metadata }) => metadata.name);
    expect([spec, ...spec.ingress[0].from.slice(0, 4)].map(selected)).toEqual([
      ['db-x-back-x-vc', 'web-x-back-x-vc'],
      ['web-x-back-x-vc'],
      ['cron-x-front-x-vc', 'web-x-front-x-vc'],
      ['cron-x-front-x-vc'],
      ['db-x-back-x-vc'],
    ]);
    expect(spec.ingress[0].from.map(Object.keys)).toEqual([...Array(4).fill(['podSelector']), ['ipBlock']]);
    expect(spec.ingress).toMatchObject([{ ports: [{ port: 5432 }] }, {}]);
    await team.patch('NetworkPolicy/back/rules', { spec: { ingress: null } });
    await eventually(async () =>
      expect((await host.get(onHost('NetworkPolicy/back/rules'))).spec.ingress).toBeUndefined(),
    );
    await team.remove('NetworkPolicy/back/rules');
    await host.lacks(onHost('NetworkPolicy/back/rules'));
  });

  test('a virtual cluster that comes back as another cluster deletes nothing until that is accepted', async () => {
    const real = (await world.get('VirtualCluster', 'second')).status.virtualClusterId;
    const ref = { apiVersion: 'kubeferry.dev/v1alpha1', kind: 'VirtualCluster', name: 'second' };
    await world.hub.api.patch(ref, { status: { virtualClusterId: 'an-earlier-cluster' } }, { subresource: 'status' });
    await other.remove('ConfigMap/front/settings');
    await world.resync();
    await world.ready('VirtualCluster', 'second', 'VirtualClusterReplaced');
    expect(await host.get(onHost('ConfigMap/front/settings', 'second'))).toBeDefined();
    await world.hub.api.patch(ref, { spec: { acceptClusterId: real } });
    await host.lacks(onHost('ConfigMap/front/settings', 'second'));
  });

  test('deleting one removes what it made on the host, and nothing else', async () => {
    const others = await hostObjects('vcluster.loft.sh/managed-by!=vc');
    const lookalike = 'ConfigMap/team/lookalike';
    await host.create(lookalike, { metadata: { labels: { 'vcluster.loft.sh/managed-by': 'vc' } } });
    await hub.patch('VirtualCluster/vc', { spec: { deletion: null } });
    await world.remove('VirtualCluster', 'vc');
    await eventually(async () =>
      expect(await hostObjects('vcluster.loft.sh/managed-by=vc')).toEqual(['ConfigMap/lookalike']),
    );
    expect(await hostObjects('vcluster.loft.sh/managed-by!=vc')).toEqual(others);
  });

  test("no Secret's value was ever logged or put in an Event", async () => {
    const told = JSON.stringify([world.logs, await team.list('Event'), await hub.list('Event')]);
    expect(told).not.toMatch(new RegExp(`${SECRET_VALUE}|${base64(SECRET_VALUE).slice(0, 20)}`));
  });
});
