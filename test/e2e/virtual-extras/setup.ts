import { beforeAll, expect } from 'vitest';
import { useWorld } from '../../support/world.ts';

export const world = useWorld({ targets: { host: {}, tenant: { explicitOnly: true } } });
export const host = world.targets.host;
export const virtual = world.targets.tenant;
export const hub = world.hub;

export const CONTROLLED_BY = 'vcluster.loft.sh/controlled-by';
export const BASE = { virtual: 'tenant', host: 'host', namespace: 'team' };

export async function configure(spec, reason?: string, name = 'vc') {
  await world.apply('VirtualCluster', name, { ...BASE, ...spec });
  return (await world.ready('VirtualCluster', name, reason)).status.conditions[0].message;
}

export async function expectQuiet() {
  const writes = () => world.members.flatMap((member) => member.writes());
  const ofControllers = () => writes().filter(({ path }) => !/leases|kubeferry-system/.test(path));
  await world.settle();
  const before = new Set(ofControllers());
  await world.resync();
  expect(ofControllers().flatMap((write) => (before.has(write) ? [] : `${write.method} ${write.path}`))).toEqual([]);
}

/** The next such write lands, and its handler hears only that the connection broke. */
export function loseReply(member: string, method: string, path: RegExp) {
  const lost = Promise.withResolvers<void>();
  const stop = world.targets[member].proxy.intercept((request) => {
    if (request.method !== method || !path.test(request.path)) return undefined;
    stop();
    lost.resolve();
    return 'lose-reply';
  });
  return lost.promise;
}

export function aDefinition(kind: string, scope = 'Namespaced') {
  const plural = `${kind.toLowerCase()}s`;
  const spec = {
    type: 'object',
    'x-kubernetes-preserve-unknown-fields': true,
    properties: { fixed: { type: 'string', 'x-kubernetes-validations': [{ rule: 'self == oldSelf' }] } },
  };
  const status = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
  const version = (name: string) => ({
    name,
    served: true,
    storage: name === 'v2',
    subresources: { status: {} },
    schema: { openAPIV3Schema: { type: 'object', properties: { spec, status } } },
  });
  return [
    `CustomResourceDefinition/${plural}.example.com`,
    { spec: { group: 'example.com', scope, names: { kind, plural }, versions: [version('v1'), version('v2')] } },
  ] as const;
}

export const custom = (kind: string, rest = {}) => ({ apiVersion: 'example.com/v1', kind, ...rest });
export const aService = (spec = {}) => ({ spec: { ports: [{ name: 'web', port: 80, targetPort: 8080 }], ...spec } });
export const ready = (ip: string) => ({ subsets: [{ addresses: [{ ip }], ports: [{ name: 'web', port: 8080 }] }] });

beforeAll(async () => {
  await host.create('Namespace/team');
  await host.create('Namespace/shared');
  await host.create('ServiceAccount/team/default');
  await virtual.create('ServiceAccount/default/default');
  await host.create(...aDefinition('Widget'));
  await host.create(...aDefinition('Report'));
  await host.create(...aDefinition('Region', 'Cluster'));
});
