import type { Cluster } from '../../shared/kube/cluster.ts';
import { DeadLetters } from '../../shared/queue/dead-letters.ts';
import { replayDeadLetters } from '../../shared/queue/dead-letters-drain.ts';
import { countOf, listSome } from '../../shared/support/text.ts';
import { describeDeadLetters } from '../dlq-rows.ts';
import { withQueue } from '../support/queue-facts.ts';
import type { Action } from './action.ts';

const KEYS_PER_SECOND = 50;

/** @param keys As "CONTROLLER KEY". */
export function replayKeys(hub: Cluster, keys: readonly string[]): Action {
  return {
    summary: `Queue ${countOf(keys.length, 'key')} again: ${listSome(keys, 5)}. A key that fails again comes back here.`,
    preview: async () => [],
    perform: () =>
      withQueue(hub, async (queue) => {
        await using deadLetters = new DeadLetters(queue);
        const rows = await describeDeadLetters(hub, await deadLetters.takeAll());
        const chosen = rows
          .filter(({ key }) => key.key && keys.includes(`${key.controller} ${key.key}`))
          .flatMap(({ letters }) => letters);
        return await replayDeadLetters({ chosen, deadLetters, queue, keysPerSecond: KEYS_PER_SECOND });
      }),
    result: { keys },
  };
}
