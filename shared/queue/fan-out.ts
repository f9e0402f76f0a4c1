import type { Message } from '../api/message.ts';
import { shortHash } from '../support/hash.ts';
import type { Queue } from './queue.ts';

export const FAN_OUT_CONTROLLER = 'fan-out';

/** Ten such messages fit into one batch of SQS. */
const MAX_REST_BYTES = 100_000;

/**
 * Queues many keys of one controller, a page at a time, so that an urgent key never waits behind them all. The rest travel
 * in one message behind the page. It is received when the page has been, and then queues the next.
 */
export async function fanOut(queue: Queue, { controller, keys, replay }: NonNullable<Message['rest']>): Promise<void> {
  await queue.send(keys.slice(0, queue.keysAtOnce).map((key) => ({ controller, key, replay })));
  let bytes = 0;
  const parts = Map.groupBy(keys.slice(queue.keysAtOnce), (key) => {
    bytes += Buffer.byteLength(key) + 3;
    return Math.floor(bytes / MAX_REST_BYTES);
  });
  const rests = [...parts.values()].map((later) => ({ controller, keys: later, replay }));
  await queue.send(rests.map((rest) => ({ controller: FAN_OUT_CONTROLLER, key: shortHash(rest), rest })));
}
