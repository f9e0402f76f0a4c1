import { ProblemError, waiting } from '../../../api/outcome.ts';
import { type Pod, SERVICE, type Service } from '../kinds.ts';
import { controlledElsewhere, NAMESPACE_LABEL } from '../marks.ts';
import { controlService, getHostCopy, type Scope } from '../scope.ts';
import type { Link } from './environment.ts';
import { usesClusterDns } from './network.ts';

/** What a pod's translation needs from both clusters. No read here grows with the number of pods. */
export type ServiceAddresses = Readonly<{ apiAddress?: string; dnsAddress?: string; links: readonly Link[] }>;

/** A Service that is younger is probably on its way to the host. An older one must not hold up pods. */
const YOUNG_SERVICE_MS = 10_000;

const DNS_SERVICE = { namespace: 'kube-system', name: 'kube-dns' };

export function addressOf(service: Service | undefined): string | undefined {
  const address = service?.spec.clusterIP;
  return address && address !== 'None' ? address : undefined;
}

export async function readServiceAddresses(
  pod: Pick<Pod, 'metadata'> & { spec: Partial<Pod['spec']> },
  scope: Scope,
): Promise<ServiceAddresses> {
  const namespace = pod.metadata.namespace ?? '';
  const [control, dnsAddress, links] = await Promise.all([
    controlService<Service>(scope),
    usesClusterDns(pod.spec) ? (scope.spec.dnsAddress ?? scope.once('dns', () => findDns(scope))) : undefined,
    pod.spec.enableServiceLinks ? scope.once(`links/${namespace}`, () => findLinks(namespace, scope)) : [],
  ]);
  return { apiAddress: addressOf(control), dnsAddress, links };
}

function requireSynced(service: Service, { context }: Scope): void {
  const { name, namespace, creationTimestamp = '' } = service.metadata;
  const age = Math.abs(context.now() - Date.parse(creationTimestamp));
  if (!addressOf(service) || age > YOUNG_SERVICE_MS || controlledElsewhere(service)) return;
  if (namespace === 'default' && name === 'kubernetes') return;
  throw new ProblemError(waiting('ServicePending', `Service ${namespace}/${name} has no address on the host yet`, 1));
}

async function findDns(scope: Scope): Promise<string | undefined> {
  if (!scope.syncers.has('services')) return undefined;
  const [host, virtual] = await Promise.all([
    getHostCopy<Service>(scope, SERVICE, DNS_SERVICE),
    scope.virtual.get<Service>({ ...SERVICE, ...DNS_SERVICE }),
  ]);
  if (host) return addressOf(host);
  if (virtual) requireSynced(virtual, scope);
  return undefined;
}

/** The addresses are the host's: a virtual Service may still show one that leads nowhere. */
async function findLinks(namespace: string, scope: Scope): Promise<Link[]> {
  if (!scope.syncers.has('services')) return [];
  const { translate } = scope;
  const ours = translate.hostQuery(SERVICE, false);
  const labelSelector = translate.multiNamespace
    ? ours.labelSelector
    : `${ours.labelSelector},${NAMESPACE_LABEL}=${namespace}`;
  const [virtual, host] = await Promise.all([
    scope.virtual.list<Service>({ ...SERVICE, namespace }),
    scope.host.list<Service>({ ...ours, namespace: translate.namespace(namespace), labelSelector }),
  ]);
  const byName = new Map(host.map((service) => [translate.virtualKey(service)?.name, service]));
  for (const service of virtual) if (!byName.has(service.metadata.name)) requireSynced(service, scope);
  return [...byName].flatMap(([name, service]) => {
    const address = addressOf(service);
    return name && address ? [{ name, address, ports: service.spec.ports ?? [] }] : [];
  });
}
