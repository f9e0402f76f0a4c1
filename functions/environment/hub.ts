import { createEksResolver } from '../../shared/fleet/eks.ts';
import type { Endpoint } from '../../shared/kube/endpoint.ts';
import { hubSetting } from './settings.ts';

/** Loads only the SDK client that this hub needs. */
export async function hubFromEnvironment(): Promise<Endpoint> {
  const hub = hubSetting();
  if ('eks' in hub) return createEksResolver()(hub.eks);
  return (await import('./hub-secret.ts')).endpointFromSecret(hub.secret);
}
