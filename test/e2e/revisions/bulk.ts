import pLimit from 'p-limit';
import { expect, test } from 'vitest';
import { DEFAULT_CONCURRENCY } from '../../../infra/local/pipeline.ts';
import { decodeMessage } from '../../../shared/api/message.ts';
import { hub, prod, secretsSync, world } from './setup.ts';

test('a large fill is queued a page at a time, and all of it arrives', async () => {
  const sync = await secretsSync('bulk', { targets: { names: ['prod'] }, deletion: 'Keep' });
  await pLimit(8).map(Array(130).keys(), (index) => sync.put('value', `secret-${index}`));
  const sent = [];
  const record = (next) => (args) => {
    sent.push(
      ...(args.input.Entries ?? []).flatMap(({ MessageBody }) => (MessageBody ? decodeMessage(MessageBody) : [])),
    );
    return next(args);
  };
  world.pipeline.services.queue.client.middlewareStack.add(record, { step: 'initialize' });
  await sync.apply();
  await hub.has('Sync/bulk', { status: { synced: 130 } });
  expect(sent.find(({ controller }) => controller === 'fan-out').rest.keys).toHaveLength(
    130 - DEFAULT_CONCURRENCY * 10,
  );
  expect(await prod.list('Secret', 'bulk')).toHaveLength(130);
});
