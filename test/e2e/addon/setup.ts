import { join } from 'node:path';
import { expect } from 'vitest';
import { eventually } from '../../support/eventually.ts';
import { objectRef, statusesOf } from '../../support/objects.ts';
import { ROOT } from '../../support/program.ts';
import { useWorld } from '../../support/world.ts';

export const HOOK_FILE = join(ROOT, 'test/support/fixtures/render-hook.ts');

export const world = useWorld({
  targets: { east: { labels: { env: 'prod', size: '3' } }, west: { labels: { env: 'dev', size: '1' } } },
  pipeline: { hooks: { files: { render: HOOK_FILE } } },
});

/** An Addon on east, in a namespace of its own name. */
export function addon(name, spec) {
  return world.apply('Addon', name, { targets: { names: ['east'] }, namespace: { name, create: true }, ...spec });
}

export { configMap, deployment, inline } from '../../support/manifests.ts';
export const mapIn = (namespace, name) => objectRef(`ConfigMap/${namespace}/${name}`);
export const messageOf = ({ status }) => status.conditions[0].message;

export function conditionsBecome(name, expected) {
  return eventually(async () => {
    const { status } = await world.get('Addon', name);
    expect(statusesOf(status?.conditions), JSON.stringify(status)).toMatchObject(expected);
    return status;
  });
}
