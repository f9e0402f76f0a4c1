import { describe, expect, test } from 'vitest';
import { contestedFields } from '../../shared/manifests/compare.ts';
import { normalised } from '../../shared/manifests/normalise.ts';
import { readManifestsInTurns } from '../../shared/manifests/read.ts';
import { anObject } from '../support/builders.ts';
import { aPod } from '../support/objects.ts';

describe('repeated environment variables', () => {
  const listOf = (text) =>
    text.split(' ').map((item) => {
      const [name, value] = item.split('=');
      return value === '?' ? { name, valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } } : { name, value };
    });

  test.each([
    ['A=1 B=2', 'A=1 B=2'],
    ['A=1 B=2 A=3', 'B=2 A=3'],
    ['A=1 B=$(A) A=2 C=$(A)', 'B=1 A=2 C=$(A)'],
    ['PATH=/a PATH=$(PATH):/b PATH=$(PATH):/c', 'PATH=/a:/b:/c'],
    ['A=1 B=$$(A) A=2', 'B=$$(A) A=2'],
    ['A=? A=2', 'A=2'],
    ['A=? A=$(A)-suffix', 'A_SHADOWED_0=? A=$(A_SHADOWED_0)-suffix'],
  ])('%s becomes %s', (given, sent) => {
    const pod = anObject('Pod/apps/web', aPod({}, {}, { env: listOf(given) }));
    expect(normalised(pod).spec.containers[0].env).toEqual(listOf(sent));
  });

  test("a custom resource's lists are its own", () => {
    const resource = anObject('Deployment.example.com/apps/web', {
      spec: { template: aPod({}, {}, { env: listOf('A=1 A=2') }) },
    });
    expect(normalised(resource)).toEqual(resource);
  });
});

test('host aliases for one address are joined', () => {
  const hostAliases = ['a', 'b'].map((name) => ({ ip: '192.0.2.1', hostnames: [name] }));
  expect(normalised(anObject('Pod/apps/web', aPod({ hostAliases }))).spec.hostAliases).toEqual([
    { ip: '192.0.2.1', hostnames: ['a', 'b'] },
  ]);
});

test('a null that an API server has stored stays', () => {
  const resource = anObject('Widget.example.com/apps/w', { spec: { limit: null } });
  expect([normalised(resource, { keepNulls: true }).spec, normalised(resource).spec]).toEqual([{ limit: null }, {}]);
});

test('a contested key is given as an escaped JSON pointer', () => {
  const managedFields = [{ manager: 'kubeferry', operation: 'Apply', fieldsV1: { 'f:data': { 'f:ours': {} } } }];
  const desired = anObject('ConfigMap/apps/m', { data: { ours: '1' }, metadata: { annotations: { 'a/b': 'x' } } });
  const live = anObject('ConfigMap/apps/m', {
    data: { ours: '1' },
    metadata: { annotations: { 'a/b': 'y' }, managedFields },
  });
  expect(contestedFields(desired, live)).toEqual(['/metadata/annotations/a~1b']);
});

test('other work goes on while a large input is read', async () => {
  let turns = 0;
  const ticker = setInterval(() => turns++, 0);
  const keys = Array.from({ length: 50_000 }, (_, index) => `  key${index}: value\n`).join('');
  await expect(readManifestsInTurns(`data:\n${keys}`, 'large')).rejects.toThrow('more than 400000 tokens');
  clearInterval(ticker);
  expect(turns).toBeGreaterThan(0);
});
