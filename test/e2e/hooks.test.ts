import { utimes, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { parseHookFlags } from '../../infra/local/hook-files.ts';
import { type HookServer, startHookServer } from '../../infra/local/hook-server.ts';
import { createTempDirectory, type TempDirectory } from '../../infra/local/temp-directory.ts';
import { defineHook } from '../../shared/api/define-hook.ts';
import { problemOf } from '../../shared/kube/problem.ts';
import { Hooks } from '../../shared/runtime/hooks.ts';
import { startGate } from '../support/tcp-gate.ts';

const FILE = join(import.meta.dirname, '../support/fixtures/scripted-hook.ts');
const PASSWORD = 'hunter2 & more';
const login = {
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name: 'login' },
  data: { 'login.yaml': btoa(`auth:\n  user: me\n  password: ${PASSWORD}\n`) },
};
const request = (parameters = {}) => ({
  policy: 'demo',
  target: { name: 'east', labels: {} },
  parameters,
  objects: { login },
});

const logged = [];
const record = (...line) => logged.push(line);
const log = { debug: record, info: record, warn: record, error: record };
let server: HookServer;
let temp: TempDirectory;

beforeAll(async () => {
  temp = createTempDirectory();
  server = await startHookServer({ files: { scripted: FILE, edited: join(temp.path, 'edited.mjs') }, log });
});
afterAll(() => Promise.all([server.stop(), temp.remove()]));

const render = (parameters, hooks = server.hooks, name = 'scripted') => hooks.call(name, 'render', request(parameters));
const problem = (...args) => render(...args).then(() => expect.unreachable(), problemOf);

test('a hook gets its inputs, and its objects come back whole while its conditions lose the Secret', async () => {
  expect(await render()).toEqual({
    version: 1,
    result: 'Done',
    objects: [{ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'east' }, stringData: { password: PASSWORD } }],
    variables: { PADDING: '' },
    conditions: [{ type: 'LoggedIn', status: 'True', reason: 'Accepted', message: 'with [hidden]' }],
  });
});

test('"not applicable" is an answer and a failure is a problem, and neither repeats a Secret', async () => {
  const hidden = '[hidden] [hidden]= [hidden] [hidden]';
  expect(await render({ do: 'decline' })).toMatchObject({
    result: 'NotApplicable',
    reason: 'NothingHere',
    message: `no service for ${hidden}`,
  });
  expect(await problem({ do: 'fail' })).toMatchObject({
    kind: 'waiting',
    reason: 'LoginRefused',
    message: `hook scripted failed: the password was refused: ${hidden}`,
  });
  expect(await problem({ do: 'give up' })).toMatchObject({ kind: 'stalled', reason: 'BadLogin' });
});

test('the words of a thrown error reach neither the problem nor the log, which says where it was thrown', async () => {
  const thrown = await problem({ do: 'throw' });
  expect(thrown).toMatchObject({ kind: 'waiting', reason: 'HookFailed' });
  expect(JSON.stringify([thrown, logged])).not.toMatch(/hunter2|2retnuh/);
  expect(logged.at(-1)[1]).toMatchObject({
    errorType: 'TypeError',
    at: expect.stringMatching(/scripted-hook\.ts:\d+$/),
  });
});

test('a hook that exits fails that call alone', async () => {
  expect(await problem({ do: 'exit' })).toMatchObject({ reason: 'HookFailed' });
  expect(await render()).toMatchObject({ result: 'Done' });
});

test('a hook that never answers times out', async () => {
  await using impatient = await startHookServer({ files: { scripted: FILE }, timeoutSeconds: 1, log });
  expect(await problem({ do: 'loop' }, impatient.hooks)).toMatchObject({ kind: 'waiting', reason: 'HookTimeout' });
});

test.each([
  ['nothing', null, 'the reply: '],
  ['text', PASSWORD, 'the reply: '],
  ['an unknown result', { version: 1, result: PASSWORD }, 'result: must be Done, NotApplicable or Failed'],
  ['another version', { version: 2, result: 'Done', objects: [] }, 'version: must be 1'],
  ['no list of objects', { version: 1, result: 'Done' }, 'objects: '],
  ['half an object', { version: 1, result: 'Done', objects: [{ apiVersion: 'v1' }] }, 'objects.0: kind is missing'],
  ['a bad variable', { version: 1, result: 'Done', objects: [], variables: { [PASSWORD]: '' } }, 'variables: a key'],
])('a reply of %s is refused', async (_name, reply, cause) => {
  const { reason, message } = await problem({ reply: JSON.stringify(reply) });
  expect(reason).toBe('HookReplyInvalid');
  expect(message).toContain(cause);
  expect(message).not.toContain('hunter2');
});

test.each([5, 7])('a reply of %i MiB is refused', async (size) => {
  expect((await problem({ padding: String(size << 20) })).message).toContain('larger than 4 MiB');
});

test.each(['other', 'constructor'])('hook "%s" is not one that the installation names', async (name) => {
  expect(await problem({}, server.hooks, name)).toMatchObject({ kind: 'stalled', reason: 'UnknownHook' });
});

test('the local server refuses a caller without its key', async () => {
  const credentials = { accessKeyId: 'other', secretAccessKey: 'other' };
  const client = { endpoint: server.endpoint, region: 'local', credentials };
  const stranger = new Hooks({ functions: { scripted: 'scripted' }, client });
  expect((await problem({}, stranger)).message).toContain('could not be invoked (AccessDeniedException)');
  stranger.close();
});

test('a hook outside any package finds the helper, and is loaded again when edited, also after a version that did not load', async () => {
  const file = join(temp.path, 'edited.mjs');
  const save = (text, time) => writeFile(file, text).then(() => utimes(file, time, time));
  const saying = (message) =>
    `import { defineHook, notApplicable } from 'kubeferry/hook';
    export const handler = defineHook({ render: () => notApplicable('No', '${message}') });`;
  await save(saying('first'), 1);
  expect(await render({}, server.hooks, 'edited')).toMatchObject({ message: 'first' });
  await save('export const', 2);
  expect(await problem({}, server.hooks, 'edited')).toMatchObject({ reason: 'HookFailed' });
  expect(logged.at(-1)[1].error).toContain('edited.mjs: SyntaxError');
  await save(saying('second'), 3);
  expect(await render({}, server.hooks, 'edited')).toMatchObject({ message: 'second' });
});

test('defineHook refuses another version of the contract, and an action that the hook lacks', async () => {
  const handler = defineHook({});
  expect(await handler({ ...request(), version: 2, action: 'render' })).toMatchObject({ reason: 'InvalidRequest' });
  expect(await handler({ ...request(), version: 1, action: 'render' })).toMatchObject({ reason: 'UnsupportedAction' });
});

test('--hook takes NAME=FILE', () => {
  expect(parseHookFlags([`mine=${FILE}`])).toEqual({ mine: FILE });
  expect(() => parseHookFlags([FILE])).toThrow('write it as NAME=FILE');
  expect(() => parseHookFlags([`My/Hook=${FILE}`])).toThrow('the name must be lower-case');
  expect(() => parseHookFlags([`mine=${FILE}.missing`])).toThrow('there is no such file');
  expect(() => parseHookFlags([`mine=${FILE}`, `mine=${FILE}`])).toThrow('given twice');
});

test('each call has a connection of its own, since Lambda drops those that are idle', async () => {
  using gate = await startGate(server.endpoint);
  const credentials = { accessKeyId: 'test', secretAccessKey: 'test' };
  const client = { endpoint: gate.endpoint, region: 'us-east-1', credentials };
  const stranger = new Hooks({ functions: { scripted: 'scripted' }, client });
  for (let call = 0; call < 3; call++) expect((await problem({}, stranger)).message).toContain('AccessDenied');
  stranger.close();
  expect(gate.connections).toBe(3);
});
