import { describe, expect, onTestFinished, test } from 'vitest';
import { NAMESPACE } from '../../shared/api/object.ts';
import { namespaceMessage } from '../../shared/controllers/namespace/keys.ts';
import { createContextFactory } from '../../shared/runtime/context.ts';
import { eventually } from '../support/eventually.ts';
import { encoded, statusesOf } from '../support/objects.ts';
import { startProxy } from '../support/proxy.ts';
import { useWorld } from '../support/world.ts';

const world = useWorld({ targets: { east: { explicitOnly: true } } });
const { hub } = world;
const { east } = world.targets;
const targets = { names: ['east'] };

// This comes first, because it needs a wait queue that no other test has put timers in.
test("a NamespacePolicy's keys set no timer while a Target has spec.notReady, and run when it is unset", async () => {
  const selected = { metadata: { labels: { parked: 'yes' } } };
  await world.apply('NamespacePolicy', 'parked', {
    targets,
    selector: { matchLabels: selected.metadata.labels },
    nameLabel: 'name',
  });
  await world.ready('NamespacePolicy', 'parked');
  await hub.patch('Target/east', { spec: { notReady: 'it is being upgraded' } });
  const target = await world.ready('Target', 'east', 'ClusterNotReady');
  expect(statusesOf(target.status.conditions)).toEqual({ Ready: 'False' });
  await world.ready('NamespacePolicy', 'parked', 'ClusterNotReady');

  await east.create('Namespace/late', selected);
  await world.pipeline.services.queue.send([namespaceMessage('parked', 'east', 'late')]);
  await hub.has('NamespacePolicy/parked', { status: { troubles: { 'east/late': { kind: 'parked' } } } });
  // A key that polled would always be in one of the queues, or in a handler.
  await eventually(async () => {
    await world.settle();
    expect(await world.queueDepth('wait')).toBe(0);
    await world.settle();
    expect(await world.queueDepth('wait')).toBe(0);
  });
  expect((await east.get('Namespace/late')).metadata.labels).not.toHaveProperty('name');

  await hub.patch('Target/east', { spec: { notReady: null } });
  await east.has('Namespace/late', { metadata: { labels: { name: 'late' } } });
  await world.ready('NamespacePolicy', 'parked');
});

test("a request in flight ends when the context's signal is aborted, and the connection stays usable", async () => {
  const { services } = world.pipeline;
  const abort = new AbortController();
  const context = createContextFactory(services)(Number.POSITIVE_INFINITY, abort.signal);
  const clusters = [context.hub, await context.fleet.cluster((await context.targets()).get('east'))];
  const hanging = ({ path }) => path.endsWith('/namespaces/hanging');
  for (const { proxy } of [hub, east])
    onTestFinished(proxy.intercept((request) => (hanging(request) ? 'hang' : undefined)));

  const requests = clusters.map((cluster) => cluster.get({ ...NAMESPACE, name: 'hanging' }).catch((error) => error));
  await eventually(() => expect([hub, east].map(({ proxy }) => proxy.requests.some(hanging))).toEqual([true, true]));
  abort.abort();
  const outOfTime = { failure: 'Timeout', message: expect.stringContaining('ran out of time') };
  expect(await Promise.all(requests)).toMatchObject([outOfTime, outOfTime]);
  await expect(context.hub.get({ ...NAMESPACE, name: 'default' })).rejects.toMatchObject(outOfTime);
  expect(await services.hub.get({ ...NAMESPACE, name: 'default' })).toBeDefined();
});

describe.concurrent('Stalled and Reconciling are present only while they are true', () => {
  const source = { apiVersion: 'v1', kind: 'ConfigMap', name: 'source' };
  const manifests = '{apiVersion: v1, kind: ConfigMap, metadata: {name: addon, namespace: default}}';
  const virtual = { virtual: 'east', host: 'host', namespace: 'tenant' };

  /** For each kind: a spec that stalls, one that waits, and the change that makes it Ready. */
  const KINDS = {
    Target: {
      async prepare() {
        const proxy = await startProxy(hub);
        proxy.cut();
        await hub.create('Secret/kubeferry-system/cut', { data: encoded({ kubeconfig: proxy.kubeconfig }) });
        return proxy;
      },
      stalls: { explicitOnly: true, kubeconfigSecret: { name: 'missing' } },
      waits: { explicitOnly: true, kubeconfigSecret: { name: 'cut' } },
      mend: () => world.apply('Target', 'kstatus', { explicitOnly: true, hub: true }),
    },
    TargetSource: {
      async prepare() {
        const labels = { 'argocd.argoproj.io/secret-type': 'cluster' };
        await hub.create('Secret/default/empty', { metadata: { labels } });
      },
      stalls: { argoCD: { namespace: 'default' } },
      waits: { clusterAPI: { namespaces: ['*'] } },
      mend: () => world.apply('TargetSource', 'kstatus', { argoCD: {} }),
    },
    Sync: {
      stalls: { targets, sources: [source] },
      waits: { targets, sources: [{ ...source, namespace: 'default' }] },
      mend: () => hub.create('ConfigMap/default/source'),
    },
    Addon: {
      stalls: { targets, resources: [{ manifests: 'kind: [' }] },
      waits: { targets: { names: ['missing'] }, resources: [{ manifests }] },
      mend: () => world.apply('Addon', 'kstatus', { targets, resources: [{ manifests }] }),
    },
    NamespacePolicy: {
      stalls: { all: true, exclude: ['tenant'], hook: { name: 'missing' } },
      waits: { all: true, targets: { names: ['missing'] } },
      mend: () => world.apply('NamespacePolicy', 'kstatus', { all: true }),
    },
    VirtualCluster: {
      prepare: async () => void (await world.apply('Target', 'host', { hub: true })),
      stalls: { ...virtual, sync: ['nonsense'] },
      waits: virtual,
      mend: () => hub.create('Namespace/tenant'),
    },
  };

  test.each(Object.entries(KINDS))('for the kind %s', async (kind, { prepare, stalls, waits, mend }) => {
    const shows = (expected) =>
      eventually(async () => {
        const { metadata, status } = await world.get(kind, 'kstatus');
        const { Ready, Reconciling, Stalled } = statusesOf(status?.conditions);
        expect({ Ready, Reconciling, Stalled }, JSON.stringify(status)).toEqual(expected);
        expect(status.observedGeneration).toBe(metadata.generation);
      });
    await using _prepared = await prepare?.();
    await world.apply(kind, 'kstatus', stalls);
    await shows({ Ready: 'False', Stalled: 'True' });
    await world.apply(kind, 'kstatus', waits);
    await shows({ Ready: 'False', Reconciling: 'True' });
    await mend();
    await shows({ Ready: 'True' });
  });
});
