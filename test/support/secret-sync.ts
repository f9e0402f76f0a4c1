import { expect, onTestFinished } from 'vitest';
import { SECRET } from '../../shared/api/object.ts';
import { eventually } from './eventually.ts';
import type { Member } from './member.ts';
import { encoded, objectRef } from './objects.ts';
import type { World } from './world.ts';

/**
 * The commonest fixture: a namespace called `name` on each cluster, and a Sync of that name for its Secrets. The
 * methods are the world's and the members' own, with the name filled in. The Sync goes when the test ends.
 */
export async function secretSync(world: World, name: string, { on = Object.values(world.targets) } = {}) {
  for (const member of [world.hub, ...on]) await member.create(`Namespace/${name}`);
  onTestFinished(() => world.remove('Sync', name));
  const secretRef = (secret = 's') => objectRef(`Secret/${name}/${secret}`);
  const put = (object, member: Member = world.hub) =>
    member.put({ ...object, metadata: { namespace: name, ...object.metadata } }, {}, 'person');
  return {
    name,
    secretRef,
    put,
    putSecret: (data, { name: secret = 's', metadata = {}, on = world.hub, ...fields } = {}) =>
      put({ ...SECRET, metadata: { name: secret, ...metadata }, data: encoded(data), ...fields }, on),
    apply: (spec = {}) =>
      world.apply('Sync', name, {
        sources: [{ ...SECRET, namespace: name, all: true }],
        targets: { names: on.map((member) => member.name) },
        ...spec,
      }),
    ready: (reason?: string) => world.ready('Sync', name, reason),
    /** Waits until the Secret there holds exactly this and no more, or is absent. Returns it. */
    holds: (member: Member, data, secret = 's') =>
      eventually(async () => {
        const live = await member.get(secretRef(secret));
        expect(live && (live.data ?? {})).toEqual(data && encoded(data));
        return live;
      }),
    secretsOn: (member: Member) => member.list('Secret', name),
    /** The pipeline's writes to this namespace of a target. */
    writesTo: (member: Member) => member.writes().filter(({ path }) => path.includes(`/namespaces/${name}/`)),
  };
}
