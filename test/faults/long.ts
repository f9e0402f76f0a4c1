// `npm run test:faults`: every crash point and 200 seeds. docs/design/reliability.md lists the options.
import { mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { stories, storyOf } from './stories/index.ts';
import { openBench, startServers } from './support/bench.ts';
import { Campaign } from './support/campaign.ts';
import { tryPlantedBugs } from './support/planted.ts';
import { type Point, pointsOf } from './support/points.ts';
import { REPLIES } from './support/replies.ts';

const text = { type: 'string' } as const;
const flag = { type: 'boolean' } as const;
const { values: options } = parseArgs({
  options: {
    story: text,
    point: text,
    seed: text,
    'at-once': text,
    reference: flag,
    planted: flag,
    bail: flag,
    'all-reads': flag,
  },
});

const RESTARTS = 3;
const chosen = stories.filter(({ name }) => options.story?.split(',').includes(name) ?? true);
const everything = options.point === undefined && options.seed === undefined && !options.reference;
const startedAt = Date.now();
const say = (line: string): void =>
  console.log(`${String(Math.round((Date.now() - startedAt) / 1000)).padStart(4)} s  ${line}`);
let journals: string | undefined;

function report(failure: Error & { rerun?: string; journal?: string }): void {
  say(`FAILED ${failure.message}`);
  if (options.bail) process.exit(1);
  if (!failure.rerun) return;
  journals ??= mkdtempSync(join(tmpdir(), 'kubeferry-faults-'));
  const file = join(journals, `${campaign.failures.length}.log`);
  writeFileSync(file, `${failure.message}\n\n${failure.journal}\n`);
  console.log(`  what happened: ${file}\n  to run it alone: ${failure.rerun}`);
}

function counts(points: readonly Point[]): string {
  const groups = Map.groupBy(points, ({ mode }) => (mode in REPLIES ? 'failed reads' : 'crash points'));
  const results = (some: Point[]) =>
    [...Map.groupBy(some, ({ result }) => result ?? 'to go')].map(([result, { length }]) => `${length} ${result}`);
  return [...groups]
    .map(([what, some]) => `${what}: ${results(some).sort().join(', ')}`)
    .sort()
    .join('; ');
}

async function runPoints(): Promise<void> {
  const results = chosen.map(async (story) => {
    const reads = options['all-reads'] || options.point || story.name === 'sync';
    const wanted = ({ name, mode }: Point) => name.includes(options.point ?? '') && (reads || !(mode in REPLIES));
    const points = await campaign.points(story, (all) => all.filter(wanted));
    say(`${story.name}: ${counts(points)}`);
    for (const { name } of points.filter(({ result }) => result === 'not reached'))
      console.log(`          not reached: ${name}`);
    return points;
  });
  const all = (await Promise.all(results)).flat();
  say(`in all: ${counts(all) || 'no such point'}`);
  if (!all.some(({ result }) => result === 'passed')) process.exitCode = 1;
}

async function runSeeds(): Promise<void> {
  const [first, last = first] = (options.seed ?? '1-200').split('-').map(Number);
  const seeds = Array.from({ length: last - first + 1 }, (_, index) => first + index).filter((seed) =>
    chosen.includes(storyOf(seed)),
  );
  const runs = seeds.map((seed) => campaign.seed(storyOf(seed), seed));
  let restarts = 0;
  // Each server once. It is the hub of a third of the runs that are in flight, and a target of the others.
  for (; servers && seeds.length >= 50 && restarts < RESTARTS; restarts++) {
    await runs[Math.floor((seeds.length * (restarts + 0.5)) / (RESTARTS + 1))];
    await sleep(1000);
    bench.restarts.push(servers.restart(restarts));
    await bench.restarts.at(-1);
  }
  const passed = (await Promise.all(runs)).filter(Boolean).length;
  const { mishaps, replayed } = campaign.tally;
  say(
    `seeds: ${passed} of ${seeds.length} passed, with ${restarts} restarts of an API server and ${replayed} dead letters replayed`,
  );
  for (const [name, count] of [...mishaps].sort()) console.log(`${String(count).padStart(12)}  ${name}`);
}

if (chosen.length === 0) throw new Error(`--story must be among ${stories.map(({ name }) => name).join(', ')}`);
// A run with a planted bug is a child of the process that has the servers.
const lent = process.env.KUBEFERRY_FAULT_SERVERS;
await using servers = lent ? undefined : await startServers();
await using bench = await openBench(servers?.kubeconfigs ?? JSON.parse(lent));
const campaign = new Campaign(bench, { atOnce: Number(options['at-once'] ?? 20), onFailure: report });

if (options.planted) {
  if (!(await tryPlantedBugs(servers.kubeconfigs, say))) process.exitCode = 1;
} else {
  setInterval(
    () => say(`so far: ${counts(campaign.progress.points)}; ${campaign.progress.seeds} seeds passed`),
    60_000,
  ).unref();
  await Promise.all(chosen.map((story) => campaign.reference(story)));
  for (const story of options.reference ? chosen : []) {
    const points = pointsOf(story, (await campaign.reference(story)) ?? []);
    for (const { name } of points) console.log(`${story.name}, ${name}`);
  }
  say(`ran ${chosen.map(({ name }) => name).join(', ')} twice without faults`);
  if (everything || options.point !== undefined) await runPoints();
  if (everything || options.seed !== undefined) await runSeeds();
  say(campaign.failures.length > 0 ? `${campaign.failures.length} runs failed` : 'no run failed');
  if (campaign.failures.length > 0) process.exitCode = 1;
}
