import type { Endpoint } from '../../shared/kube/endpoint.ts';
import type { Services } from '../../shared/runtime/context.ts';
import { messageOf } from '../../shared/support/errors.ts';
import type { Metrics } from '../../shared/support/telemetry.ts';
import { hubFromEnvironment } from './hub.ts';
import { log } from './log.ts';
import { openServices } from './services.ts';

const RECHECK_MS = 15 * 60_000;

/**
 * Keeps what `build` makes between invocations, which Lambda runs one at a time. The hub's credentials may be rotated,
 * so everything is rebuilt after the hub answers 401, and every 15 minutes in any case.
 */
export function keptWarm<T>(metrics: Metrics, build: (services: Services) => T): () => Promise<T> {
  let kept: { value: T; services: Disposable } | undefined;
  let recheckAt = 0;

  function open(endpoint: Endpoint): NonNullable<typeof kept> {
    const onUnauthorized = (): void => {
      endpoint.onUnauthorized?.();
      recheckAt = 0;
    };
    const services = openServices({ ...endpoint, onUnauthorized }, metrics);
    return { value: build(services), services };
  }

  return async () => {
    if (kept && Date.now() < recheckAt) return kept.value;
    recheckAt = Date.now() + RECHECK_MS;
    try {
      const fresh = open(await hubFromEnvironment());
      kept?.services[Symbol.dispose]();
      kept = fresh;
    } catch (error) {
      if (!kept) throw error;
      log.warn("going on with the hub's earlier credentials", { error: messageOf(error) });
    }
    return kept.value;
  };
}
