import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, describe, expect, test } from 'vitest';
import { revisionOf } from '../../infra/controllers/compile.ts';
import { loadControllers } from '../../infra/controllers/load.ts';
import { crdOf } from '../../infra/kubernetes/crd.ts';
import { createTempDirectory } from '../../infra/local/temp-directory.ts';
import { userControllers } from '../../shared/controllers/table.ts';
import { defineController, render, z } from '../../shared/controllers/user/index.ts';

const temp = createTempDirectory();
afterAll(() => temp.remove());
afterEach(() => void userControllers.splice(0));

let files = 0;
function fileWith(code, extension = 'ts') {
  const path = join(temp.path, `controller ${files++}.${extension}`);
  writeFileSync(path, code);
  return path;
}

const defining = (options = '') => `import { defineController, z } from 'kubeferry/controller';
  export default defineController({
    apiVersion: 'example.com/v1', kind: 'Team', spec: z.object({}), desiredState: () => [], ${options}
  });`;

describe('loading', () => {
  test('the example gives a CRD with its own fields and the policy fields', async () => {
    await loadControllers(['examples/controller/team.ts']);
    const { metadata, spec } = crdOf(userControllers[0].definition);
    expect(metadata.name).toBe('teams.example.com');
    expect(spec.versions[0].schema.openAPIV3Schema.properties.spec.properties).toMatchObject({
      cpu: { type: 'string', default: '4', description: "The team's CPU quota on each cluster." },
      targets: { type: 'object' },
      rollout: { type: 'object' },
    });
  });

  test.each([
    ['JavaScript', defining(), 'js'],
    ['a BOM and CRLF', `\uFEFF${defining().replaceAll('\n', '\r\n')}`, 'ts'],
    ['an enum', `enum Size { Small }\n${defining()}`, 'mts'],
  ])('a file with %s loads', async (_name, code, extension) => {
    await loadControllers([fileWith(code, extension)]);
    expect(userControllers.map(({ definition }) => definition.kind)).toEqual(['Team']);
  });

  test.each([
    ['export default {', /does not compile: .*:1:17/],
    ["import 'no-such-package';", /Could not resolve "no-such-package"/],
    ["throw new Error('no token');", /no token/],
    ['export const other = 1;', /exports no controller/],
    [defining("kind: 'Sync',"), /clashes with Sync of kubeferry.dev/],
    [defining("apiVersion: 'v1',"), /apiVersion: must be a domain and a version/],
    [defining("apiVersion: 'kubeferry.dev/v1',"), /use a domain of your own/],
    [defining('spec: z.object({ targets: z.string() }),'), /spec.targets: kubeferry adds this field/],
    [defining('spec: z.object({ when: z.date() }),'), /cannot become a CRD/],
    [defining('reconcile() {},'), /exactly one of desiredState and reconcile/],
  ])('bad file %# is refused, by name', async (code, message) => {
    const file = fileWith(code);
    const error = await loadControllers([file]).catch((thrown) => thrown);
    expect(error.message).toMatch(message);
    expect(error.message).toContain(file);
    expect(userControllers).toEqual([]);
  });

  test('a missing file, and two files with one kind, are refused', async () => {
    await expect(loadControllers(['absent.ts'])).rejects.toThrow('controller absent.ts: there is no such file');
    await expect(loadControllers([fileWith(defining()), fileWith(defining())])).rejects.toThrow('clashes with Team');
  });

  test('the revision follows the code, and not its comments or its place', () => {
    const revision = revisionOf(fileWith(defining()));
    expect(revisionOf(fileWith(`// A note.\n${defining()}`))).toBe(revision);
    expect(revisionOf(fileWith(defining("plural: 'crews',")))).not.toBe(revision);
  });
});

describe('render', () => {
  const spec = z.object({ cpu: z.string().default('4') });
  const returning = (desiredState) =>
    render(defineController({ apiVersion: 'example.com/v1', kind: 'Team', spec, desiredState }), {
      metadata: { name: 'a' },
      spec: {},
    });
  const map = (data) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'a' }, data });

  test('it fills in defaults', async () => {
    expect(await returning(async ({ object }) => [map({ cpu: object.spec.cpu })])).toEqual([map({ cpu: '4' })]);
  });

  test.each([
    [() => undefined, 'returned nothing; return an array'],
    [() => [[map({})]], 'a bad item at index 0'],
    [() => [{ ...map({}), metadata: {} }], 'metadata.name is missing'],
    [() => [map({ late: Promise.resolve('') })], '"late" is a Promise'],
    [() => Promise.reject(new Error('no directory')), 'threw: no directory'],
  ])('bad result %# is an error, and never an empty list', async (desiredState, message) => {
    await expect(returning(desiredState)).rejects.toThrow(message);
  });
});
