import { isIPv6 } from 'node:net';
import type { V1EndpointSubset } from '@kubernetes/client-node';
import { type KubeObject, refOf } from '../../../api/object.ts';
import { deleteForReplacement } from '../../../kube/writes.ts';
import { ENDPOINTS, type Endpoints } from '../kinds.ts';
import type { Plan } from '../plan.ts';
import type { Syncer } from '../syncer.ts';
import { watchOne } from '../syncer.ts';
import { API_SERVICE } from '../syncers/api-service.ts';
import { createOrUpdate, portableSubsets } from './objects.ts';

const ENDPOINT_SLICE = { apiVersion: 'discovery.k8s.io/v1', kind: 'EndpointSlice' };

/** Points the virtual `default/kubernetes` at whatever is behind the control Service. */
export function defaultEndpoint({ spec }: Plan, controlService: string): Syncer {
  const source = { ...ENDPOINTS, namespace: spec.namespace, name: controlService };
  return {
    name: 'default-endpoint',
    watches: [
      watchOne('host', source, API_SERVICE),
      watchOne('virtual', { ...ENDPOINTS, ...API_SERVICE }, API_SERVICE),
      watchOne('virtual', { ...ENDPOINT_SLICE, ...API_SERVICE }, API_SERVICE),
    ],
    async reconcile({ host, virtual }) {
      const endpoints = await host.get<Endpoints>(source);
      if (!endpoints) return;
      const subsets = portableSubsets(endpoints)
        .map((subset) => ({ ...subset, ports: subset.ports?.filter(({ name }) => name === 'https') }))
        .filter(({ ports }) => ports?.length);
      const labels = { 'endpointslice.kubernetes.io/skip-mirror': 'true' };
      await createOrUpdate(virtual, { ...ENDPOINTS, metadata: { ...API_SERVICE, labels }, subsets });

      const slice = sliceOf(subsets[0]);
      const current = await virtual.get(refOf(slice));
      // The address type cannot be changed in place.
      if (current && current.addressType !== slice.addressType) await deleteForReplacement(virtual, current, slice);
      await createOrUpdate(virtual, slice);
    },
  };
}

function sliceOf({ addresses = [], notReadyAddresses = [], ports }: V1EndpointSubset = {}): KubeObject {
  const all = [...addresses, ...notReadyAddresses];
  const ipv6 = all.length > 0 && all.every(({ ip }) => isIPv6(ip));
  return {
    ...ENDPOINT_SLICE,
    metadata: { ...API_SERVICE, labels: { 'kubernetes.io/service-name': API_SERVICE.name } },
    addressType: ipv6 ? 'IPv6' : 'IPv4',
    ports,
    endpoints: all
      .filter(({ ip }) => isIPv6(ip) === ipv6)
      .map((address) => ({ addresses: [address.ip], conditions: { ready: addresses.includes(address) } })),
  };
}
