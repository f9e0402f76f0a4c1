import { once } from 'node:events';

/** Aborts on Ctrl-C or SIGTERM. npm can deliver one key press several times, so a repeat does not force an exit. */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'])
    process.on(signal, () => controller.abort(new Error('interrupted')));
  return controller.signal;
}

export async function interrupted(signal: AbortSignal): Promise<void> {
  if (!signal.aborted) await once(signal, 'abort');
}
