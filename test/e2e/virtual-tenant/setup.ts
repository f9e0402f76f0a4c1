import { join } from 'node:path';
import { afterAll, expect } from 'vitest';
import { ensureToolchain } from '../../../infra/local/setup/toolchain.js';
import { useKubelet } from '../../support/kubelet.ts';
import { runProgram } from '../../support/program.ts';
import { useWorld } from '../../support/world.ts';

// The pretend kubelet sends no heartbeats.
export const world = useWorld({ targets: { east: { scheduler: true, controllerManager: ['*', '-nodelifecycle'] } } });
useKubelet(world.targets.east, 'node-1');

export const { hub } = world;
export const { east: host } = world.targets;

export const stopping = new AbortController();
afterAll(() => stopping.abort());

/** The guide's test fills this in. */
export const tenant = { kubeconfigPath: '', dns: undefined };

/** Runs kubectl or helm with nothing but the kubeconfig that the tenant was handed. */
export async function asTenant(program: string, words: string | string[], input?: string): Promise<string> {
  // Without a kubeconfig both would try localhost:8080.
  if (!words.includes('package')) expect(tenant.kubeconfigPath, 'the kubeconfig from the guide').not.toBe('');
  const env = { KUBECONFIG: tenant.kubeconfigPath, HOME: world.pool.directory };
  const args = Array.isArray(words) ? words : words.split(' ');
  const { code, stdout, stderr } = await runProgram(join((await ensureToolchain()).bin, program), args, { env, input });
  expect(code, stderr).toBe(0);
  return stdout;
}
