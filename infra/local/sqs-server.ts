import { randomInt } from 'node:crypto';
import type { ReceiveMessageResult } from '@aws-sdk/client-sqs';
import { buildApp } from 'fauxqs';

export interface SqsServer extends AsyncDisposable {
  readonly endpoint: string;
  /** Ends open long polls and drops every message. */
  stop(): Promise<void>;
}

type App = ReturnType<typeof buildApp>;

/** How fauxqs spells a queue's URL. It finds a queue by the last segment alone, so the rest is ours to choose. */
const FAUXQS_URL_PREFIX = /http:\/\/sqs\.[^/"]+\/\d{12}\//g;
const RETURNS_URLS = /\.(CreateQueue|GetQueueUrl|ListQueues|ListDeadLetterSourceQueues)$/;

/**
 * An in-memory SQS on loopback. Its queue URLs are `ENDPOINT/ACCOUNT/NAME` with a new account at each start, so that a
 * checkpoint can tell that the queue it names has been lost.
 */
export async function startSqsServer({ port = 0 } = {}): Promise<SqsServer> {
  const app = buildApp({ logger: false });
  const account = String(randomInt(1e11, 1e12));

  // fauxqs allows every origin, which would open the queues to any page in the user's browser.
  app.addHook('onRequest', async (request, reply) => {
    if (request.headers.origin) await reply.code(403).send();
  });
  app.addHook('onSend', async (request, _reply, payload) => {
    if (typeof payload !== 'string') return payload;
    const action = String(request.headers['x-amz-target']);
    if (action.endsWith('.ReceiveMessage') && request.socket.destroyed) {
      await release(app, (request.body as { QueueUrl: string }).QueueUrl, JSON.parse(payload));
    }
    return RETURNS_URLS.test(action)
      ? payload.replace(FAUXQS_URL_PREFIX, `${app.listeningOrigin}/${account}/`)
      : payload;
  });

  const endpoint = await app.listen({ host: '127.0.0.1', port });
  const stop = () => app.close();
  return { endpoint, stop, [Symbol.asyncDispose]: stop };
}

/** fauxqs continues a long poll after its client has left, which would hide the messages for a visibility time-out. */
async function release(app: App, QueueUrl: string, { Messages = [] }: ReceiveMessageResult): Promise<void> {
  for (const { ReceiptHandle } of Messages) {
    await app.inject({
      method: 'POST',
      url: '/',
      headers: { 'content-type': 'application/x-amz-json-1.0', 'x-amz-target': 'AmazonSQS.ChangeMessageVisibility' },
      payload: JSON.stringify({ QueueUrl, ReceiptHandle, VisibilityTimeout: 0 }),
    });
  }
}
