import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { labelKey, matchesSelector } from '../../shared/api/selector.ts';
import { checkSettings } from '../../shared/controllers/virtual/checks.ts';
import { Names } from '../../shared/controllers/virtual/names.ts';
import { planOf } from '../../shared/controllers/virtual/plan.ts';
import { aPlan, aPolicy, multi, single } from '../support/virtual-plans.ts';

const a = (count) => 'a'.repeat(count);

test.each([
  [single.name('nginx', 'default'), 'nginx-x-default-x-vc'],
  [single.name('kube-dns', 'kube-system'), 'kube-dns-x-kube-system-x-vc'],
  [single.name('kube-root-ca.crt', 'default', { kind: 'ConfigMap' }), 'kube-root-ca.crt-x-default-x-vc'],
  [single.name('', 'default'), ''],
  [single.name(a(48), 'default'), `${a(48)}-x-default-x-vc`],
  [single.name(a(49), 'default'), `${a(49)}-x--986990a879`],
  [single.name(a(253), 'default'), `${a(52)}-e1cfb0d9ba`],
  [single.name(a(253), 'prod'), `${a(52)}-7f3b34a4de`],
  [single.name(`${a(51)}.example`, 'default'), `${a(51)}-e930f64a17`],
  [
    single.name('prometheus-kube-prometheus-stack-prometheus-0', 'monitoring-prod'),
    'prometheus-kube-prometheus-stack-prometheus-0-x-moni-de6b1dd6b3',
  ],
  [single.name('a-x-b', 'c'), 'a-x-b-x-c-x-vc'],
  [single.name('a', 'b-x-c'), 'a-x-b-x-c-x-vc'],
  [single.name('web-sa-token', 'default'), 'web-sa-token-x-default-x-vc'],
  [single.clusterScoped('fast'), 'vcluster-fast-x-team-x-vc'],
  [multi.clusterScoped('fast'), 'vcluster-fast-x-team-x-vc'],
  [
    single.clusterScoped('pvc-0b1c2d3e-4f50-6172-8394-a5b6c7d8e9f0.backup'),
    'vcluster-pvc-0b1c2d3e-4f50-6172-8394-a5b6c7d8e9f0.ba-090255b470',
  ],
  [single.clusterMarker, 'team-x-vc'],
  [single.labelKey('app'), 'vcluster.loft.sh/label-vc-x-a172cedcae'],
  [single.labelKey('app.kubernetes.io/name'), 'vcluster.loft.sh/label-vc-x-71dafa318e'],
  [
    new Names('a-rather-long-virtual-cluster-name', 'team', false).labelKey('app'),
    'vcluster.loft.sh/label-a-rather-long-virtual-cluster-a6779d84b7',
  ],
  [single.clusterLabelKey('app'), 'vcluster.loft.sh/label-team-x-vc-x-a172cedcae'],
  [single.namespaceLabelKey('kubernetes.io/metadata.name'), 'vcluster.loft.sh/ns-label-vc-x-cf1227b7b2'],
  [multi.namespace('default'), 'vcluster-37a8eec1-7c6afc3a'],
  [multi.namespace('kube-system'), 'vcluster-88007f70-7c6afc3a'],
  [multi.namespace('ns-10430'), 'vcluster-b09a3a98-7c6afc3a'],
  [multi.namespace('ns-87247'), 'vcluster-b09a3a98-7c6afc3a'],
  [multi.name('kube-root-ca.crt', 'default', { kind: 'ConfigMap' }), 'vcluster-kube-root-ca.crt-x-vc'],
  [single.nodeService('ip-10-0-1-5.ec2.internal'), 'vc-node-ip-10-0-1-5-ec2-internal'],
])("vcluster's name %#: %s", (actual, expected) => expect(actual).toBe(expected));

describe('for any names', () => {
  const check = (...parts) => fc.assert(fc.property(...parts), { seed: 20_231_003, numRuns: 500 });
  const LABEL = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/;
  // Few words, so that ambiguous names come up often.
  const words = (most) =>
    fc
      .array(fc.constantFrom('a', 'b', 'x', 'vc', 'a-long-word'), { minLength: 1, maxLength: most })
      .map((parts) => parts.join('-'));
  const label = words(5);
  const name = fc.array(label, { minLength: 1, maxLength: 4 }).map((parts) => parts.join('.'));
  const isAccepted = (cluster) => {
    try {
      checkSettings(aPolicy({}, cluster));
      return true;
    } catch {
      return false;
    }
  };
  const cluster = words(3).filter(isAccepted);
  const key = fc.constantFrom(
    'app',
    'tier',
    'example.com/app',
    'vcluster.loft.sh/managed-by',
    'vcluster.loft.sh/namespace',
  );
  const labels = fc.dictionary(key, fc.constantFrom('a', 'b', 'vc'));
  const requirement = fc.record({
    key,
    operator: fc.constantFrom('In', 'NotIn', 'Exists', 'DoesNotExist'),
    values: fc.constant(['a']),
  });
  const selector = fc.record(
    { matchLabels: labels, matchExpressions: fc.array(requirement, { maxLength: 2 }) },
    { requiredKeys: [] },
  );

  test('host names are valid, and within 63 bytes', () =>
    check(cluster, label, name, (own, namespace, object) => {
      const names = new Names(own, namespace, false);
      for (const result of [
        names.name(object, namespace),
        names.clusterScoped(object),
        names.nodeService(object),
        new Names(own, namespace, true).namespace(namespace),
      ]) {
        expect(result.length).toBeLessThanOrEqual(63);
        for (const part of result.split('.')) expect(part).toMatch(LABEL);
      }
      expect(names.coversName(names.name(object, namespace))).toBe(true);
    }));

  test('label keys are valid, and differ when their sources do', () =>
    check(cluster, label, name, name, (own, namespace, one, two) => {
      const names = new Names(own, namespace, false);
      const keys = [...new Set([one, two])].flatMap((source) => [
        names.labelKey(source),
        names.clusterLabelKey(source),
        names.namespaceLabelKey(source),
      ]);
      for (const result of keys) labelKey.parse(result);
      expect(new Set(keys).size).toBe(keys.length);
    }));

  test("no way of splitting one virtual cluster's host name gives an object of another", () =>
    check(cluster, words(3), words(3), (own, namespace, object) => {
      const hostName = new Names(own, 'team', false).name(object, namespace);
      const tails = [...hostName.matchAll(/(?=-x-(.+)$)/g)].map(([, tail]) => tail);
      expect(tails.filter((tail) => tail !== own && isAccepted(tail))).toEqual([]);
    }));

  test('a host object maps back to its virtual one, and to no other cluster or hub', () =>
    check(fc.boolean(), label, name, labels, (multiNamespace, namespace, object, own) => {
      const { translate } = aPlan({ multiNamespace, syncLabels: ['vcluster.loft.sh/*'] });
      const virtual = {
        apiVersion: 'v1',
        kind: 'Secret',
        metadata: { namespace, name: object, labels: own, annotations: own },
      };
      const metadata = {
        ...translate.hostRef(virtual, virtual.metadata),
        labels: translate.labels(virtual),
        annotations: translate.annotations(virtual),
      };
      const host = { ...virtual, metadata };
      expect(translate.virtualKey(host)).toEqual({ namespace, name: object });
      expect(metadata.labels['vcluster.loft.sh/managed-by']).toBe(multiNamespace ? undefined : 'vc');
      expect(aPlan({ multiNamespace }, 'b').translate.isMarked(host)).toBe(false);
      expect(planOf(aPolicy({ multiNamespace }), 'another-hub').translate.isMarked(host)).toBe(false);
      expect(translate.isMarked({ ...host, kind: 'ConfigMap' })).toBe(false);
    }));

  test('a selector matches the same pods, in its own namespace and cluster alone', () =>
    check(selector, labels, fc.constantFrom('a', 'b'), fc.constantFrom('vc', 'b'), (chosen, own, namespace, owner) => {
      const hostLabels = aPlan({}, owner).translate.labels({ metadata: { namespace, labels: own } });
      const expected = matchesSelector(chosen, own) && namespace === 'a' && owner === 'vc';
      expect(matchesSelector(aPlan().translate.podSelector(chosen, 'a'), hostLabels)).toBe(expected);
    }));
});
