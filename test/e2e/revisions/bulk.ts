import pLimit from 'p-limit';
import { expect, test } from 'vitest';
import { SOURCE_CONTROLLER } from '../../../shared/controllers/sync/key.ts';
import { expectPaced } from '../../support/pacing.ts';
import { hub, prod, secretsSync, world } from './setup.ts';

test('a large fill is queued a page at a time, and all of it arrives', async () => {
  const sync = await secretsSync('bulk', { targets: { names: ['prod'] }, deletion: 'Keep' });
  await pLimit(8).map(Array(130).keys(), (index) => sync.put('value', `secret-${index}`));
  await expectPaced(world, { controller: SOURCE_CONTROLLER, count: 130 }, async () => {
    await sync.apply();
    await hub.has('Sync/bulk', { status: { synced: 130 } });
  });
  expect(await prod.list('Secret', 'bulk')).toHaveLength(130);
});
