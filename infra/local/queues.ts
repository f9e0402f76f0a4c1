import { CreateQueueCommand, GetQueueAttributesCommand, type SQSClient } from '@aws-sdk/client-sqs';
import { MAX_RECEIVES } from '../../shared/queue/limits.ts';
import type { QueueUrls } from '../../shared/queue/queue.ts';

const VISIBILITY_SECONDS = 120;
const LONGEST_RETENTION_SECONDS = 14 * 24 * 60 * 60;

/** Creates the pipeline's three queues unless they exist. */
export async function ensureQueues(client: SQSClient, prefix: string): Promise<QueueUrls> {
  const dead = await ensureQueue(client, `${prefix}-dead.fifo`, {
    FifoQueue: 'true',
    MessageRetentionPeriod: String(LONGEST_RETENTION_SECONDS),
  });
  const { Attributes } = await client.send(
    new GetQueueAttributesCommand({ QueueUrl: dead, AttributeNames: ['QueueArn'] }),
  );
  const work = await ensureQueue(client, `${prefix}-work.fifo`, {
    FifoQueue: 'true',
    RedrivePolicy: JSON.stringify({ deadLetterTargetArn: Attributes?.QueueArn, maxReceiveCount: MAX_RECEIVES }),
  });
  const wait = await ensureQueue(client, `${prefix}-wait`, {});
  return { work, wait, dead };
}

/** CreateQueue returns the existing queue when the attributes agree. */
async function ensureQueue(client: SQSClient, name: string, attributes: Record<string, string>): Promise<string> {
  const Attributes = { VisibilityTimeout: String(VISIBILITY_SECONDS), ...attributes };
  const { QueueUrl } = await client.send(new CreateQueueCommand({ QueueName: name, Attributes }));
  if (!QueueUrl) throw new Error(`SQS created queue ${name} but returned no URL for it`);
  return QueueUrl;
}
