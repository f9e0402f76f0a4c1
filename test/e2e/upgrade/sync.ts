import { expect, test } from 'vitest';
import { SECRET } from '../../../shared/api/object.ts';
import { eventually } from '../../support/eventually.ts';
import { encoded } from '../../support/objects.ts';
import { describeUpgrade, east, hub, west, world } from './setup.ts';

const TOKEN = 'Secret/sync/token';
const dataOn = (member, values) =>
  eventually(async () => expect((await member.get(TOKEN)).data).toEqual(encoded(values)));

async function before() {
  for (const member of [hub, east, west]) await member.create('Namespace/sync');
  await hub.put(TOKEN, { metadata: { labels: { app: 'web' } }, data: encoded({ user: 'app', password: 'one' }) });
  await world.apply('Sync', 'tokens', {
    sources: [{ ...SECRET, namespace: 'sync', all: true }],
    targets: { selector: { matchLabels: { env: 'prod' } } },
  });
  for (const member of [east, west]) await member.has(TOKEN);
  await world.ready('Sync', 'tokens');
}

describeUpgrade('a Sync', { before }, () => {
  test('still owns its copies: it repairs them, drops a field that it had set, and removes them', async () => {
    await world.ready('Sync', 'tokens');
    await west.patch(TOKEN, { data: encoded({ password: 'drifted' }) });
    await dataOn(west, { user: 'app', password: 'one' });

    await hub.put(TOKEN, { data: encoded({ password: 'two' }) });
    for (const member of [east, west]) await dataOn(member, { password: 'two' });

    await world.remove('Sync', 'tokens');
    for (const member of [east, west]) expect(await member.get(TOKEN)).toBeUndefined();
  });
});
