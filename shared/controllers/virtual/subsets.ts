import { isIPv6 } from 'node:net';
import type { V1EndpointAddress, V1EndpointSubset } from '@kubernetes/client-node';
import type { EndpointSlice, Endpoints } from './kinds.ts';

export const SERVICE_NAME = 'kubernetes.io/service-name';
export const SLICE_MANAGER = 'endpointslice.kubernetes.io/managed-by';

/** Set to "true" on Endpoints whose EndpointSlices we write ourselves. */
export const SKIP_MIRROR = 'endpointslice.kubernetes.io/skip-mirror';

/** Drops the references to pods and nodes, which mean nothing in the other cluster. */
export function portableSubsets(endpoints: Endpoints | undefined, { keepHostnames = false } = {}): V1EndpointSubset[] {
  const plain = ({ ip, hostname }: V1EndpointAddress) => ({ ip, hostname: keepHostnames ? hostname : undefined });
  return (endpoints?.subsets ?? []).map(({ addresses, notReadyAddresses, ports }) => ({
    addresses: addresses?.map(plain),
    notReadyAddresses: notReadyAddresses?.map(plain),
    ports,
  }));
}

/** An EndpointSlice in the form that Endpoints have. Those can hold neither an empty subset nor a domain name. */
export function subsetsOfSlice({ addressType, endpoints, ports }: EndpointSlice): V1EndpointSubset[] {
  if (addressType === 'FQDN' || !endpoints?.length) return [];
  const addresses = (ready: boolean): V1EndpointAddress[] =>
    endpoints
      .filter(({ conditions }) => (conditions?.ready ?? true) === ready)
      .map(({ addresses: [ip = ''], hostname }) => ({ ip, hostname }));
  const numbered = ports?.flatMap(({ name, port, ...rest }) =>
    port ? [{ ...rest, name: name || undefined, port }] : [],
  );
  return [{ addresses: addresses(true), notReadyAddresses: addresses(false), ports: numbered }];
}

/** The content of an EndpointSlice. It has one address family, which is IPv6 only if every address is. */
export function sliceOfSubset({ addresses = [], notReadyAddresses = [], ports }: V1EndpointSubset = {}) {
  const all = [...addresses, ...notReadyAddresses];
  const ipv6 = all.length > 0 && all.every(({ ip }) => isIPv6(ip));
  return {
    addressType: ipv6 ? 'IPv6' : 'IPv4',
    // The API server stores an empty name for a port that has none.
    ports: ports?.map((port) => ({ ...port, name: port.name ?? '' })),
    endpoints: all
      .filter(({ ip }) => isIPv6(ip) === ipv6)
      .map((one) => ({ addresses: [one.ip], hostname: one.hostname, conditions: { ready: addresses.includes(one) } })),
  };
}
