import type { Context } from 'aws-lambda';
import { controllers } from '../../shared/controllers/index.ts';
import type { Services } from '../../shared/runtime/context.ts';
import { LeaseHeldError } from '../../shared/watch/lease.ts';
import { startWatcher } from '../../shared/watch/watcher.ts';

/** The schedule's event has nothing that we read. A watcher that hands over sends `successor`. */
export type ShiftEvent = Readonly<{ successor?: boolean }>;

export type ShiftResult = Readonly<{ watched: boolean; message: string }>;

type ShiftOptions = Readonly<{ services: Services; startSuccessor?(event: ShiftEvent): Promise<void> }>;

/** The time kept back to start the next invocation, send the last keys and save the checkpoint. */
const HAND_OVER_MS = 30_000;

/** Watches for as long as one invocation may last, unless another watcher is at work. */
export async function runShift(
  event: ShiftEvent,
  context: Pick<Context, 'getRemainingTimeInMillis' | 'awsRequestId'>,
  { services, startSuccessor }: ShiftOptions,
): Promise<ShiftResult> {
  const remaining = context.getRemainingTimeInMillis();
  const margin = Math.min(HAND_OVER_MS, remaining / 2);
  // A successor that cannot get the Lease in this time has lost it to a scheduled invocation, and gives up.
  const patience = AbortSignal.timeout(Math.floor(margin));
  try {
    const watcher = await startWatcher({
      ...services,
      sources: controllers(),
      holder: `lambda-${context.awsRequestId}`,
      whenHeld: event.successor ? 'wait' : 'refuse',
      signal: event.successor ? patience : undefined,
      until: Date.now() + remaining - margin,
      onEnding: async () => startSuccessor?.({ successor: true }),
    });
    await watcher.done;
    return { watched: true, message: 'watched until the end of the shift' };
  } catch (error) {
    if (error === patience.reason) return { watched: false, message: 'another watcher has taken over' };
    if (!(error instanceof LeaseHeldError)) throw error;
    return { watched: false, message: error.message };
  }
}
