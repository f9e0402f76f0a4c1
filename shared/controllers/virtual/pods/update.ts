import type { V1Container, V1PodSpec } from '@kubernetes/client-node';
import { refOf } from '../../../api/object.ts';
import { equivalent, updateIfChanged } from '../../../kube/writes.ts';
import type { Pod } from '../kinds.ts';
import type { Pair } from '../pair.ts';
import { requireOwnReferences } from '../references.ts';
import { admit } from './admission.ts';
import { OWN_GATES, podMetadata } from './metadata.ts';
import { mergeTolerations } from './placement.ts';
import { podReferences } from './references.ts';
import { lastSent, resizePatch, type Sent, sentAnnotation, sentValues } from './sent.ts';
import { readServiceAddresses } from './service-addresses.ts';
import { awaitReferences, namespaceOf } from './start.ts';
import { translatePod } from './translate.ts';

/** Sends down what a running pod may change. What the host injected stays. */
export async function updatePod(virtual: Pod, read: Pod, pair: Pair<Pod>): Promise<void> {
  const { scope } = pair;
  // Services and policies select by these labels, so nothing that can be refused comes before them.
  const metadata = podMetadata(virtual, await namespaceOf(pair), scope.translate);
  const host = await pair.updateHost(virtual, read, { metadata });
  await admit(virtual, scope);
  const resized = await resize(virtual, await updateSpec(virtual, host, pair), pair);
  await addEphemeralContainers(virtual, resized, pair);
}

function recording({ metadata }: Pod, sent: Sent) {
  return { annotations: { ...metadata.annotations, ...sentAnnotation(sent) } };
}

function updateSpec(virtual: Pod, host: Pod, { scope }: Pair<Pod>): Promise<Pod> {
  const [{ images }, sent] = [sentValues(virtual, scope), lastSent(host)];
  const withImages = (containers: V1Container[] | undefined) =>
    containers?.map((container) => {
      const image = Object.hasOwn(images, container.name) ? images[container.name] : undefined;
      return image && image !== sent.images[container.name] ? { ...container, image } : container;
    });
  const { tolerations = [], schedulingGates = [], activeDeadlineSeconds } = virtual.spec;
  const ownGates = host.metadata.annotations?.[OWN_GATES]?.split('\n') ?? [];
  const { nodeAffinity } = virtual.spec.affinity ?? {};
  // A gated pod may narrow its choice of nodes, also in the write that lifts its last gate.
  const gated = host.spec.schedulingGates?.length && !scope.spec.scheduler;
  const spec: V1PodSpec = {
    ...host.spec,
    containers: withImages(host.spec.containers) ?? [],
    initContainers: withImages(host.spec.initContainers),
    activeDeadlineSeconds: activeDeadlineSeconds ?? host.spec.activeDeadlineSeconds,
    tolerations: mergeTolerations(tolerations, host.spec.tolerations ?? [], scope),
    ...(gated && { nodeSelector: { ...virtual.spec.nodeSelector, ...host.spec.nodeSelector } }),
    ...(gated && !equivalent(nodeAffinity, sent.nodeAffinity) && { affinity: { ...host.spec.affinity, nodeAffinity } }),
    schedulingGates: host.spec.schedulingGates?.filter(
      ({ name }) => !ownGates.includes(name) || schedulingGates.some((gate) => gate.name === name),
    ),
  };
  return updateIfChanged(scope.host, host, {
    spec,
    metadata: recording(host, { ...sent, images, ...(gated && { nodeAffinity }) }),
  });
}

async function addEphemeralContainers(virtual: Pod, host: Pod, pair: Pair<Pod>): Promise<Pod> {
  const { scope } = pair;
  const present = host.spec.ephemeralContainers ?? [];
  const missing = ({ name }: V1Container): boolean => !present.some((container) => container.name === name);
  if (!virtual.spec.ephemeralContainers?.some(missing)) return host;
  await requireOwnReferences(scope, podReferences(virtual));
  await awaitReferences({ ...virtual, spec: { containers: virtual.spec.ephemeralContainers.filter(missing) } }, pair);
  const { ephemeralContainers = [] } = translatePod(virtual, await readServiceAddresses(virtual, scope), scope).spec;
  const spec = { ...host.spec, ephemeralContainers: [...present, ...ephemeralContainers.filter(missing)] };
  return updateIfChanged(scope.host, host, { spec }, 'ephemeralcontainers');
}

async function resize(virtual: Pod, host: Pod, { scope }: Pair<Pod>): Promise<Pod> {
  const lists = (['initContainers', 'containers'] as const)
    .map((list) => [list, resizePatch(virtual.spec[list], host)] as const)
    .filter(([, changes]) => changes.length > 0);
  if (lists.length === 0) return host;
  const { uid, resourceVersion } = host.metadata;
  const patch = { metadata: { uid, resourceVersion }, spec: Object.fromEntries(lists) };
  const resized = await scope.host.patch<Pod>(refOf(host), patch, { type: 'strategic', subresource: 'resize' });
  // The subresource takes no annotations. A crash before this write only repeats the patch.
  return updateIfChanged(scope.host, resized, { metadata: recording(resized, sentValues(virtual, scope)) });
}
