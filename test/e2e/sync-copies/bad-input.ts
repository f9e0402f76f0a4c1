import { describe, expect, test } from 'vitest';
import { SECRET } from '../../../shared/api/object.ts';
import { readyMessage } from '../../support/objects.ts';
import { secretSync } from '../../support/secret-sync.ts';
import { world } from './setup.ts';

describe('bad input', () => {
  const sources = [{ ...SECRET, namespace: 'x', name: 's' }];
  const targets = { all: true };

  test.each([
    [
      { sources: [{ ...SECRET, namespace: 'x', nmae: 's' }], targets },
      /a source needs name, selector, annotations or all/,
    ],
    [{ sources: [{ ...SECRET, selector: {} }], targets }, /a selector cannot be empty/],
    [{ sources: [{ ...SECRET, namespace: 'kubeferry-system', all: true }], targets }, /must be given by name/],
    [{ sources, targets: {} }, /give exactly one of selector, names, all/],
    [{ sources, targets: { all: false } }, /spec.targets.all/],
    [{ sources, targets, existing: 'Force' }, /spec.existing.*Refuse/],
    [{ sources: [], targets }, /spec.sources/],
  ])('is refused by kubectl apply, even without strict validation: %#', async (spec, message) => {
    const sync = JSON.stringify({
      apiVersion: 'kubeferry.dev/v1alpha1',
      kind: 'Sync',
      metadata: { name: 'wrong' },
      spec,
    });
    await expect(world.hub.kubectl(['apply', '--validate=false', '-f', '-'], sync)).rejects.toThrow(message);
  });

  test.each([
    [
      'name',
      { ...SECRET, namespace: 'bad-name', name: 'tsl' },
      'SourceNotFound',
      /sources\[0\] selects nothing: Secret bad-name\/tsl does not exist/,
    ],
    [
      'label',
      { ...SECRET, selector: { matchLabels: { shrae: 'true' } } },
      'SourceNotFound',
      /sources\[0\] selects nothing/,
    ],
    ['kind', { apiVersion: 'v1', kind: 'Secrt', all: true }, 'KindNotServed', /sources\[0\].*Secrt/],
    ['scope', { ...SECRET, name: 's' }, 'InvalidSpec', /sources\[0\]: Secret is namespaced; add namespace/],
    [
      'key',
      { ...SECRET, selector: { matchLabels: { 'a,b': 'c' } } },
      'InvalidSpec',
      /spec.sources\[0\].selector.matchLabels/,
    ],
  ])('with a wrong %s copies nothing, and status names the field', async (what, source, reason, message) => {
    const { a } = world.targets;
    const s = await secretSync(world, `bad-${what}`, { on: [a] });
    await s.putSecret({ k: 'v' });
    await s.apply({ sources: [source] });
    expect(readyMessage(await s.ready(reason))).toMatch(message);
    expect(await s.secretsOn(a)).toEqual([]);
  });
});
