import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { addonKind } from '../../../shared/controllers/addon/index.ts';
import { createContextFactory } from '../../../shared/runtime/context.ts';
import { readHookInputs } from '../../../shared/runtime/hooks.ts';
import { forecast } from '../../../shared/views/forecast.ts';
import { statusesOf } from '../../support/objects.ts';
import { addon, configMap, HOOK_FILE, inline, mapIn, world } from './setup.ts';

test('a hook that fails or talks nonsense costs nothing, while one that does not apply closes its gate', async () => {
  const { east } = world.targets;
  const script = mapIn('default', 'script');
  const [made, user, plain] = ['from-hook', 'user', 'plain'].map((name) => mapIn('hooked', name));
  const resources = (name) => [
    { hook: { name, gate: true, objects: { script } } },
    inline(configMap('user', { endpoint: '${ENDPOINT}' })),
    inline(configMap('plain', { value: 'ours' })),
  ];
  await addon('hooked', { resources: resources('unnamed') });
  await world.ready('Addon', 'hooked', 'UnknownHook');
  expect(await east.api.get(plain)).toBeUndefined();

  await east.put(script, { data: { mode: 'work' } });
  await addon('hooked', { resources: resources('render') });
  const { status } = await world.ready('Addon', 'hooked');
  expect(statusesOf(status.byTarget[0].conditions).BackendReachable).toBe('True');
  const before = await Promise.all([made, user].map((ref) => east.api.get(ref)));
  expect(before.map(({ data }) => data)).toEqual([{ at: 'east' }, { endpoint: 'backend.example' }]);

  const hook = ['--hook', `render=${HOOK_FILE}`];
  const verified = await world.cli(['verify', 'addon/hooked', ...hook]);
  expect(verified, verified.stderr).toMatchObject({ code: 0, stdout: expect.stringContaining('current on 1 of 1') });
  const { apiVersion, kind, spec } = await world.get('Addon', 'hooked');
  const more = { ...spec, resources: [...spec.resources, inline(configMap('more', { at: '${ENDPOINT}' }))] };
  const input = JSON.stringify({ apiVersion, kind, metadata: { name: 'hooked' }, spec: more });
  const planned = await world.cli(['plan', '-f', '-', ...hook], { input });
  expect(planned.stdout, planned.stderr).toContain('Plan: 1 to create, 3 unchanged.');

  for (const [mode, reason] of [
    ['fail', 'BackendDown'],
    ['crash', 'HookFailed'],
    ['nonsense', 'HookReplyInvalid'],
  ]) {
    await east.put(script, { data: { mode } });
    await world.ready('Addon', 'hooked', reason);
  }
  await east.remove(plain);
  await east.has(plain, { data: { value: 'ours' } });
  expect(await Promise.all([made, user].map((ref) => east.api.get(ref)))).toEqual(before);

  await east.put(script, { data: { mode: 'absent' } });
  for (const ref of [made, user, plain]) await east.lacks(ref);
  const closed = await world.ready('Addon', 'hooked');
  expect(statusesOf(closed.status.byTarget[0].conditions)).toMatchObject({ Disabled: 'True', Degraded: 'False' });
  await world.remove('Addon', 'hooked');
});

test('hooks and downloads that hang leave the pass time to serve what is installed', async () => {
  const silent = createServer(() => {});
  await once(silent.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => silent.close().closeAllConnections());
  const repository = `http://127.0.0.1:${silent.address().port}`;
  const chart = (name) => ({ helm: { chart: { repository, name, version: '1.0.0' } } });
  const hook = { hook: { name: 'render', parameters: { hang: 'yes' } } };
  await addon('hanging', { resources: [inline(configMap('plain', { value: 'one' }))] });
  const installed = await world.ready('Addon', 'hanging');

  // A dry run takes the same steps as the pipeline, and can be given an earlier deadline.
  const resources = [hook, hook, chart('a'), chart('b'), inline(configMap('plain', { value: 'two' }))];
  const context = createContextFactory(world.pipeline.services)(Date.now() + 9000);
  const { results } = await forecast(addonKind, { ...installed, spec: { ...installed.spec, resources } }, context);
  expect(results.map(({ action, reason }) => reason ?? action)).toEqual([
    'change',
    'HookTimeout',
    'HookTimeout',
    'HelmTimeout',
    'HelmTimeout',
  ]);
  await world.remove('Addon', 'hanging');
});

test("a hook's optional input is absent when its kind is, but not when a broken API answers 404", async () => {
  const cluster = await world.pipeline.services.fleet.cluster(await world.get('Target', 'east'));
  const read = (ref) => readHookInputs(cluster, { input: { ...ref, optional: true } });
  expect(await read({ apiVersion: 'absent.example/v1', kind: 'Thing', name: 'any' })).toEqual({});
  const ref = mapIn('default', 'behind-a-404');
  expect(await read(ref)).toEqual({});
  const respond = { status: 404, body: '404 page not found' };
  onTestFinished(world.targets.east.proxy.intercept(({ path }) => (path.endsWith(ref.name) ? { respond } : undefined)));
  await expect(read(ref)).rejects.toMatchObject({ failure: 'KindNotServed' });
});
