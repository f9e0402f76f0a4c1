import * as fc from 'fast-check';
import { beforeAll, describe, expect, test } from 'vitest';
import { violationsOf } from '../../../shared/controllers/virtual/extras/pod-security.ts';
import { aPod } from '../../support/objects.ts';
import { podsForAdmission } from '../../support/pod-arbitraries.ts';
import { configure, expectQuiet, host, virtual, world } from './setup.ts';

describe('the control plane', () => {
  beforeAll(async () => {
    await host.create('Service/team/vc', { spec: { ports: [{ name: 'https', port: 443 }] } });
    await configure({ controlService: 'vc', sync: ['-fake-nodes'], podSecurityStandard: 'baseline' });
  });

  test('default/kubernetes follows the control Service, and comes back when it is deleted', async () => {
    const https = { name: 'https', port: 8443, protocol: 'TCP' };
    const addresses = [{ ip: '192.0.2.1', nodeName: 'n1', hostname: 'a', targetRef: { kind: 'Pod', name: 'vc-0' } }];
    const notReadyAddresses = [{ ip: '192.0.2.2' }, { ip: '2001:db8::2' }];
    const ports = [https, { name: 'kubelet', port: 10250 }];
    await host.create('Endpoints/team/vc', { subsets: [{ addresses, notReadyAddresses, ports }] });
    const labels = { 'endpointslice.kubernetes.io/skip-mirror': 'true' };
    const { subsets } = await virtual.has('Endpoints/default/kubernetes', { metadata: { labels } });
    expect(subsets).toEqual([{ addresses: [{ ip: '192.0.2.1' }], notReadyAddresses, ports: [https] }]);
    const slice = {
      metadata: { labels: { 'kubernetes.io/service-name': 'kubernetes' } },
      addressType: 'IPv4',
      ports: [https],
      endpoints: [
        { addresses: ['192.0.2.1'], conditions: { ready: true } },
        { addresses: ['192.0.2.2'], conditions: { ready: false } },
      ],
    };
    await virtual.has('EndpointSlice/default/kubernetes', slice);
    await virtual.remove('EndpointSlice/default/kubernetes');
    await virtual.has('EndpointSlice/default/kubernetes', slice);

    await host.patch('Endpoints/team/vc', { subsets: [{ addresses: [{ ip: '2001:db8::1' }], ports }] });
    const ipv6 = { addressType: 'IPv6', endpoints: [{ addresses: ['2001:db8::1'] }] };
    await virtual.has('EndpointSlice/default/kubernetes', ipv6);
    await host.remove('Endpoints/team/vc');
    await world.settle();
    expect(await virtual.get('EndpointSlice/default/kubernetes')).toMatchObject(ipv6);
  });

  test('NodeHosts lists the nodes that have an address, in a ConfigMap that is never created', async () => {
    const node = (name: string, ...pairs: string[][]) =>
      virtual.create(`Node/${name}`, { status: { addresses: pairs.map(([type, address]) => ({ type, address })) } });
    await node('b', ['InternalIP', '192.0.2.9'], ['InternalIP', '192.0.2.20']);
    await node('a', ['InternalIP', '192.0.2.30'], ['Hostname', 'a.example']);
    await node('bare');
    await world.settle();
    const path = 'ConfigMap/kube-system/coredns';
    expect(await virtual.get(path)).toBeUndefined();
    await virtual.create(path, { data: { Corefile: '.:53 {}' } });
    await virtual.has(path, { data: { Corefile: '.:53 {}', NodeHosts: '192.0.2.20 b\n192.0.2.30 a.example' } });
    await virtual.remove('Node/b');
    await virtual.has(path, { data: { NodeHosts: '192.0.2.30 a.example' } });
    await virtual.patch(path, { data: { NodeHosts: 'edited' } });
    await virtual.has(path, { data: { NodeHosts: '192.0.2.30 a.example' } });
  });

  test('pod security labels every namespace, and repairs each of the four labels', async () => {
    const labels = { 'pod-security.kubernetes.io/enforce': 'baseline', 'pod-security.kubernetes.io/warn': 'baseline' };
    const version = 'pod-security.kubernetes.io/enforce-version';
    await virtual.create('Namespace/apps', { metadata: { labels: { team: 'a' } } });
    await virtual.has('Namespace/kube-system', { metadata: { labels } });
    await virtual.has('Namespace/apps', { metadata: { labels: { ...labels, team: 'a' } } });
    await virtual.patch('Namespace/apps', { metadata: { labels: { [version]: 'v1.0' } } });
    await virtual.has('Namespace/apps', { metadata: { labels: { [version]: 'latest' } } });
    await expectQuiet();
  });

  test('a pod that was made while the label was off stays off the host', async () => {
    await world.stop();
    await virtual.patch('Namespace/default', { metadata: { labels: { 'pod-security.kubernetes.io/enforce': null } } });
    await virtual.create('Pod/default/raw', aPod({}, {}, { securityContext: { capabilities: { add: ['NET_RAW'] } } }));
    await virtual.create('Pod/default/plain', aPod());
    await world.start();
    await virtual.event('Pod/default/raw', 'SyncError', /level baseline: add only default capabilities/);
    await host.has('Pod/team/plain-x-default-x-vc');
    expect(await host.get('Pod/team/raw-x-default-x-vc')).toBeUndefined();
    await virtual.remove('Pod/default/raw', 0);
    await virtual.remove('Pod/default/plain', 0);
    await host.lacks('Pod/team/plain-x-default-x-vc');
  });

  test.each(['baseline', 'restricted'])("the %s checks agree with the API server's own", async (level) => {
    await host.create(`Namespace/${level}`, { metadata: { labels: { 'pod-security.kubernetes.io/enforce': level } } });
    await host.create(`ServiceAccount/${level}/default`);
    const verdicts = { admitted: 0, refused: 0, invalid: 0 };
    for (const { annotations, spec } of await fc.sample(podsForAdmission, { seed: 6, numRuns: 300 })) {
      const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'p', namespace: level, annotations }, spec };
      const verdict = await world.targets.host.api.create(pod, { dryRun: true }).then(
        () => 'admitted',
        ({ failure }) => (failure === 'AdmissionDenied' ? 'refused' : 'invalid'),
      );
      verdicts[verdict]++;
      if (verdict === 'invalid') continue;
      expect(violationsOf(pod, level).length > 0 ? 'refused' : 'admitted', JSON.stringify(pod)).toBe(verdict);
    }
    expect(Math.min(verdicts.admitted, verdicts.refused), JSON.stringify(verdicts)).toBeGreaterThan(50);
  });
});
