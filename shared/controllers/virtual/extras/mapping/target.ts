import type { V1EndpointSubset, V1ServiceSpec } from '@kubernetes/client-node';
import { GROUP } from '../../../../api/names.ts';
import { describeRef, type KubeObject, NAMESPACE, refOf } from '../../../../api/object.ts';
import { ProblemError, waiting } from '../../../../api/outcome.ts';
import { matchesSelector } from '../../../../api/selector.ts';
import { ignoring } from '../../../../kube/errors.ts';
import { deleteObject, updateIfChanged } from '../../../../kube/writes.ts';
import { ENDPOINTS, type Endpoints, SERVICE, type Service } from '../../kinds.ts';
import { CONTROLLED_BY } from '../../marks.ts';
import {
  changesTo,
  createOnHost,
  deleteOnHost,
  getHostCopy,
  hostOwners,
  type Scope,
  virtualNamespace,
} from '../../scope.ts';
import { portableSubsets } from '../../syncers/endpoints.ts';
import { describeService, type Mapping, type ServiceRef } from './syntax.ts';

const MAPPED = `${GROUP}/mapped-service`;

/** The label hides a target from the resource syncers. */
export const TARGET_SELECTOR = `${CONTROLLED_BY}=vcluster`;

/** A target has subsets unless the host's own controller finds its pods, or it is an alias. */
type DesiredService = Readonly<{ spec: V1ServiceSpec; subsets?: V1EndpointSubset[] }>;

/** What a mapping's target should be. Undefined when its source does not exist. */
async function desiredTarget(scope: Scope, { source }: Mapping): Promise<DesiredService | undefined> {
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

/** Changes to these need a new Service. A target holds nothing that its source cannot give again. */
function styleOf({ clusterIP, externalName, selector }: V1ServiceSpec): string {
  return String([clusterIP === 'None', Boolean(externalName), Boolean(selector)]);
}

/** Writes the Service and Endpoints that are a mapping's target. What is not ours there is never written. */
export async function syncTarget(scope: Scope, mapping: Mapping): Promise<void> {
  const { target } = mapping;
  const { spec, subsets } = (await desiredTarget(scope, mapping)) ?? {};
  if (!spec) return removeTarget(scope, target);
  const [service, endpoints] = await readTarget(scope, target);
  // Endpoints go with their Service, so someone else's block the mapping too.
  const foreign = [service, endpoints].find((object) => object && !isOurs(scope, target, object));
  if (foreign) {
    const cause = `${describeRef(refOf(foreign))} is not ours; remove it, or map to another name`;
    throw new ProblemError(waiting('NameTaken', `cannot map to ${describeService(target)}: ${cause}`));
  }
  if (service && styleOf(service.spec) !== styleOf(spec)) {
    await removeTarget(scope, target);
    throw new ProblemError(waiting('Replacing', `${describeService(target)} is being replaced`, 1));
  }
  const { side, namespace, name } = target;
  const ownerReferences = side === 'host' ? await hostOwners(scope) : undefined;
  const metadata = { namespace, name, ownerReferences, ...marksOf(scope, target) };
  const put = (current: KubeObject | undefined, desired: KubeObject): Promise<unknown> => {
    if (current) return updateIfChanged(scope[side], current, changesTo(current, desired));
    return side === 'host' ? createOnHost(scope, desired) : scope.virtual.create(desired);
  };
  if (side === 'virtual' && !service && !(await virtualNamespace(scope, namespace))) {
    await scope.virtual.create({ ...NAMESPACE, metadata: { name: namespace } }).catch(ignoring('AlreadyExists'));
  }
  await put(service, { ...SERVICE, metadata, spec: { ...service?.spec, ...spec } });
  if (subsets) await put(endpoints, { ...ENDPOINTS, metadata, subsets });
}

export async function removeTarget(scope: Scope, target: ServiceRef): Promise<void> {
  for (const object of (await readTarget(scope, target)).toReversed()) {
    if (!object || !isOurs(scope, target, object)) continue;
    if (target.side === 'host') await deleteOnHost(scope, object);
    else await deleteObject(scope.virtual, object, { ifUnchanged: true });
  }
}

function readTarget(scope: Scope, { side, ...key }: ServiceRef) {
  return Promise.all([scope[side].get<Service>({ ...SERVICE, ...key }), scope[side].get({ ...ENDPOINTS, ...key })]);
}

function isOurs(scope: Scope, target: ServiceRef, object: KubeObject): boolean {
  const { labels, annotations = {} } = object.metadata;
  if (target.side === 'virtual') return annotations[MAPPED] === scope.name;
  if (annotations[MAPPED]) return scope.translate.isMarked(object);
  // The host makes the Endpoints for a selector, with the Service's labels but not its annotations.
  return object.kind === ENDPOINTS.kind && matchesSelector({ matchLabels: marksOf(scope, target).labels }, labels);
}

function marksOf({ translate, name }: Scope, { side }: ServiceRef) {
  const { labels = {}, annotations = {} } = side === 'host' ? translate.ownerMarks() : {};
  return { labels: { ...labels, [CONTROLLED_BY]: 'vcluster' }, annotations: { ...annotations, [MAPPED]: name } };
}
