// Runs the real code of the release that users upgrade from, taken from this repository's history.
import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { withPath } from '../../infra/local/setup/run.js';
import { ensureToolchain } from '../../infra/local/setup/toolchain.js';
import { createTempDirectory } from '../../infra/local/temp-directory.ts';
import { eventually } from './eventually.ts';
import { ROOT, runProgram } from './program.ts';

export const PREVIOUS_RELEASE = '19d44b8e7b9c3060d8a2419467fa868edcc6ca1d';

/** False in a shallow clone or a source archive. */
export const hasPreviousRelease = spawnSync('git', ['cat-file', '-e', PREVIOUS_RELEASE], { cwd: ROOT }).status === 0;

export const NO_PREVIOUS_RELEASE = `commit ${PREVIOUS_RELEASE.slice(0, 7)} is not in this clone; run "git fetch --unshallow"`;

if (!hasPreviousRelease) {
  if (process.env.CI) throw new Error(NO_PREVIOUS_RELEASE);
  console.warn(`Skipping the tests of the previous release: ${NO_PREVIOUS_RELEASE}`);
}

/** The previous release in a temporary directory, with this checkout's packages. */
export class PreviousRelease {
  readonly #directory = createTempDirectory();
  readonly root = this.#directory.path;
  /** The launcher is left out, because it would run `npm ci` on packages that it does not own. */
  readonly #main = join(this.root, 'cli', 'main.ts');
  readonly #running = new Set<() => Promise<unknown>>();

  constructor() {
    const archive = join(this.root, 'release.tar');
    execFileSync('git', ['archive', '--output', archive, PREVIOUS_RELEASE], { cwd: ROOT });
    execFileSync('tar', ['-xf', archive], { cwd: this.root });
    symlinkSync(join(ROOT, 'node_modules'), join(this.root, 'node_modules'));
  }

  /** Runs a command to its end and returns what it printed. Throws if it fails. */
  async cli(kubeconfig: string, args: string[]): Promise<string> {
    const env = await this.#environment(kubeconfig);
    const { code, stdout, stderr } = await runProgram(process.execPath, [this.#main, ...args], { env });
    if (code !== 0) throw new Error(`the previous release failed at "${args.join(' ')}": ${stderr}`);
    return stdout;
  }

  /** Starts `kubeferry run`. `stop` ends it as Ctrl-C would, so it saves its checkpoint and releases the Lease. */
  async run(kubeconfig: string, args: string[]): Promise<{ log(): string; stop(): Promise<void> }> {
    const child = spawn(process.execPath, [this.#main, 'run', ...args], { env: await this.#environment(kubeconfig) });
    let log = '';
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (log += text));
    const ended = once(child, 'close');
    const endWith = (signal) => child.kill(signal) && ended;
    this.#running.add(async () => endWith('SIGKILL'));
    await eventually(() => expect(log).toContain('the pipeline is running'));
    return { log: () => log, stop: async () => expect(await endWith('SIGINT'), log).toEqual([0, null]) };
  }

  async [Symbol.asyncDispose](): Promise<void> {
    for (const kill of this.#running) await kill();
    await this.#directory.remove();
  }

  async #environment(KUBECONFIG: string) {
    const NODE_COMPILE_CACHE = join(this.root, 'compile-cache');
    return { ...withPath((await ensureToolchain()).bin), KUBECONFIG, NODE_COMPILE_CACHE };
  }
}
