import { onTestFinished } from 'vitest';
import { configMap } from '../../support/manifests.ts';
import { useWorld } from '../../support/world.ts';

export const world = useWorld({ targets: { east: {}, west: {} } });
export const { hub } = world;
export const { east, west } = world.targets;

export const file = (name, data = {}) => JSON.stringify(configMap(name, data));
export const messageOf = (policy) => policy.status.conditions.find(({ type }) => type === 'Ready').message;

/** An Addon on both targets, in a namespace of its own name. It goes when the test ends. */
export function addon(name: string, resources: object[], spec = {}) {
  onTestFinished(() => world.remove('Addon', name));
  const common = { targets: { names: ['east', 'west'] }, namespace: { name, create: true } };
  return world.apply('Addon', name, { ...common, resources, ...spec });
}
