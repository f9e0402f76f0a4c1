import { randomUUID } from 'node:crypto';
import { describeRef, refOf } from '../../../api/object.ts';
import { type Outcome, waiting } from '../../../api/outcome.ts';
import { ignoring } from '../../../kube/errors.ts';
import { deleteForReplacement, deleteObject, updateIfChanged } from '../../../kube/writes.ts';
import { ENDPOINT_SLICE, ENDPOINTS, type Endpoints, SERVICE, type Service } from '../kinds.ts';
import { fieldsOf } from '../maps.ts';
import type { Plan } from '../plan.ts';
import { addressOf } from '../pods/service-addresses.ts';
import { controlService, createOrUpdate, type Scope } from '../scope.ts';
import { portableSubsets, SERVICE_NAME, SKIP_MIRROR, sliceOfSubset } from '../subsets.ts';
import { type Syncer, watchOne } from '../syncer.ts';

export const API_SERVICE = { namespace: 'default', name: 'kubernetes' };
export const ADDRESS_FIELDS = ['clusterIP', 'clusterIPs', 'ipFamilies', 'ipFamilyPolicy'];

/** Derives default/kubernetes from the control Service alone, so a crash while replacing it loses nothing. */
export async function followControlService(scope: Scope): Promise<Outcome> {
  const control = await controlService<Service>(scope);
  if (!control || !addressOf(control)) return [];
  const ports = control.spec.ports
    ?.filter(({ name }) => name !== 'kubelet')
    .map((port) => ({ ...port, nodePort: undefined }));
  const spec = { ...fieldsOf(control.spec, ADDRESS_FIELDS), ports };
  const current = await scope.virtual.get<Service>({ ...SERVICE, ...API_SERVICE });
  if (current && addressOf(current) === addressOf(control)) {
    await updateIfChanged(scope.virtual, current, { spec: { ...current.spec, ...spec } });
    return [];
  }
  const labels = { component: 'apiserver', provider: 'kubernetes' };
  const desired = { ...SERVICE, metadata: { ...API_SERVICE, labels }, spec };
  if (current) {
    // The API server would put its own Service back each time, and we would delete it each time.
    const cause = await whyAddressUnavailable(scope, addressOf(control));
    if (cause) return [waiting('AddressUnavailable', `default/kubernetes cannot take ${addressOf(control)}: ${cause}`)];
    await deleteObject(scope.virtual, current);
  }
  await scope.virtual.create(desired);
  return [];
}

/** Why no virtual Service could be created with this address. */
export async function whyAddressUnavailable(
  { virtual }: Scope,
  clusterIP: string | undefined,
): Promise<string | undefined> {
  const metadata = { name: `probe-${randomUUID()}`, namespace: API_SERVICE.namespace };
  const probe = { ...SERVICE, metadata, spec: { clusterIP, ports: [{ port: 1 }] } };
  // A dry run checks the range, but not whether the address is free.
  const inRange = await virtual.create(probe, { dryRun: true }).catch(ignoring('Invalid'));
  if (!inRange) return "it is outside the virtual cluster's service range; give both clusters the same range";
  const holder = (await virtual.list<Service>(SERVICE)).find(({ spec }) => spec.clusterIP === clusterIP);
  return holder && `${describeRef(refOf(holder))} has it`;
}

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
      await createOrUpdate(virtual, {
        ...ENDPOINTS,
        metadata: { ...API_SERVICE, labels: { [SKIP_MIRROR]: 'true' } },
        subsets,
      });

      const metadata = { ...API_SERVICE, labels: { [SERVICE_NAME]: API_SERVICE.name } };
      const slice = { ...ENDPOINT_SLICE, metadata, ...sliceOfSubset(subsets[0]) };
      const current = await virtual.get(refOf(slice));
      // The address type cannot be changed in place.
      if (current && current.addressType !== slice.addressType) await deleteForReplacement(virtual, current, slice);
      await createOrUpdate(virtual, slice);
    },
  };
}
