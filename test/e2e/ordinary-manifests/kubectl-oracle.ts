import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { configMap, deployment, inline } from '../../support/manifests.ts';
import { addonIn, east, oracle, secret, service } from './setup.ts';

const SEED = Number(process.env.KUBEFERRY_SEED ?? 1);
const SEQUENCES = Number(process.env.KUBEFERRY_SEQUENCES ?? 24);
const VERSIONS = 4;

const some = (fields) => fc.record(fields, { requiredKeys: [], noNullPrototype: true });
const oneOf = (...values) => fc.constantFrom(...values);
const texts = some({ a: oneOf('1', '', null), b: oneOf('2', 'two'), c: oneOf('3') });
const fromField = { valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } };

const container = some({
  env: fc
    .tuple(oneOf({ value: '1' }, { value: '' }, fromField), fc.boolean())
    .map(([first, more]) => [{ name: 'A', ...first }, ...(more ? [{ name: 'B', value: '2' }] : [])]),
  ports: oneOf(
    [{ name: 'http', containerPort: 80 }],
    [
      { name: 'http', containerPort: 8080 },
      { containerPort: 53, protocol: 'UDP' },
    ],
  ),
  livenessProbe: oneOf(
    { httpGet: { port: 80 } },
    { tcpSocket: { port: 80 }, periodSeconds: 5 },
    { exec: { command: ['true'] } },
  ),
  resources: oneOf({ requests: { cpu: 0.5 } }, { limits: { memory: '1024Mi' } }, {}, null),
  args: oneOf(['-v'], []),
});

const pod = some({
  nodeSelector: oneOf({ disk: 'ssd' }, { zone: 'a' }),
  serviceAccountName: oneOf('one', 'two'),
  volumes: oneOf(
    [{ name: 'data', emptyDir: {} }],
    [{ name: 'data', secret: { secretName: 's' } }],
    [{ name: 'data', configMap: { name: 'm' } }],
  ),
  tolerations: oneOf([{ operator: 'Exists' }], []),
});

const workload = (kind, spec) =>
  fc.tuple(container, pod, spec).map(([own, podSpec, more]) => {
    const { metadata, spec: base } = deployment(kind.toLowerCase(), own);
    Object.assign(base.template.spec, podSpec);
    return { apiVersion: 'apps/v1', kind, metadata, spec: { ...base, ...more } };
  });

const ports = oneOf(
  [{ name: 'http', port: 80 }],
  [
    { name: 'http', port: 81, targetPort: 'http' },
    { name: 'dns', port: 53, protocol: 'UDP' },
  ],
);

const version = fc.tuple(
  workload(
    'Deployment',
    some({ replicas: oneOf(0, 3), strategy: oneOf({ type: 'Recreate' }, { rollingUpdate: { maxSurge: 2 } }) }),
  ),
  workload(
    'StatefulSet',
    some({ updateStrategy: oneOf({ type: 'OnDelete' }, { type: 'RollingUpdate', rollingUpdate: { partition: 1 } }) }),
  ),
  fc
    .tuple(
      ports,
      some({
        type: oneOf('ClusterIP', 'NodePort'),
        sessionAffinity: oneOf('ClientIP', 'None'),
        selector: oneOf({ a: '1' }, { b: '2' }),
      }),
    )
    .map(([list, spec]) => service('web', { ports: list, ...spec })),
  fc.tuple(texts, texts).map(([data, labels]) => configMap('m', data, { labels })),
  texts.map((stringData) => secret('s', { stringData })),
);

/** Without what each cluster assigns for itself, and without the two tools' own records. */
function contentOf({ kind, metadata, status: _status, ...content }) {
  const labels = Object.entries(metadata.labels ?? {}).filter(([key]) => !key.startsWith('kubeferry.dev/'));
  const assigned = (key, value) => (['clusterIP', 'clusterIPs', 'nodePort'].includes(key) ? undefined : value);
  return JSON.parse(JSON.stringify({ kind, labels, ...content }, assigned));
}

const named = (objects, index) =>
  objects.map((object) => ({ ...object, metadata: { ...object.metadata, name: `${object.metadata.name}-${index}` } }));

describe('beside kubectl on a second API server', () => {
  // All sequences take each step together, so that kubectl and the pipeline run once for a step.
  test(`sequences of edits end as a fresh apply of the last version does (seed ${SEED})`, async () => {
    const sequences = await fc.sample(fc.array(version, { minLength: VERSIONS, maxLength: VERSIONS }), {
      seed: SEED,
      numRuns: SEQUENCES,
    });
    const step = (at, only = () => true) =>
      sequences.flatMap((versions, index) => (only(index) ? named(versions[at], index) : []));
    const addon = await addonIn('oracle', { existing: 'Overwrite' });
    const apply = (member, objects, ...flags) =>
      member.kubectl(['apply', '-n', 'oracle', '-f', '-', ...flags], inline(...objects).manifests);
    await apply(
      east,
      step(0, (index) => index % 3 === 1),
    );
    await apply(
      east,
      JSON.parse(
        JSON.stringify(
          step(0, (index) => index % 3 === 2),
          (_key, value) => value ?? undefined,
        ),
      ),
      '--server-side',
    );
    await oracle.put('Namespace/oracle');

    for (let at = 1; at < VERSIONS; at++) {
      await addon.deliver(step(at));
      const expected = JSON.parse(await apply(oracle, step(at), '--dry-run=server', '-o', 'json')).items;
      for (const object of expected)
        expect(contentOf(await east.get(object)), `${object.metadata.name}, version ${at}`).toEqual(contentOf(object));
    }
    await addon.isAtRest();
  });
});
