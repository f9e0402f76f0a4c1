import type { V1ServicePort, V1ServiceSpec } from '@kubernetes/client-node';
import { GROUP } from '../../../api/names.ts';
import { describeRef, refOf } from '../../../api/object.ts';
import { type Outcome, ProblemError, waiting } from '../../../api/outcome.ts';
import { failedWith } from '../../../kube/errors.ts';
import { equivalent } from '../../../kube/writes.ts';
import { ENDPOINTS, SERVICE, type Service } from '../kinds.ts';
import { downSyncer } from '../loop.ts';
import { fieldsOf } from '../maps.ts';
import { vcluster } from '../marks.ts';
import type { Content, Pair } from '../pair.ts';
import { requireAllowance } from '../plan.ts';
import { addressOf } from '../pods/service-addresses.ts';
import { creatable, recreateVirtual, resumeRecreation } from '../recreation.ts';
import { warnTenant } from '../scope.ts';
import { watchOne } from '../syncer.ts';
import { ADDRESS_FIELDS, API_SERVICE, followControlService, whyAddressUnavailable } from './api-service.ts';

const BLOCK_DELETION = vcluster('block-deletion');
const BLOCK_DELETION_SECONDS = 120;

/** Either side may set the external addresses. This holds what both last had, to tell which one changed. */
const AGREED = `${GROUP}/agreed-addresses`;
const EXTERNAL = ['externalIPs', 'loadBalancerIP'];

const DOWN_FIELDS = [
  'type',
  'externalName',
  'publishNotReadyAddresses',
  'externalTrafficPolicy',
  'internalTrafficPolicy',
  'trafficDistribution',
  'sessionAffinity',
  'sessionAffinityConfig',
  'loadBalancerSourceRanges',
  'allocateLoadBalancerNodePorts',
];

export const services = downSyncer<Service>({
  kind: SERVICE,
  excludedAnnotations: ['field.cattle.io/publicEndpoints'],
  survivesRecreation: true,
  watches: ({ spec: { namespace, controlService: name } }) =>
    name ? [watchOne('host', { ...SERVICE, namespace, name }, API_SERVICE)] : [],
  divert: (scope, key) => (equivalent(key, API_SERVICE) ? followControlService(scope) : undefined),
  first: async (pair) => (await resumeRecreation(pair)) ?? deletionBlock(pair),
  async onlyVirtual(virtual, pair) {
    if (virtual.metadata.deletionTimestamp) return [];
    await writeRequestingAddress(virtual, hostService(virtual, pair), (content) => pair.createHost(virtual, content));
    return [];
  },
  both,
});

/** An API proxy may create the host Service before the virtual one, and annotates it so that it is kept. */
function deletionBlock({ virtual, host, scope }: Pair<Service>): Outcome | undefined {
  if (virtual || host?.metadata.annotations?.[BLOCK_DELETION] !== 'true') return undefined;
  const left =
    BLOCK_DELETION_SECONDS - (scope.context.now() - Date.parse(host.metadata.creationTimestamp ?? '')) / 1000;
  return left > 0
    ? [waiting('DeletionBlocked', `${describeRef(refOf(host))} awaits its virtual Service`, left)]
    : undefined;
}

function nodePortOf(service: Service | undefined, { port, protocol }: V1ServicePort): number | undefined {
  return service?.spec.ports?.find((own) => own.port === port && own.protocol === protocol)?.nodePort;
}

export function hostService(virtual: Service, pair: Pair<Service>, host?: Service): Content & { spec: V1ServiceSpec } {
  const { scope, namespace } = pair;
  const { spec } = virtual;
  // An external IP could take over traffic to any address, for the whole host cluster.
  const claimed = spec.externalIPs?.find((address) => !host?.spec.externalIPs?.includes(address));
  if (claimed) requireAllowance(scope, 'ExternalIPs', `the external IP ${claimed}`);
  const external = fieldsOf(spec, EXTERNAL);
  const allocated = spec.type === 'NodePort' || spec.type === 'LoadBalancer' ? host : undefined;
  const selects = Object.keys(spec.selector ?? {}).length > 0;
  const keepsAddress = host && host.spec.type !== 'ExternalName' && spec.type !== 'ExternalName';
  const localBalancer = spec.type === 'LoadBalancer' && spec.externalTrafficPolicy === 'Local';
  return {
    metadata: {
      annotations: {
        [AGREED]: equivalent(external, {}) ? undefined : JSON.stringify(external),
        [BLOCK_DELETION]: undefined,
      },
    },
    spec: {
      ...(host?.spec ?? spec),
      ...fieldsOf(spec, DOWN_FIELDS),
      ...external,
      ...(!keepsAddress && {
        ...fieldsOf({}, ADDRESS_FIELDS),
        clusterIP: spec.clusterIP === 'None' ? 'None' : undefined,
      }),
      selector: selects ? scope.translate.podLabels(spec.selector ?? {}, namespace) : undefined,
      ports: spec.ports?.map((port) => ({ ...port, nodePort: nodePortOf(allocated, port) })),
      healthCheckNodePort: localBalancer ? host?.spec.healthCheckNodePort : undefined,
      loadBalancerClass:
        spec.type === 'LoadBalancer' ? (host?.spec.loadBalancerClass ?? spec.loadBalancerClass) : undefined,
    },
  };
}

/** Asks the host for the address that the Service already has, so that it need not be replaced. */
async function writeRequestingAddress(
  virtual: Service,
  content: ReturnType<typeof hostService>,
  write: (content: Content) => Promise<unknown>,
): Promise<void> {
  const clusterIP = addressOf(virtual);
  if (clusterIP && !content.spec.clusterIP) {
    try {
      await write({ ...content, spec: { ...content.spec, clusterIP } });
      return;
    } catch (error) {
      if (!failedWith(error, 'Invalid') || !error.fields.some((field) => field.startsWith('spec.clusterIP')))
        throw error;
    }
  }
  await write(content);
}

async function both(read: Service, hostRead: Service, pair: Pair<Service>): Promise<Outcome> {
  // Being headless cannot change in place, so the tenant has made this Service anew.
  const headless = [read, hostRead].map(({ spec }) => spec.clusterIP === 'None');
  if (headless[0] !== headless[1] && read.spec.clusterIP && hostRead.spec.clusterIP) {
    await pair.deleteHost();
    return [];
  }
  if ((read.spec.ipFamilies?.length ?? 0) > (hostRead.spec.ipFamilies?.length ?? 2)) {
    const message = 'this Service has two address families, and its host copy has only the first';
    await warnTenant(pair.scope, read, { reason: 'SyncWarning', message });
  }
  const agreed = JSON.parse(hostRead.metadata.annotations?.[AGREED] ?? '{}');
  const unedited = equivalent(fieldsOf(read.spec, EXTERNAL), agreed);
  const external = unedited ? fieldsOf(hostRead.spec, EXTERNAL) : {};
  let virtual = await pair.updateVirtual(read, { spec: { ...read.spec, ...external } });
  await writeRequestingAddress(virtual, hostService(virtual, pair, hostRead), (content) =>
    pair.updateHost(virtual, hostRead, content),
  );
  const host = pair.host ?? hostRead;
  if (virtual.metadata.deletionTimestamp) return [];
  if (addressOf(host) !== addressOf(virtual)) return adoptAddress(virtual, host, pair);
  virtual = await pair.updateVirtual(virtual, { status: host.status }, 'status');
  const ports = virtual.spec.ports?.map((port) => ({ ...port, nodePort: nodePortOf(host, port) ?? port.nodePort }));
  await pair.updateVirtual(virtual, { spec: { ...virtual.spec, ports } }).catch((error) => {
    if (!failedWith(error, 'Invalid')) throw error;
    throw new ProblemError(waiting('NodePortUnavailable', `the host chose other node ports, but ${error.message}`));
  });
  return [];
}

/** The virtual cluster's DNS answers with this address, so it has to be the host's. */
async function adoptAddress(virtual: Service, host: Service, pair: Pair<Service>): Promise<Outcome> {
  const { scope } = pair;
  const clusterIP = addressOf(host);
  const fallback = creatable({ ...virtual, spec: { ...virtual.spec, ...fieldsOf({}, ADDRESS_FIELDS) } });
  const cause = await whyAddressUnavailable(scope, clusterIP);
  if (cause) {
    throw new ProblemError(waiting('AddressUnavailable', `the host gave this Service ${clusterIP}, but ${cause}`));
  }
  const endpoints = virtual.spec.selector ? undefined : await scope.virtual.get({ ...ENDPOINTS, ...pair.key });
  const object = { ...fallback, spec: { ...fallback.spec, clusterIP } };
  return recreateVirtual(pair, host, { object, fallback, companions: endpoints ? [creatable(endpoints)] : [] });
}
