import { type Contestant, observeCopies, startContestant } from '../contestants.ts';
import type { Lab, Route } from '../lab.ts';
import type { Options } from '../options.ts';
import { longest } from '../statistics.ts';
import { type Edit, editsOf, syncSpec } from '../workload.ts';

const TARGETS = 2;
const SMALL_SYNCS = 50;

/** They take turns, because a message that an earlier edit left on the queue would let the same key jump it. */
const ROTATED = editsOf(20, 1, 'rotated');

let version = 1;

async function createRotated(contestant: Contestant): Promise<void> {
  await contestant.copy(ROTATED);
  await contestant.settle();
}

async function rotate(contestant: Contestant): Promise<number> {
  version++;
  return longest(await contestant.copy([{ ...ROTATED[version % ROTATED.length], version }]));
}

async function rotateDuring(contestant: Contestant, filling: Promise<number[]>) {
  let isFilling = true;
  const fill = filling.finally(() => (isFilling = false));
  const editMs = [];
  while (isFilling) editMs.push(await rotate(contestant));
  return { fillMs: longest(await fill), worstEditMs: longest(editMs) };
}

const sourcesOf = (sync: string, count: number): Edit[] =>
  editsOf(count, 1, sync).map((edit) => ({ ...edit, labels: { fill: sync } }));

const declare = (lab: Lab, sync: string) => lab.declare('Sync', sync, syncSpec({ all: true }, { fill: sync }));

async function fillByOneSync(lab: Lab, routes: readonly Route[], objects: number) {
  await using contestant = await startContestant(lab, 'kubeferry', routes);
  using observer = await observeCopies(routes);
  await createRotated(contestant);
  const idleMs = await rotate(contestant);

  const declared = sourcesOf('declared', objects);
  await lab.write(declared);
  const newSync = await rotateDuring(
    contestant,
    observer.time(declared, () => declare(lab, 'declared')),
  );

  const created = sourcesOf('created', objects);
  await declare(lab, 'created').then(contestant.settle);
  const newSources = await rotateDuring(
    contestant,
    observer.time(created, () => lab.write(created)),
  );
  return { idleMs, newSync, newSources };
}

async function fillNewCluster(lab: Lab, [first, joining]: readonly Route[], objects: number) {
  await using contestant = await startContestant(lab, 'kubeferry', [first]);
  using observer = await observeCopies([joining]);
  await createRotated(contestant);
  const syncs = Array.from({ length: SMALL_SYNCS }, (_, index) => `small-${index}`);
  const sources = syncs.flatMap((sync) => sourcesOf(sync, Math.ceil(objects / SMALL_SYNCS)));
  await lab.write(sources);
  for (const sync of syncs) await declare(lab, sync);
  for (const sync of syncs) await lab.ready('Sync', sync);
  await contestant.settle();
  return await rotateDuring(
    contestant,
    observer.time(sources, () => lab.register([joining])),
  );
}

/** How long a Secret of one Sync takes while others fill the targets. */
export async function measureUrgent(lab: Lab, { urgentObjects: objects, roundTripMs }: Options) {
  const routes = await Promise.all((await lab.targets(TARGETS)).map((target) => lab.route(target, roundTripMs)));
  const byOne = await fillByOneSync(lab, routes, objects);
  return { objects, ...byOne, newCluster: await fillNewCluster(lab, routes, objects) };
}
