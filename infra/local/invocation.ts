import type { Message } from '@aws-sdk/client-sqs';
import type { Context, SQSBatchResponse, SQSEvent, SQSRecord } from 'aws-lambda';
import { within } from '../../shared/support/async.ts';

type InvocationContext = Pick<Context, 'getRemainingTimeInMillis'>;

// biome-ignore lint/suspicious/noConfusingVoidType: a handler that returns nothing acknowledges the whole batch.
export type SqsHandler = (event: SQSEvent, context: InvocationContext) => Promise<SQSBatchResponse | void>;

export type Invocation = Readonly<{ handler: SqsHandler; timeoutSeconds: number; queueArn: string }>;

/**
 * Calls a handler as Lambda does with `ReportBatchItemFailures`.
 *
 * @returns The messages to delete.
 * @throws When the whole batch has failed. Unlike Lambda, this cannot kill a handler that has timed out.
 */
export async function invoke(messages: readonly Message[], invocation: Invocation): Promise<Message[]> {
  const { handler, timeoutSeconds, queueArn } = invocation;
  const event = { Records: messages.map((message) => recordOf(message, queueArn)) };
  const deadline = Date.now() + timeoutSeconds * 1000;
  const context = { getRemainingTimeInMillis: () => Math.max(0, deadline - Date.now()) };
  const response = await within(timeoutSeconds * 1000, handler(event, context), () => {
    throw new Error(`the handler timed out after ${timeoutSeconds} s`);
  });
  const failed = new Set(response?.batchItemFailures?.map((failure) => failure.itemIdentifier));
  for (const id of failed) {
    if (!messages.some((message) => message.MessageId === id)) {
      throw new Error(`the handler reported a failure of "${id}", which is not in its batch`);
    }
  }
  return messages.filter((message) => !failed.has(message.MessageId ?? ''));
}

function recordOf(message: Message, queueArn: string): SQSRecord {
  return {
    messageId: message.MessageId ?? '',
    receiptHandle: message.ReceiptHandle ?? '',
    body: message.Body ?? '',
    md5OfBody: message.MD5OfBody ?? '',
    attributes: message.Attributes as SQSRecord['attributes'],
    // kubeferry sends no message attributes.
    messageAttributes: {},
    eventSource: 'aws:sqs',
    eventSourceARN: queueArn,
    awsRegion: queueArn.split(':')[3] ?? '',
  };
}
