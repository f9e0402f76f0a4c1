import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { eventually } from './eventually.ts';
import { ROOT } from './program.ts';

/** A command that stays up, in a process group of its own, as a terminal would start it. It ends with the test. */
export function startCli(args: string[], env = {}) {
  const child = spawn(process.execPath, [join(ROOT, 'cli', 'kubeferry.js'), ...args], {
    cwd: ROOT,
    env: { ...process.env, ...env },
    detached: true,
  });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) child[name].on('data', (text) => (output[name] += text));
  const ended = once(child, 'close').then(([code]) => code);
  onTestFinished(() => void child.kill('SIGKILL'));
  return {
    pid: child.pid,
    output,
    ended,
    prints: (pattern) =>
      eventually(() => expect(output.stdout + output.stderr).toMatch(pattern), { timeoutMs: 180_000 }),
    pressCtrlC() {
      process.kill(-child.pid, 'SIGINT');
      return ended;
    },
  };
}
