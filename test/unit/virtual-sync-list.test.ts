import { describe, expect, test } from 'vitest';
import { resolveSyncers } from '../../shared/controllers/virtual/sync-list.ts';

describe('the sync list', () => {
  const resolved = (sync, settings) => resolveSyncers({ sync, multiNamespace: false, ...settings });
  const DEFAULTS = [
    'services',
    'configmaps',
    'secrets',
    'endpoints',
    'endpointslices',
    'pods',
    'events',
    'persistentvolumeclaims',
    'fake-nodes',
    'fake-persistentvolumes',
  ];
  const CSI = ['csinodes', 'csidrivers', 'csistoragecapacities'];

  test.each([
    [[], {}, [], []],
    [[' ingresses , -events'], {}, ['ingresses', 'ingressclasses'], ['events']],
    [['-ingressclasses', 'ingresses', '-pods', 'pods'], {}, ['ingresses'], ['pods']],
    [['nodes', 'persistentvolumes'], {}, ['nodes', 'persistentvolumes'], ['fake-nodes', 'fake-persistentvolumes']],
    [[], { multiNamespace: true }, ['namespaces'], []],
    [['nodes'], { scheduler: true }, ['nodes', ...CSI, 'hoststorageclasses'], ['fake-nodes']],
    [['nodes', 'storageclasses'], { scheduler: true }, ['nodes', ...CSI, 'storageclasses'], ['fake-nodes']],
  ])('%j with %j', (sync, settings, added, removed) => {
    expect(resolved(sync, settings).syncers).toEqual(new Set([...DEFAULTS, ...added]).difference(new Set(removed)));
  });

  test.each([
    [['pods,'], {}, '"" is not a syncer'],
    [['--pods'], {}, '"--pods" is not a syncer'],
    [['storageclasses', 'hoststorageclasses'], {}, 'exclude each other'],
    [[], { scheduler: true }, 'needs real nodes'],
    [[], { nodes: { all: true } }, 'needs real nodes'],
    [['nodes', '-hoststorageclasses', '-storageclasses'], { scheduler: true }, 'to place claims'],
    [['namespaces'], {}, 'spec.multiNamespace'],
  ])('%j with %j is refused', (sync, settings, words) => expect(() => resolved(sync, settings)).toThrow(words));

  test('turning off a CSI syncer that the scheduler implies only warns', () => {
    expect(resolved(['nodes', '-csinodes'], { scheduler: true }).warnings).toEqual([
      expect.stringContaining('csinodes is off'),
    ]);
  });
});
