import { SQSClient } from '@aws-sdk/client-sqs';
import { Queue } from '../../shared/queue/queue.ts';
import { awsClientSettings } from '../../shared/support/aws.ts';
import { maxConcurrency, queueUrls } from './settings.ts';

export function queueFromEnvironment(): Queue {
  // By default the host in a queue's URL would win over AWS_ENDPOINT_URL.
  return new Queue(
    new SQSClient({ ...awsClientSettings({}, 10_000, { keepAlive: true }), useQueueUrlAsEndpoint: false }),
    queueUrls(),
    maxConcurrency(),
  );
}
