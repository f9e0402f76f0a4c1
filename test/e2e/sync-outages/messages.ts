import { SendMessageCommand } from '@aws-sdk/client-sqs';
import { expect, test } from 'vitest';
import { eventually } from '../../support/eventually.ts';
import { secretSync } from '../../support/secret-sync.ts';
import { world } from './setup.ts';

test('an unreadable message goes to the dead-letter queue, and stops no other', async () => {
  const { a } = world.targets;
  const s = await secretSync(world, 'garbage', { on: [a] });
  const { client, urls } = world.pipeline.services.queue;
  await world.settle();
  const dead = await world.queueDepth('dead');
  for (const [index, MessageBody] of ['{', '{"v":99}', '{"v":1,"controller":"later","key":"x"}'].entries()) {
    await client.send(
      new SendMessageCommand({
        QueueUrl: urls.work,
        MessageBody,
        MessageGroupId: 'g',
        MessageDeduplicationId: `${index}`,
      }),
    );
  }
  await s.putSecret({ k: 'v' });
  await s.apply();
  await s.ready();
  await eventually(async () => expect(await world.queueDepth('dead')).toBe(dead + 3));
});
