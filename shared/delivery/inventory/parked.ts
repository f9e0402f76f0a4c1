import pLimit from 'p-limit';
import type { Message } from '../../api/message.ts';
import { fanOut } from '../../queue/fan-out.ts';
import type { Context } from '../../runtime/context.ts';
import { coalesced } from '../../support/async.ts';
import { readParked } from './deliveries.ts';
import type { Summary } from './summary.ts';

const FEW_TARGETS = 4;

/** Queues the keys whose Deliveries are parked on this Target. */
export async function wakeParked(target: string, { hub, queue, once }: Context): Promise<void> {
  // The hub may have to read every Delivery for this, so probes that end together share one list.
  const read = await once('parked', async () => coalesced(() => readParked(hub)));
  const parked = (await read()).filter((summary) => summary.parked.includes(target));
  const keysOf = (summaries: Summary[]): Message[] => summaries.map(({ controller, key }) => ({ controller, key }));
  // When a fleet joins or comes back, every probe queues the same keys. Timers merge, and plain messages do not.
  const { onMany = [], onFew = [] } = Object.groupBy(parked, (summary) =>
    summary.parked.length > FEW_TARGETS ? 'onMany' : 'onFew',
  );
  for (const [controller, own] of Map.groupBy(onFew, (summary) => summary.controller))
    await fanOut(queue, { controller, keys: own.map(({ key }) => key) });
  await pLimit(8).map(keysOf(onMany), (message) => queue.later(message, 2));
}
