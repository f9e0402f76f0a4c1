import { execFile, spawnSync } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { run } from '../../infra/local/setup/run.js';
import { installFromConda, installOnce } from '../../infra/local/setup/toolchain.js';

const GO_MINOR = 26;

async function findGo(): Promise<string> {
  const { stdout } = spawnSync('go', ['version'], { encoding: 'utf8' });
  if (Number(/go1\.(\d+)/.exec(stdout ?? '')?.[1]) >= GO_MINOR) return 'go';
  const packages = [`go-nocgo=1.${GO_MINOR}`];
  return join(await installOnce('go', packages, (directory) => installFromConda(directory, packages)), 'bin', 'go');
}

/** Downloads a released module, given as PATH@VERSION, and returns its directory. */
export async function downloadModule(module: string): Promise<string> {
  return JSON.parse((await promisify(execFile)(await findGo(), ['mod', 'download', '-json', module])).stdout).Dir;
}

/** Builds the program in the directory `main` of the module `source` into the user's cache, once for these pins. */
export async function buildOnce(name: string, pins: string[], source: string, main = '.'): Promise<string> {
  const built = await installOnce(name, pins, async (directory) => {
    process.stderr.write(`Building ${name} (once)\n`);
    const modfile = `-modfile=${withoutLocalReplacements(source, directory)}`;
    const args = ['build', '-mod=mod', modfile, '-o', join(directory, name), main];
    const code = await run(await findGo(), args, { cwd: source, stdio: ['ignore', 2, 2] });
    if (code !== 0) throw new Error(`go build exited with ${code} in ${source}`);
  });
  return join(built, name);
}

/** A released module lacks the modules nested in it, so their own releases are used. Returns the new go.mod's path. */
function withoutLocalReplacements(source: string, directory: string): string {
  const requirements = readFileSync(join(source, 'go.mod'), 'utf8').replace(/^(replace |\t).* => \.\.?\/.*$/gm, '');
  mkdirSync(directory, { recursive: true });
  writeFileSync(join(directory, 'go.mod'), requirements);
  writeFileSync(join(directory, 'go.sum'), readFileSync(join(source, 'go.sum')));
  return join(directory, 'go.mod');
}
