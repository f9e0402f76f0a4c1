import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { SetupError } from './setup-error.js';
import { installFromConda, installOnce } from './toolchain.js';

/** Static builds from conda-forge. `sha256` is that of the program for linux-64, which is also what Lambda gets. */
export const PROGRAMS = {
  helm: { spec: 'kubernetes-helm=4.2.0', sha256: '8101057a541c4e16ef20c83f0f4422ee36b4675219a3284125c28af66bec03ba' },
  kustomize: { spec: 'kustomize=5.8.1', sha256: 'b594a1f1ea70447691e0d879a0e109efb79f1a1a088209cba31aed42db6ad7cf' },
};

/**
 * Installs a program into the user's cache, unless it is there already.
 *
 * @param {keyof typeof PROGRAMS} name
 * @param {{ forLambda?: boolean }} [options] Gets the build for Lambda in place of this machine's.
 * @returns {Promise<string>} Its path.
 */
export async function ensureProgram(name, { forLambda = false } = {}) {
  const { spec, sha256 } = PROGRAMS[name];
  const pinned = forLambda || `${process.platform}-${process.arch}` === 'linux-x64';
  const prefix = await installOnce(name, [spec, pinned ? sha256 : ''], async (directory) => {
    await installFromConda(
      directory,
      [spec, '--quiet', ...(pinned ? ['--no-deps'] : [])],
      pinned ? 'linux-64' : undefined,
    );
    if (pinned) requireChecksum(join(directory, 'bin', name), sha256);
  });
  return join(prefix, 'bin', name);
}

/**
 * @param {string} path
 * @param {string} expected
 */
export function requireChecksum(path, expected) {
  const found = createHash('sha256').update(readFileSync(path)).digest('hex');
  if (found !== expected)
    throw new SetupError(`${path} has the SHA-256 ${found}, and not ${expected}; check your conda mirror`);
}
