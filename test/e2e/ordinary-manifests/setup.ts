import { expect, onTestFinished } from 'vitest';
import { API_VERSION } from '../../../shared/api/names.ts';
import { inline } from '../../support/manifests.ts';
import { useWorld } from '../../support/world.ts';

export const world = useWorld({
  targets: { east: { controllerManager: ['clusterrole-aggregation-controller'] }, oracle: { register: false } },
});
export const { hub } = world;
export const { east, oracle } = world.targets;

/** An Addon on east, in a namespace of its own name. It goes when the test ends. */
export async function addonIn(name: string, common = {}) {
  await east.put(`Namespace/${name}`);
  onTestFinished(() => world.remove('Addon', name));
  const specOf = (objects, spec) => ({
    targets: { names: ['east'] },
    namespace: { name },
    resources: [typeof objects === 'string' ? { manifests: objects } : inline(...objects)],
    ...common,
    ...spec,
  });
  const apply = (objects, spec = {}) => world.apply('Addon', name, specOf(objects, spec));
  const ready = (reason?: string) => world.ready('Addon', name, reason);
  const writes = () => east.writes().filter(({ path }) => path.includes(name)).length;
  return {
    apply,
    ready,
    writes,
    deliver: (objects, spec = {}) => apply(objects, spec).then(() => ready()),
    /** What `kubeferry plan` says of this edit. */
    async plan(objects, spec = {}) {
      const addon = { apiVersion: API_VERSION, kind: 'Addon', metadata: { name }, spec: specOf(objects, spec) };
      const { stdout, stderr } = await world.cli(['plan', '-f', '-', '-o', 'json'], { input: JSON.stringify(addon) });
      expect(stderr).toBe('');
      return JSON.parse(stdout).policies[0].results;
    },
    /** Nothing is left to do, in the eyes of `verify` and of a resync. */
    async isAtRest() {
      await world.settle();
      const before = writes();
      const [verified] = await Promise.all([world.cli(['verify', `addon/${name}`]), world.resync()]);
      expect(verified, verified.stdout).toMatchObject({ code: 0 });
      expect(writes(), 'writes after a resync').toBe(before);
    },
  };
}

export const containerOf = (workload) => workload.spec.template.spec.containers[0];
export const actionsOf = (results) => results.map(({ action }) => action);
export const pathsOf = (results) =>
  results.flatMap(({ fields = [] }) => fields.map(({ change, path }) => `${change} ${path}`));
export const secret = (name, content) => ({ apiVersion: 'v1', kind: 'Secret', metadata: { name }, ...content });
export const service = (name, spec) => ({ apiVersion: 'v1', kind: 'Service', metadata: { name }, spec });

/** A CRD for the kind Widget, with these fields in the spec of each version. */
export function widgetCrd(group: string, versions, more = {}) {
  const schemaOf = (properties) => ({
    openAPIV3Schema: { type: 'object', properties: { spec: { type: 'object', properties } } },
  });
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `widgets.${group}` },
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind: 'Widget', plural: 'widgets' },
      versions: Object.entries(versions).map(([name, fields], index, all) => ({
        name,
        served: true,
        storage: index === all.length - 1,
        schema: schemaOf(fields),
      })),
      ...more,
    },
  };
}

export const widget = (apiVersion, spec, metadata = {}) => ({
  apiVersion,
  kind: 'Widget',
  metadata: { name: 'w', ...metadata },
  spec,
});
