import { expect, test } from 'vitest';
import { SYSTEM_NAMESPACE } from '../../../shared/api/names.ts';
import { objectRef, statusesOf } from '../../support/objects.ts';
import { addon, configMap, deployment, inline, mapIn, messageOf, world } from './setup.ts';

test('variables come from the Addon, the Target and watched objects, and an unset one writes nothing', async () => {
  const { east } = world.targets;
  const facts = mapIn('default', 'facts');
  const app = deployment('app');
  const spec = (extra = {}) => ({
    variables: { TRICKY: 'a: b\n---\n"$${X}', ZONE: 'none' },
    overrides: [
      { targets: { selector: { matchLabels: { env: 'prod' } } }, variables: { ZONE: '${target.labels.env}-a' } },
    ],
    variablesFrom: [{ name: 'REGION', object: facts, field: '/data/region' }],
    resources: [
      inline(configMap('out', { all: '${REGION} ${ZONE} $(KEPT) $${KEPT}', tricky: '${TRICKY}', ...extra }), {
        ...app,
        spec: { ...app.spec, replicas: '${target.labels.size:int}' },
      }),
      { ...inline(configMap('script', { run: 'echo ${HOME:-/}' })), substitute: false },
    ],
  });
  await addon('variables', spec());
  expect(messageOf(await world.ready('Addon', 'variables', 'VariableMissing'))).toContain(
    'ConfigMap default/facts on east',
  );
  await east.put(facts, { data: { region: '${ZONE}' } });
  await world.ready('Addon', 'variables');
  const out = mapIn('variables', 'out');
  expect((await east.api.get(out)).data).toEqual({ all: '${ZONE} prod-a $(KEPT) ${KEPT}', tricky: 'a: b\n---\n"${X}' });
  expect((await east.api.get(objectRef('Deployment/variables/app'))).spec.replicas).toBe(3);
  expect((await east.api.get(mapIn('variables', 'script'))).data.run).toBe('echo ${HOME:-/}');
  await east.put(facts, { data: { region: 'north' } });
  const current = await east.has(out, { data: { all: 'north prod-a $(KEPT) ${KEPT}' } });

  await addon('variables', spec({ more: '${TYPO}' }));
  const failed = await world.ready('Addon', 'variables', 'VariableUnset');
  expect(messageOf(failed)).toContain('spec.resources[0] on east: ConfigMap out: ${TYPO} is not set');
  expect(statusesOf(failed.status.conditions).Degraded).toBe('True');
  expect(await east.api.get(out)).toEqual(current);
  await world.remove('Addon', 'variables');
});

test('a variable from a Secret is delivered, but is in no status, log, Event or Delivery when a server echoes it', async () => {
  const { east } = world.targets;
  const value = 'Hunter2!';
  const secret = objectRef(`Secret/${SYSTEM_NAMESPACE}/api-key`);
  await world.hub.put(secret, { stringData: { key: value } });
  const withObject = (object) =>
    addon('hidden', {
      variablesFrom: [{ name: 'KEY', cluster: 'Hub', object: secret, field: '/data/key' }],
      resources: [inline(object)],
    });
  await withObject(configMap('out', { key: '${KEY}' }));
  await east.has(mapIn('hidden', 'out'), { data: { key: value } });

  // The server quotes one part of an invalid value, which no search for the whole string would find.
  const service = {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name: 'out' },
    spec: { type: 'ExternalName', externalName: '${KEY}.' },
  };
  await withObject(service);
  const refused = await world.ready('Addon', 'hidden', 'Invalid');
  expect(messageOf(refused)).toContain('spec.externalName');
  await withObject(configMap('${KEY}'));
  await world.ready('Addon', 'hidden', 'SecretExposed');
  const shown = JSON.stringify([
    refused,
    world.logs,
    await world.hub.kubectl(['get', 'addons,deliveries,events', '-A', '-o', 'json']),
  ]);
  for (const form of [value, btoa(value)]) expect(shown).not.toContain(form);
  await world.remove('Addon', 'hidden');
});
