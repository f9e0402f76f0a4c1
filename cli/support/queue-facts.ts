import type { Cluster } from '../../shared/kube/cluster.ts';
import { DeadLetters } from '../../shared/queue/dead-letters.ts';
import type { Queue } from '../../shared/queue/queue.ts';
import type { QueueFacts } from '../../shared/views/why.ts';
import { type DeadKey, describeDeadLetters, matches } from '../dlq-rows.ts';
import { openQueue } from './queue.ts';

export async function withQueue<T>(hub: Cluster, work: (queue: Queue) => Promise<T>): Promise<T> {
  const queue = await openQueue(hub);
  return work(queue).finally(() => queue.client.destroy());
}

export function listDeadKeys(hub: Cluster): Promise<DeadKey[]> {
  return withQueue(hub, async (queue) => {
    await using deadLetters = new DeadLetters(queue);
    return (await describeDeadLetters(hub, await deadLetters.takeAll())).map(({ key }) => key);
  });
}

/** Someone who may not read the queues still gets the rest of the explanation. */
export function queueFacts(hub: Cluster, deadKeys = () => listDeadKeys(hub)): QueueFacts {
  return {
    backlog: () =>
      withQueue(hub, (queue) => queue.depth('work')).then(
        ({ available, hidden }) => available + hidden,
        () => undefined,
      ),
    hasDeadLetter: (policy, target) =>
      deadKeys().then(
        (keys) => keys.some((key) => matches(key, { policy, target })),
        () => false,
      ),
  };
}
