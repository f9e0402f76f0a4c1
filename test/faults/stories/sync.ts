import { CONFIG_MAP, NAMESPACE, SECRET } from '../../../shared/api/object.ts';
import { notReady, READY, type Story } from '../support/story.ts';
import type { User } from '../support/user.ts';
import { configMap, secret, secretData, twoTargets } from './objects.ts';

const A = { ...SECRET, name: 'a' };
const holds = (version: string) => ({ data: secretData(version) });
const isCopy = (id: string): boolean => /^(east|west) (Secret|ConfigMap) (.*\/)?[ab]$/.test(id);

function share(user: User, spec: object) {
  const sources = [{ ...SECRET, namespace: user.id, selector: { matchLabels: { share: 'true' } } }];
  return user.policy('Sync', { sources, ...spec });
}

const onSide = (side: string) => ({ targets: { selector: { matchLabels: { side } } }, immutable: 'Recreate' });

export const sync: Story = {
  name: 'sync',
  kind: 'Sync',
  observed: [
    ['east', SECRET],
    ['west', SECRET],
  ],
  repairs: isCopy,
  async setUp(user) {
    await twoTargets(user);
    await user.apply('hub', secret('a', '1', { data: { ...secretData('1'), dropped: 'eA==' } }));
    await user.apply('east', secret('stranger', 'theirs'));
  },
  steps: [
    {
      name: 'create',
      act: (user) => share(user, onSide('east')),
      expect: { 'east Secret a': holds('1'), 'west Secret a': undefined, 'hub Sync RUN': READY },
    },
    {
      name: 'edit',
      act: (user) => user.apply('hub', secret('a', '2')),
      expect: { 'east Secret a': { data: { ...secretData('2'), dropped: undefined } }, 'hub Sync RUN': READY },
    },
    {
      name: 'delete a copy',
      waits: true,
      act: (user) => user.delete('east', A),
      expect: { 'east Secret a': holds('2'), 'hub Sync RUN': READY },
    },
    {
      name: 'retarget',
      act: (user) => share(user, onSide('west')),
      expect: { 'east Secret a': undefined, 'west Secret a': holds('2'), 'hub Sync RUN': READY },
    },
    {
      name: 'delete the source',
      act: (user) => user.delete('hub', A),
      expect: { 'west Secret a': undefined, 'hub Sync RUN': notReady('SourceNotFound') },
    },
    {
      name: 'recreate the source',
      act: (user) => user.apply('hub', secret('a', '3', { type: 'example.com/other' })),
      expect: { 'west Secret a': { ...holds('3'), type: 'example.com/other' }, 'hub Sync RUN': READY },
    },
    {
      name: 'delete',
      act: (user) => user.deletePolicy('Sync'),
      expect: { 'west Secret a': undefined, 'hub Sync RUN': undefined, 'hub Delivery RUN/Secret/RUN/a': undefined },
    },
    {
      name: 'recreate',
      waits: true,
      act: (user) => share(user, { targets: { all: true } }),
      expect: { 'east Secret a': holds('3'), 'west Secret a': holds('3'), 'hub Sync RUN': READY },
    },
  ],
};

const guard = (user: User, spec: object) =>
  share(user, { targets: { names: [user.target('east')] }, finalizer: 'example.com/copies', ...spec });

/** Adoption, a finalizer on the source, a stall with its dead letter, and a replacement. */
export const syncGuarded: Story = {
  name: 'sync-guarded',
  kind: 'Sync',
  observed: [
    ['hub', SECRET],
    ['east', SECRET],
  ],
  async setUp(user) {
    await Promise.all([user.register('east'), user.namespace('hub'), user.namespace('east')]);
    await user.apply('hub', secret('a', '1', { data: { ...secretData('1'), dropped: 'eA==' } }));
    await user.apply('east', secret('a', 'older', { data: { ...secretData('older'), dropped: 'eA==' } }));
  },
  steps: [
    {
      name: 'adopt',
      act: (user) => guard(user, { existing: 'Overwrite' }),
      expect: {
        'east Secret a': holds('1'),
        'hub Secret a': { metadata: { finalizers: ['example.com/copies'] } },
        'hub Sync RUN': READY,
      },
    },
    {
      name: 'drop an adopted key',
      waits: true,
      act: (user) => user.apply('hub', secret('a', '2')),
      expect: { 'east Secret a': { data: { ...secretData('2'), dropped: undefined } }, 'hub Sync RUN': READY },
    },
    {
      name: 'stall',
      waits: true,
      async act(user) {
        await user.patch('east', A, { immutable: true });
        await user.apply('hub', secret('a', '3'));
      },
      expect: { 'east Secret a': holds('2'), 'hub Sync RUN': notReady('Immutable') },
    },
    {
      name: 'replace',
      act: (user) => guard(user, { immutable: 'Recreate' }),
      expect: { 'east Secret a': { ...holds('3'), immutable: undefined }, 'hub Sync RUN': READY },
    },
    {
      name: 'delete the held source',
      act: (user) => user.delete('hub', A),
      expect: { 'east Secret a': undefined, 'hub Secret a': undefined, 'hub Sync RUN': notReady('SourceNotFound') },
    },
  ],
};

const tenant = (user: User, name: string, value: string) =>
  user.namespace('east', `${user.id}-${name}`, { tenant: value });

/** A copy in every labelled namespace, and a stranger that has the name in one of them. */
export const syncNamespaces: Story = {
  name: 'sync-namespaces',
  kind: 'Sync',
  observed: [
    ['east', NAMESPACE],
    ['east', { ...CONFIG_MAP, namespace: 'RUN-one' }],
    ['east', { ...CONFIG_MAP, namespace: 'RUN-stranger' }],
  ],
  repairs: (id) => id === 'east ConfigMap RUN-one/b',
  async setUp(user) {
    await Promise.all([user.register('east'), user.namespace('hub'), tenant(user, 'one', 'no')]);
    await tenant(user, 'stranger', 'yes');
    await user.apply('hub', configMap('b', { value: 'one' }));
    await user.apply(
      'east',
      configMap('b', { value: 'theirs' }, { metadata: { name: 'b', namespace: `${user.id}-stranger` } }),
    );
  },
  steps: [
    {
      name: 'meet a stranger',
      act: (user) =>
        user.policy('Sync', {
          sources: [{ ...CONFIG_MAP, namespace: user.id, name: 'b' }],
          targets: { all: true },
          namespace: { selector: { matchLabels: { tenant: 'yes' } } },
        }),
      expect: { 'hub Sync RUN': notReady('AlreadyExists') },
    },
    {
      name: 'label a namespace',
      act: (user) => tenant(user, 'one', 'yes'),
      expect: { 'east ConfigMap RUN-one/b': { data: { value: 'one' } }, 'hub Sync RUN': { status: { synced: 1 } } },
    },
    {
      name: 'delete',
      act: (user) => user.deletePolicy('Sync'),
      expect: { 'east ConfigMap RUN-one/b': undefined, 'hub Sync RUN': undefined },
    },
  ],
};

const FIRST = ['a', 'b', 'c', 'd'];
const LATER = ['e', 'f', 'g', 'h'];
const onBoth = (names: string[], wanted: object | undefined) =>
  Object.fromEntries(names.flatMap((name) => ['east', 'west'].map((side) => [`${side} Secret ${name}`, wanted])));
const addSources = (user: User, names: string[]) =>
  Promise.all(names.map((name) => user.apply('hub', secret(name, '1'))));

/** Sources that appear together, so that their keys record their first copies in a shared Delivery. */
export const syncBurst: Story = {
  name: 'sync-burst',
  kind: 'Sync',
  observed: sync.observed,
  repairs: isCopy,
  async setUp(user) {
    await twoTargets(user);
    await addSources(user, FIRST);
  },
  steps: [
    {
      name: 'create',
      act: (user) => share(user, { targets: { all: true } }),
      expect: { ...onBoth(FIRST, holds('1')), 'hub Sync RUN': READY },
    },
    {
      name: 'add sources',
      act: (user) => addSources(user, LATER),
      expect: { ...onBoth(LATER, holds('1')), 'hub Sync RUN': { status: { ...READY.status, synced: 16 } } },
    },
    {
      name: 'delete',
      act: (user) => user.deletePolicy('Sync'),
      expect: { ...onBoth([...FIRST, ...LATER], undefined), 'hub Sync RUN': undefined },
    },
  ],
};
