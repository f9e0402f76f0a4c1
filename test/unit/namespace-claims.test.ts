import { expect, test } from 'vitest';
import { labelKey } from '../../shared/api/selector.ts';
import { claimKey } from '../../shared/controllers/namespace/claim.ts';
import { claimed, concerns, released, selects } from '../../shared/controllers/namespace/desired.ts';
import { portable } from '../../shared/manifests/content.ts';

const spec = { all: true, includeSystem: false, finalizer: 'example.com/hold' };
const ours = { policy: 'tenants', installation: 'ours' };
const held = claimed({ name: 'shop', annotations: { team: 'a' } }, spec, ours, { references: [] });

test.each([
  ['kube-public', false, false],
  ['kube-public', true, true],
  ['openshift-config', false, false],
  ['kubeferry-system', true, false],
  ['kubernetes-dashboard', false, true],
  ['default-apps', false, true],
])('%s with includeSystem %s is selected: %s', (name, includeSystem, expected) => {
  expect(selects({ ...spec, includeSystem }, { name })).toBe(expected);
});

test('the longest policy names give valid and distinct keys', () => {
  const keys = ['a', 'b'].map((last) => labelKey.parse(claimKey(`${'long.'.repeat(50)}${last}`)));
  expect(keys[0]).not.toBe(keys[1]);
});

test("another installation's claim is never released", () => {
  expect(released(held, { ...ours, installation: 'theirs' })).toEqual(held);
  expect(released(held, ours)).toMatchObject({ finalizers: [], annotations: { team: 'a' } });
});

test.each(['{', 'null', '{"installation": 1}'])('a claim that was edited to %s is written anew', (text) => {
  const damaged = { ...held, annotations: { ...held.annotations, [claimKey('tenants')]: text } };
  expect(concerns(spec, damaged, ours)).toBe(true);
  expect(claimed(damaged, spec, ours, { references: [] })).toEqual(held);
});

test("a Sync's copy of a namespace does not carry the hub's claims", () => {
  expect(portable(held.annotations)).toEqual({ team: 'a' });
});
