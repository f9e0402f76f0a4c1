import { DeleteMessageCommand, GetQueueAttributesCommand, ReceiveMessageCommand } from '@aws-sdk/client-sqs';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { ensureQueues } from '../../infra/local/queues.ts';
import { sqsClient } from '../../infra/local/sqs-client.ts';
import { startSqsServer } from '../../infra/local/sqs-server.ts';
import { decodeMessage, encodeMessage, versionsDigest } from '../../shared/api/message.ts';
import { consumeBatch } from '../../shared/queue/consumer.ts';
import { Queue } from '../../shared/queue/queue.ts';
import { createTimer } from '../../shared/queue/timer.ts';
import { noMetrics } from '../../shared/support/telemetry.ts';
import { MAX_PENDING_KEYS, Outbox } from '../../shared/watch/outbox.ts';
import { eventually } from '../support/eventually.ts';
import { startGate } from '../support/tcp-gate.ts';

const log = { debug() {}, info() {}, warn() {}, error() {} };
let server;
let queue;
let count = 0;

beforeAll(async () => {
  server = await startSqsServer();
});
afterAll(() => server.stop());
beforeEach(async () => {
  const client = sqsClient(server);
  queue = new Queue(client, await ensureQueues(client, `test${count++}`));
});

const keyed = (key, more = {}) => ({ controller: 'test', key, ...more });
const record = (message, messageId) => ({
  messageId,
  receiptHandle: 'none',
  body: encodeMessage(message),
  attributes: { ApproximateReceiveCount: '1' },
});

function consume(messages, handle, deadline = Date.now() + 60_000) {
  const Records = messages.map((message, index) => (message.body ? message : record(message, String(index))));
  return consumeBatch({ Records }, { queue, log, metrics: noMetrics, firstWaitSeconds: 1, deadline, handle });
}

async function receive(name, WaitTimeSeconds = 0) {
  const command = new ReceiveMessageCommand({
    QueueUrl: queue.urls[name],
    MaxNumberOfMessages: 10,
    WaitTimeSeconds,
    MessageSystemAttributeNames: ['All'],
  });
  return (await queue.client.send(command)).Messages ?? [];
}

async function drain(name, WaitTimeSeconds = 0) {
  const messages = await receive(name, WaitTimeSeconds);
  for (const { ReceiptHandle } of messages)
    await queue.client.send(new DeleteMessageCommand({ QueueUrl: queue.urls[name], ReceiptHandle }));
  return messages.length > 0 ? [...messages.map(({ Body }) => decodeMessage(Body)), ...(await drain(name))] : [];
}

test('a batch is merged by key, and only the newest message of a failing key is reported', async () => {
  const handled = [];
  const response = await consume(
    [keyed('bad', { check: ['east'] }), keyed('good'), keyed('bad'), keyed('good')],
    async (message) => {
      handled.push([message.key, message.check]);
      if (message.key === 'bad') throw new Error('crash');
      return [];
    },
  );
  expect(handled).toEqual([
    ['bad', ['east']],
    ['good', undefined],
  ]);
  expect(response).toEqual({ batchItemFailures: [{ itemIdentifier: '2' }] });
  // What the acknowledged message asked for is not lost with it.
  expect(await drain('work')).toEqual([keyed('bad', { check: ['east'] })]);
});

test('a pass that overruns the deadline fails alone', async () => {
  const response = await consume(
    [keyed('slow'), keyed('quick')],
    ({ key }) => (key === 'slow' ? new Promise(() => {}) : Promise.resolve([])),
    Date.now() + 200,
  );
  expect(response).toEqual({ batchItemFailures: [{ itemIdentifier: '0' }] });
});

test('an error is delivered again long before the visibility time-out', async () => {
  await queue.send([keyed('flaky')]);
  const [{ MessageId: messageId, ReceiptHandle: receiptHandle, Body: body, Attributes: attributes }] =
    await receive('work');
  await consume([{ messageId, receiptHandle, body, attributes }], async () => [
    { kind: 'error', reason: 'ServerError', message: '500' },
  ]);
  expect((await receive('work', 20)).map(({ Attributes }) => Attributes.ApproximateReceiveCount)).toEqual(['2']);
});

test('the effects of waiting, parked and stalled targets add up, and the message is acknowledged', async () => {
  const outcome = [
    { kind: 'waiting', target: 'a', reason: 'NamespaceMissing', message: '' },
    { kind: 'parked', target: 'b', reason: 'Unreachable', message: '' },
    { kind: 'stalled', target: 'c', reason: 'Forbidden', message: '' },
  ];
  expect(await consume([keyed('k')], async () => outcome)).toEqual({ batchItemFailures: [] });
  const timers = [];
  await eventually(async () => expect(timers.push(...(await drain('wait', 1)))).toBe(2));
  expect(timers.map(({ controller, key }) => `${controller}:${key}`).sort()).toEqual(['target:b', 'test:k']);
  expect(await drain('dead')).toEqual([
    keyed('k', { replay: true, stalled: { reasons: ['Forbidden'], targets: ['c'] } }),
  ]);
});

test('a stall that is known sends no second dead letter, unless a replay stalls again', async () => {
  const known = async () => [{ kind: 'stalled', reason: 'Invalid', message: '', known: true }];
  await consume([keyed('k')], known);
  expect(await drain('dead')).toEqual([]);
  await consume([keyed('k', { replay: true })], known);
  expect(await drain('dead')).toHaveLength(1);
});

test('timers for one key and one due time merge, and other sends never do', async () => {
  const due = Math.floor(Date.now() / 1000);
  const Records = [due, due, due - 10].map((time, index) => record(keyed('k', { due: time }), String(index)));
  expect(await createTimer({ queue, log })({ Records })).toEqual({ batchItemFailures: [] });
  expect(await drain('work')).toHaveLength(2);
  await queue.send([keyed('k'), keyed('k')]);
  expect(await drain('work')).toHaveLength(2);
});

test('while SQS is down the outbox stops taking keys at its limit, and then delivers them all', async () => {
  using gate = await startGate(server.endpoint);
  const stopping = new AbortController();
  const outbox = new Outbox(new Queue(sqsClient(gate), queue.urls), log, stopping.signal);
  gate.close();
  const total = MAX_PENDING_KEYS + 50;
  let added = 0;
  const feeding = (async () => {
    for (; added < total; await outbox.room(stopping.signal)) outbox.add(keyed(String(added++)));
  })();
  await eventually(() => expect(added).toBe(MAX_PENDING_KEYS));
  expect([outbox.size, outbox.accepted(1)]).toEqual([MAX_PENDING_KEYS, false]);

  gate.open();
  await feeding;
  await outbox.flush();
  const { Attributes } = await queue.client.send(
    new GetQueueAttributesCommand({ QueueUrl: queue.urls.work, AttributeNames: ['ApproximateNumberOfMessages'] }),
  );
  expect([Number(Attributes.ApproximateNumberOfMessages), outbox.accepted(total)]).toEqual([total, true]);
});

test.each([
  { concurrency: 2, page: 20, window: 24 },
  { concurrency: 25, page: 250, window: 300 },
])('bulk work is paced to what $concurrency handlers take', async ({ concurrency, page, window }) => {
  const paced = new Queue(queue.client, queue.urls, concurrency);
  const keys = Array.from({ length: 400 }, (_, index) => `key-${index}`);
  await paced.bulk.start(keys.map((key) => keyed(key)));
  const { own, rests } = await round();
  expect([own.length, rests.flatMap((rest) => rest.keys)]).toEqual([page, keys.slice(page)]);

  const stopping = new AbortController();
  const outbox = new Outbox(paced, log, stopping.signal);
  for (const key of keys) outbox.add(keyed(key, { pace: 'Sync/bulk' }));
  await eventually(() => expect(outbox.size).toBe(keys.length - window));
  stopping.abort();
  expect(await drain('work')).toHaveLength(window);
});

const numbered = (prefix, length, more) => Array.from({ length }, (_, index) => keyed(`${prefix}-${index}`, more));
const keysOf = (messages) => messages.map(({ key }) => key);

/** Empties the work queue, and tells the keys on it from the messages that carry more. */
async function round() {
  const { own = [], carriers = [] } = Object.groupBy(await drain('work'), ({ rest }) => (rest ? 'carriers' : 'own'));
  return { own, rests: carriers.map(({ rest }) => rest) };
}

async function allRounds() {
  const { own, rests } = await round();
  await Promise.all(rests.map((rest) => queue.bulk.resume(rest)));
  return rests.length > 0 ? [own, ...(await allRounds())] : [own];
}

describe('bulk work', () => {
  beforeEach(() => {
    queue = new Queue(queue.client, queue.urls, 3);
  });

  test('of many small policies shares the room on the queue, and none of it is lost', async () => {
    const jobs = Array.from({ length: 20 }, (_, index) => numbered(`policy-${index}`, 8));
    for (const job of jobs) await queue.bulk.start(job);
    const rounds = await allRounds();
    expect(rounds.map(({ length }) => length)).toEqual([30, 30, 30, 30, 30, 10]);
    expect(keysOf(rounds.flat()).sort()).toEqual(keysOf(jobs.flat()).sort());
  });

  test('that has waited gets a page on a full queue too, and the shortest goes first', async () => {
    await queue.send(numbered('urgent', 30));
    await queue.bulk.start(numbered('large', 50));
    await queue.bulk.start(numbered('small', 4));
    const { own, rests } = await round();
    expect(own).toHaveLength(30);

    await queue.send(numbered('urgent', 30));
    await Promise.all(rests.map((rest) => queue.bulk.resume(rest)));
    const next = await round();
    expect(keysOf(next.own.slice(30))).toEqual(keysOf([...numbered('small', 4), ...numbered('large', 6)]));
    expect(next.rests.map(({ keys }) => keys.length)).toEqual([44]);
  });

  test('keeps what each message asks for, and merges those for one key', async () => {
    const waiting = [
      keyed('plain'),
      keyed('listed', { resync: true, hints: ['uid'] }),
      keyed('replayed', { replay: true, check: ['east'] }),
      keyed('plain', { controller: 'other' }),
    ];
    await queue.bulk.start([...numbered('first', 30), ...waiting, keyed('listed')]);
    const [, second] = await allRounds();
    expect(new Set(second)).toEqual(new Set(waiting));
  });

  test('is split into messages that SQS takes', async () => {
    const long = numbered('k'.repeat(500), 3000);
    await queue.bulk.start(long);
    const { own, rests } = await round();
    expect([...keysOf(own), ...rests.flatMap(({ keys }) => keys)]).toEqual(keysOf(long));
    expect(Math.max(...rests.map((rest) => JSON.stringify(rest).length))).toBeLessThan(101_000);
  });

  test('from the watcher goes behind its other keys, unless an event has made it urgent', async () => {
    const outbox = new Outbox(queue, log, new AbortController().signal);
    for (const emission of numbered('listed', 200, { bulk: true })) outbox.add(emission);
    outbox.add(keyed('listed-150'));
    outbox.add(keyed('edited'));
    await outbox.flush();
    const rounds = await allRounds();
    expect(keysOf(rounds[0])).toEqual(['listed-150', 'edited', ...keysOf(numbered('listed', 28))]);
    expect(rounds.flat()).toHaveLength(201);
  });
});

const east = { target: 'east', uid: 'a', resourceVersion: '10' };
const west = { target: 'west', uid: 'b', resourceVersion: '20' };
const drift = (copy, more = {}) => ({ seen: [copy], driftOnly: true, ...more });

test.each([
  ['that show every copy as it is recorded', [drift(west), drift(east)], false],
  ['of some of the copies', [drift(east)], true],
  ['with a later version', [drift(east), drift(west), drift({ ...west, resourceVersion: '21' })], true],
  ['with a deletion', [drift(east), drift(west), drift({ ...west, resourceVersion: undefined })], true],
  ['with a copy that is not recorded', [drift(east), drift(west), drift({ ...west, uid: 'c' })], true],
  ['that are merged with an edit', [drift(east), {}, drift(west)], true],
  ['that are merged with a target to check', [drift(east), drift(west, { check: ['west'] })], true],
  ['of another key', [drift(east, { key: 'other' }), drift(west, { key: 'other' })], true],
])('the outbox drops only the drift events that are explained, given those %s', async (_events, emissions, sent) => {
  const outbox = new Outbox(queue, log, new AbortController().signal);
  for (const emission of emissions) outbox.add(keyed('k', { ...emission, debounce: { quietMs: 200, maxMs: 1000 } }));
  outbox.handled(keyed('k', { copies: versionsDigest([east, west]) }));
  await outbox.flush();
  expect(await receive('work')).toHaveLength(sent ? 1 : 0);
  expect(outbox.accepted(outbox.serial)).toBe(true);
});
