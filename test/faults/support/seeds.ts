import { hash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Bench } from './bench.ts';
import { MISHAPS, REFUSALS, type Stage } from './mishaps.ts';
import { type Reference, RunFailure, reach } from './reference.ts';
import { Run } from './run.ts';
import type { Story } from './story.ts';

/** Whole numbers from `low` to `high` that follow from the name alone. */
function generator(name: string): Stage['between'] {
  let count = 0;
  return (low, high) => low + (hash('sha256', `${name}/${count++}`, 'buffer').readUInt32BE() % (high - low + 1));
}

export type SeedTally = { mishaps: Map<string, number>; replayed: number };

/**
 * Runs a whole story with two to four mishaps in each step, and lets some steps begin before the last is over. The
 * seed fixes the mishaps and their parameters. How they interleave with the servers' own work still varies.
 */
export async function trySeed(bench: Bench, story: Story, reference: Reference, seed: number, tally: SeedTally) {
  await using run = new Run(bench, story);
  const spare = new Map<string, number>();
  const plan: string[] = [];
  let endings: (() => unknown)[] = [];
  let needsResync = false;
  let refused = false;

  function stageFor(name: string, step: number): Stage {
    const between = generator(`${seed}/${step}/${name}`);
    return {
      run,
      between,
      pick: (items) => items[between(0, items.length - 1)],
      struck: () => tally.mishaps.set(name, (tally.mishaps.get(name) ?? 0) + 1),
      atEnd: (ending) => endings.push(ending),
      allow: (object) => spare.set(object, (spare.get(object) ?? 0) + 1),
      needResync() {
        needsResync = true;
      },
    };
  }

  async function endFaults(): Promise<void> {
    await run.rest(Date.now() + 3000);
    run.interceptors.clear();
    run.queues.divert = undefined;
    await Promise.all(endings.map((ending) => ending()));
    endings = [];
    await run.searchStatusOutput();
    await run.rest();
    tally.replayed += await run.queues.replayDeadLetters();
    // What admission refuses in a virtual cluster is the tenant's to mend, so it sends no dead letter to replay.
    if (refused && story.kind === 'VirtualCluster') needsResync = true;
    refused = false;
    if (needsResync) await run.resync();
    needsResync = false;
  }

  try {
    await run.start();
    for (const [index, step] of story.steps.entries()) {
      const { between, pick } = stageFor('plan', index);
      const possible = Object.keys(MISHAPS).filter((name) => !step.without?.includes(name));
      const names = new Set(Array.from({ length: between(2, 4) }, () => pick(possible)));
      plan.push(`${step.name}: ${[...names].join('; ')}`);
      run.journal.beginStep(plan.at(-1));
      refused ||= REFUSALS.some((name) => names.has(name));
      for (const name of names) MISHAPS[name](stageFor(name, index));
      await step.act(run.user);
      const next = story.steps[index + 1];
      if (next && !next.waits && between(0, 1)) {
        await sleep(between(0, 700));
        continue;
      }
      await endFaults();
      const allowed = (birth: string): number =>
        [...spare].reduce((sum, [object, count]) => sum + (birth.includes(object) ? count : 0), 0);
      const settle = () => reach(run, reference[index], allowed);
      await (next ? settle() : run.requireQuietResyncs(settle));
    }
  } catch (error) {
    run.interceptors.clear();
    await Promise.allSettled(endings.map((ending) => ending()));
    const what = `seed ${seed} (${story.name})\n${plan.map((line) => `  - ${line}`).join('\n')}`;
    throw new RunFailure(what, `--story ${story.name} --seed ${seed}`, run, error);
  }
}
