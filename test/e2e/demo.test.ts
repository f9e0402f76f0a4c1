import { existsSync } from 'node:fs';
import { expect, test } from 'vitest';
import { startCli } from '../support/cli-process.ts';
import { eventually } from '../support/eventually.ts';
import { runProgram } from '../support/program.ts';

test('the demo shows every step and exits 0', async () => {
  const demo = startCli(['demo']);
  expect([await demo.ended, demo.output.stderr]).toEqual([0, '']);
  expect(demo.output.stdout.match(/^ {2}ok +[\d.]+ m?s {2}/gm)).toHaveLength(8);
});

test('the sandbox serves the quickstart, and Ctrl-C leaves no process and no file behind', async () => {
  const sandbox = startCli(['sandbox']);
  await sandbox.prints(/The sandbox is ready/);
  const advice = sandbox.output.stdout.match(/^ {2}(export|kubectl) .*/gm);
  const script = [
    ...advice.slice(0, 2),
    'kubectl wait sync api-token --for=condition=Ready --timeout=120s',
    ...advice.slice(2),
  ];
  expect(await runProgram('bash', ['-ec', script.join('\n')])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/api-token +Opaque/),
  });

  const [, directory] = /KUBECONFIG=(\S+)\/clusters\/hub/.exec(sandbox.output.stdout);
  const servers = async () =>
    (await runProgram('ps', ['-eww', '-o', 'args'])).stdout.split('\n').filter((line) => line.includes(directory));
  expect((await servers()).length).toBeGreaterThan(4);
  expect(await sandbox.pressCtrlC()).toBe(0);
  await eventually(async () => expect([await servers(), existsSync(directory)]).toEqual([[], false]));
});
