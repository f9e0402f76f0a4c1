import type { V1NodeStatus, V1Taint } from '@kubernetes/client-node';
import type { Labels } from '../../../api/object.ts';
import { fieldEquals } from '../../../api/selector.ts';
import { updateIfChanged } from '../../../kube/writes.ts';
import { NODE, type Node, POD, type Pod } from '../kinds.ts';
import { mergeTracked } from '../maps.ts';
import { MANAGED_ANNOTATIONS, MANAGED_LABELS, vcluster } from '../marks.ts';
import { enforcedTolerations } from '../pods/placement.ts';
import { isFinished } from '../pods/status.ts';
import type { Scope } from '../scope.ts';
import { roomLeft } from './allocatable.ts';
import { fakeAddresses, KUBELET_PORT, NOT_READY } from './fake.ts';

/** The host's taints as last seen, so that one the host lifts can be told from one the tenant added. */
const ORIGINAL_TAINTS = vcluster('original-taints');

const INTERNAL_ADDRESSES = ['Hostname', 'InternalIP', 'InternalDNS'];

/** A copy of the host's Node, on which the tenant's own labels, annotations and taints survive. */
export async function writeRealNode(host: Node, existing: Node | undefined, scope: Scope): Promise<void> {
  const status = await nodeStatus(host, existing, scope);
  const node =
    existing ?? (await scope.virtual.create<Node>({ ...NODE, ...syncedFields(host, undefined, scope), status }));
  const updated = await updateIfChanged(scope.virtual, node, syncedFields(host, node, scope));
  await updateIfChanged(scope.virtual, updated, { status }, 'status');
}

function syncedFields(host: Node, virtual: Node | undefined, scope: Scope) {
  const { labels: ownLabels = {}, annotations: all = {} } = virtual?.metadata ?? {};
  const { [MANAGED_LABELS]: trackedLabels, [MANAGED_ANNOTATIONS]: tracked, [ORIGINAL_TAINTS]: original, ...own } = all;
  const labels = mergeTracked(host.metadata.labels ?? {}, ownLabels, trackedLabels);
  const merged = mergeTracked(host.metadata.annotations ?? {}, own, tracked);
  const hostTaints = host.spec.taints ?? [];
  const annotations: Labels = {
    ...merged.merged,
    [MANAGED_LABELS]: labels.keys,
    [MANAGED_ANNOTATIONS]: merged.keys,
    [ORIGINAL_TAINTS]: JSON.stringify(hostTaints.map((taint) => JSON.stringify(taint))),
  };
  const fromHost = [...hostTaints, ...parseTaints(original)];
  const added = (virtual?.spec.taints ?? []).filter(
    ({ key, effect }) => key !== NOT_READY && !fromHost.some((taint) => taint?.key === key && taint.effect === effect),
  );
  const taints = [...hostTaints, ...added].filter((taint) => !alwaysTolerated(taint, scope));
  return { metadata: { name: host.metadata.name, labels: labels.merged, annotations }, spec: { ...host.spec, taints } };
}

/** The tenant can edit the annotation, so it may hold anything. */
function parseTaints(text = '[]'): (V1Taint | null)[] {
  try {
    return (JSON.parse(text) as string[]).map((taint) => JSON.parse(taint));
  } catch {
    return [];
  }
}

function alwaysTolerated(taint: V1Taint, scope: Scope): boolean {
  return enforcedTolerations(scope).some((toleration) =>
    (['key', 'value', 'effect'] as const).every((field) => !toleration[field] || toleration[field] === taint[field]),
  );
}

async function nodeStatus(host: Node, virtual: Node | undefined, scope: Scope): Promise<V1NodeStatus> {
  const { name } = host.metadata;
  const { clearImages, fakeKubelets = true } = scope.spec.nodes ?? {};
  const status = { ...host.status };
  if (clearImages) status.images = undefined;
  if (fakeKubelets) {
    const external = status.addresses?.filter(({ type }) => !INTERNAL_ADDRESSES.includes(type)) ?? [];
    status.addresses = [...(await fakeAddresses(name, scope)), ...external];
    status.daemonEndpoints = { kubeletEndpoint: { Port: KUBELET_PORT } } as V1NodeStatus['daemonEndpoints'];
  }
  if (scope.spec.scheduler) {
    const pods = await scope.host.list<Pod>({ ...POD, fieldSelector: fieldEquals('spec.nodeName', name) });
    const foreign = pods.filter((pod) => !isFinished(pod) && !scope.translate.isMarked(pod));
    status.capacity = { ...virtual?.status?.capacity, ...status.capacity };
    status.allocatable = { ...virtual?.status?.allocatable, ...roomLeft(status.allocatable ?? {}, foreign) };
  }
  return status;
}
