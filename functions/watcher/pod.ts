// The watcher as a long-lived process in a pod on the hub.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { hostname } from 'node:os';
import { controllers } from '../../shared/controllers/index.ts';
import { messageOf } from '../../shared/support/errors.ts';
import { startWatcher } from '../../shared/watch/watcher.ts';
import { log } from '../environment/log.ts';
import { flushing } from '../environment/metrics.ts';
import { pushedMetrics } from '../environment/pushed-metrics.ts';
import { openServices } from '../environment/services.ts';
import { required } from '../environment/settings.ts';
import { inClusterEndpoint } from './service-account.ts';

const stopping = new AbortController();
const stopped = once(stopping.signal, 'abort');
// PID 1 in a container ignores these signals by default, so even a standby replica must handle them.
for (const signal of ['SIGTERM', 'SIGINT']) process.once(signal, () => stopping.abort());

try {
  const metrics = pushedMetrics(required('POWERTOOLS_SERVICE_NAME'));
  await using _ = flushing(metrics);
  using services = openServices(await inClusterEndpoint(), metrics);
  const holder = `${hostname()}-${randomUUID().slice(0, 8)}`;
  const { signal } = stopping;
  const watcher = await startWatcher({ ...services, sources: controllers(), holder, whenHeld: 'wait', signal });
  void stopped.then(watcher.stop);
  await watcher.done;
} catch (error) {
  if (error !== stopping.signal.reason) {
    log.error('the watcher has stopped', { error: messageOf(error) });
    process.exitCode = 1;
  }
}
