import { fieldEquals, matchesSelector } from '../../../api/selector.ts';
import type { Query } from '../../../kube/cluster.ts';
import { deleteObject } from '../../../kube/writes.ts';
import { NODE, type Node, POD, type Pod, SERVICE } from '../kinds.ts';
import { controlledElsewhere } from '../marks.ts';
import { isName } from '../names.ts';
import type { Plan } from '../plan.ts';
import { OWNER_SET_KIND, ownerSetKind } from '../pods/metadata.ts';
import { enforcedSelector } from '../pods/placement.ts';
import { isFinished } from '../pods/status.ts';
import { anyMatch, type Scope } from '../scope.ts';
import { type Row, type Side, type SyncerWatch, syncerMessage, watchAll } from '../syncer.ts';
import type { Key } from '../translator.ts';
import { NODE_LABEL, removeNodeService, writeFakeNode } from './fake.ts';
import { writeRealNode } from './real.ts';

/** A busy node's pods come and go in bursts, and each check for remaining pods costs a list. */
const POD_DEBOUNCE = { quietMs: 100, maxMs: 1000 };

export function nodes(plan: Plan): ReturnType<Row> {
  const { translate, spec, syncers } = plan;
  const real = syncers.has('nodes');
  const watches: SyncerWatch[] = [
    watchAll('virtual', NODE),
    podWatch('virtual', { ...POD, metadataOnly: false }),
    // The virtual scheduler must know how much room every host pod leaves.
    podWatch('host', spec.scheduler ? POD : translate.hostQuery(POD, false)),
  ];
  if (real) watches.push(watchAll('host', NODE));
  if (spec.nodes?.fakeKubeletIPs) {
    watches.push({
      side: 'host',
      query: { ...translate.hostQuery(SERVICE), namespace: spec.namespace },
      keys: ({ metadata }) => [metadata.annotations?.[NODE_LABEL]].filter(isName).map((name) => ({ name })),
    });
  }
  return { watches, hostKinds: spec.nodes?.fakeKubeletIPs ? [SERVICE] : [], reconcile };
}

function podWatch(side: Side, query: Query): SyncerWatch {
  return {
    side,
    query,
    keys: (pod) => [(pod as Pod).spec.nodeName].filter(isName).map((name) => ({ name, debounce: POD_DEBOUNCE })),
    fingerprint: (pod) => `${pod.metadata.uid}/${(pod as Pod).spec.nodeName}/${isFinished(pod as Pod)}`,
  };
}

async function reconcile(scope: Scope, { name }: Key): Promise<void> {
  const real = scope.syncers.has('nodes');
  const [virtual, host] = await Promise.all([
    scope.virtual.get<Node>({ ...NODE, name }),
    real ? scope.host.get<Node>({ ...NODE, name }) : undefined,
  ]);
  if (controlledElsewhere(virtual)) return;
  if (!(await (real ? host && isShown(host, scope) : isNeeded(name, scope)))) {
    await removeNodeService(name, scope);
    if (virtual) await deleteObject(scope.virtual, virtual);
    return;
  }
  await (host ? writeRealNode(host, virtual, scope) : writeFakeNode(name, virtual, scope));
  if (!virtual) await wakePods(name, scope);
}

async function isShown({ metadata }: Node, scope: Scope): Promise<boolean> {
  const { all, selector } = scope.spec.nodes ?? {};
  if (all || (selector ? matchesSelector({ matchLabels: selector }, metadata.labels) : scope.spec.scheduler))
    return true;
  return !enforcedSelector(scope) && isNeeded(metadata.name, scope);
}

/** A DaemonSet puts a pod on every node, so its pods would keep each one for ever. */
async function isNeeded(name: string, { virtual, host, translate }: Scope): Promise<boolean> {
  const fieldSelector = fieldEquals('spec.nodeName', name);
  const onHost = await anyMatch(
    host,
    { ...translate.hostQuery(POD), fieldSelector },
    (pod) => translate.isMarked(pod) && pod.metadata.annotations?.[OWNER_SET_KIND] !== 'DaemonSet',
  );
  return (
    onHost ||
    anyMatch(virtual, { ...POD, fieldSelector, metadataOnly: true }, (pod) => ownerSetKind(pod) !== 'DaemonSet')
  );
}

/** Queues the pods that wait for this Node, so that they are bound before their retry timers fire. */
async function wakePods(name: string, scope: Scope): Promise<void> {
  const pods = await scope.host.list({
    ...scope.translate.hostQuery(POD),
    fieldSelector: fieldEquals('spec.nodeName', name),
  });
  const keys = pods.flatMap((pod) => scope.translate.virtualKey(pod) ?? []);
  await scope.context.queue.send(keys.map((key) => syncerMessage(scope, 'pods', key)));
}
