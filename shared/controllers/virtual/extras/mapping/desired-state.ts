import type { V1EndpointSubset, V1ServiceSpec } from '@kubernetes/client-node';
import { ENDPOINTS, type Endpoints, SERVICE, type Service } from '../../kinds.ts';
import { getHostCopy } from '../../scope.ts';
import type { Scope } from '../../syncer.ts';
import { portableSubsets } from '../objects.ts';
import type { Mapping } from './syntax.ts';

/** A target has subsets unless the host's own controller finds its pods, or it is an alias. */
export type DesiredService = Readonly<{ spec: V1ServiceSpec; subsets?: V1EndpointSubset[] }>;

/** What a mapping's target should be. Undefined when its source does not exist. */
export async function desiredTarget(scope: Scope, { source }: Mapping): Promise<DesiredService | undefined> {
  const { side, namespace, name } = source;
  const service = await scope[side].get<Service>({ ...SERVICE, namespace, name });
  if (!service) return undefined;
  const { type, externalName, selector = {}, clusterIP } = service.spec;
  const ports = service.spec.ports?.map(({ nodePort: _nodePort, ...port }) => port);
  if (side === 'host' && type === 'ExternalName') return { spec: { type, externalName, ports } };
  if (side === 'virtual' && !scope.spec.multiNamespace && Object.keys(selector).length > 0) {
    const headless = clusterIP === 'None' && { clusterIP };
    return { spec: { ports, selector: scope.translate.podLabels(selector, namespace), ...headless } };
  }
  // The tenant chooses a virtual Service's addresses, so they could lead anywhere. Those of its host copy cannot.
  const onHost = side === 'host' ? service : await getHostCopy<Service>(scope, SERVICE, { namespace, name });
  return { spec: { ports, clusterIP: 'None' }, subsets: onHost ? await subsetsOf(scope, onHost) : [] };
}

async function subsetsOf({ host }: Scope, { metadata, spec }: Service): Promise<V1EndpointSubset[]> {
  if (spec.clusterIP === 'None') {
    const endpoints = await host.get<Endpoints>({ ...ENDPOINTS, namespace: metadata.namespace, name: metadata.name });
    return portableSubsets(endpoints, { keepHostnames: true });
  }
  const ports = spec.ports?.map(({ name, port, protocol, appProtocol }) => ({ name, port, protocol, appProtocol }));
  return spec.clusterIP ? [{ addresses: [{ ip: spec.clusterIP }], ports }] : [];
}
