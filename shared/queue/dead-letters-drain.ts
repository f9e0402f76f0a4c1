import { type Message, mergeMessages } from '../api/message.ts';
import { pause } from '../support/async.ts';
import type { DeadLetter, DeadLetters } from './dead-letters.ts';
import { BATCH_SIZE, type Queue } from './queue.ts';

export type Progress = Readonly<{ keys: number; letters: number }>;

export type DrainOptions = Readonly<{
  /** Letters that `deadLetters` holds. Their keys are the ones to drain. */
  chosen: readonly DeadLetter[];
  deadLetters: DeadLetters;
  /** Stops between batches. What has not been reached stays in the queue. */
  signal?: AbortSignal;
  onProgress?(progress: Progress): void;
}>;

/** Queues each key again. A letter is deleted only once SQS has accepted its replacement. */
export function replayDeadLetters(options: DrainOptions & { queue: Queue; keysPerSecond: number }): Promise<Progress> {
  const { queue, keysPerSecond, signal } = options;
  let nextAt = 0;
  return drain(options, Math.min(Math.ceil(keysPerSecond / 4), BATCH_SIZE), async (groups) => {
    await pause(Math.max(nextAt - Date.now(), 0), signal);
    signal?.throwIfAborted();
    nextAt = Date.now() + (groups.length / keysPerSecond) * 1000;
    await queue.send(groups.map(replacementFor));
  });
}

export function purgeDeadLetters(options: DrainOptions): Promise<Progress> {
  return drain(options, BATCH_SIZE, async () => options.signal?.throwIfAborted());
}

function replacementFor(letters: readonly DeadLetter[]): Message {
  const messages = letters.map(({ message, id }) => {
    if (!message) throw new Error(`dead letter ${id} is unreadable and cannot be replayed`);
    return message;
  });
  const merged = messages.reduce(mergeMessages, messages[0] as Message);
  // The old event's time would count as lag, and a replay needs a full reconcile even if the event was only drift.
  return { ...merged, at: undefined, driftOnly: undefined, replay: true };
}

/** A FIFO queue shows a key's next message only once its oldest is deleted, so this repeats until none is left. */
async function drain(
  { chosen, deadLetters, onProgress }: DrainOptions,
  keysAtOnce: number,
  beforeDeleting: (groups: DeadLetter[][]) => Promise<void>,
): Promise<Progress> {
  const startedAt = Date.now();
  const chosenGroups = new Set(chosen.map(({ group }) => group));
  const reached = new Set<string>();
  let letters = 0;
  for (let taken = chosen; taken.length > 0; taken = await deadLetters.take()) {
    // A message that arrived after the start is kept, because it may be a replay that has stalled again.
    const due =
      taken === chosen ? chosen : taken.filter(({ group, sentAt }) => chosenGroups.has(group) && sentAt < startedAt);
    const groups = [...Map.groupBy(due, ({ group }) => group).values()];
    for (let start = 0; start < groups.length; start += keysAtOnce) {
      const batch = groups.slice(start, start + keysAtOnce);
      await beforeDeleting(batch);
      await deadLetters.delete(batch.flat());
      for (const { group } of batch.flat()) reached.add(group);
      letters += batch.flat().length;
      onProgress?.({ keys: reached.size, letters });
    }
  }
  return { keys: reached.size, letters };
}
