import { observeCopies, startContestant } from '../contestants.ts';
import type { Lab } from '../lab.ts';
import type { Options } from '../options.ts';
import { longest } from '../statistics.ts';
import { editsOf, syncSpec } from '../workload.ts';

const TARGETS = 2;

/** How long a Secret of one Sync takes while another fills the targets: as its sources appear, and as a new Sync. */
export async function measureUrgent(lab: Lab, { urgentObjects: objects, roundTripMs }: Options) {
  const routes = await Promise.all((await lab.targets(TARGETS)).map((target) => lab.route(target, roundTripMs)));
  await using contestant = await startContestant(lab, 'kubeferry', routes);
  using observer = await observeCopies(routes);
  let version = 1;
  const rotate = async () => longest(await contestant.copy([{ name: 'warm-up', version: ++version }]));
  const idleMs = await rotate();

  async function during(name: string, asNewSync: boolean) {
    const labels = { fill: name };
    const edits = editsOf(objects, 1, name).map((edit) => ({ ...edit, labels }));
    const [declare, write] = [() => lab.declare('Sync', name, syncSpec({ all: true }, labels)), () => lab.write(edits)];
    await (asNewSync ? write() : declare().then(contestant.settle));
    let isFilling = true;
    const fill = observer.time(edits, asNewSync ? declare : write).finally(() => (isFilling = false));
    const editMs = [];
    while (isFilling) editMs.push(await rotate());
    return { fillMs: longest(await fill), worstEditMs: longest(editMs) };
  }
  return { objects, idleMs, newSync: await during('declared', true), newSources: await during('created', false) };
}
