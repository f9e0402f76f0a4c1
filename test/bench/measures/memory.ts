import { until } from '../../../shared/support/async.ts';
import { MAX_PENDING_KEYS } from '../../../shared/watch/outbox.ts';
import { startContestant } from '../contestants.ts';
import { deploy } from '../deployment.ts';
import type { Lab } from '../lab.ts';
import type { Options } from '../options.ts';
import { idle } from '../processes.ts';
import { editsOf, syncSpec } from '../workload.ts';

const BYTES = 50 << 10;

/** Not the label that the baseline copies. It caches these all the same, so its figure is the least that it needs. */
const LABELS = { large: 'true' };

/** The watcher runs while the Secrets are created, so every one of them passes through it. */
export async function measureMemory(lab: Lab, { largeObjects: objects, deliverLarge }: Options) {
  const routes = [await lab.route((await lab.targets(1))[0], 0)];
  await using deployment = await deploy(lab);
  await lab.register(routes);
  await lab.declare('Sync', 'large', syncSpec({ all: true }, LABELS));
  const watcher = deployment.startWatcher();
  const large = editsOf(objects + 1, 1).map((edit) => ({ ...edit, bytes: BYTES, labels: LABELS }));
  deployment.startHandlers();
  await lab.write(large.splice(objects));
  await lab.ready('Sync', 'large');
  await deployment.settle();
  const idleMiB = watcher.peakMiB();

  if (!deliverLarge) await deployment.stopHandlers();
  await lab.write(large);
  if (deliverLarge) await lab.ready('Sync', 'large', ({ synced }) => synced > objects);
  // With no handler at work the watcher holds keys back, up to half its limit.
  else await until('the keys to be queued', async () => (await deployment.queued()) >= objects - MAX_PENDING_KEYS / 2);
  await idle(watcher.pid);
  const watcherMiB = watcher.peakMiB();
  await watcher.stop();

  // It copies nothing until its cache is full.
  await using baseline = await startContestant(lab, 'tuned', routes);
  return { objects, delivered: deliverLarge, idleMiB, watcherMiB, baselineMiB: baseline.peakMiB() };
}
