import { statSync } from 'node:fs';
import { extname, join, resolve } from 'node:path';
import { type BuildFailure, type BuildOptions, buildSync } from 'esbuild';
import { InputError, messageOf } from '../../shared/support/errors.ts';
import { shortHash } from '../../shared/support/hash.ts';

/** One of our modules, which is TypeScript in a checkout and JavaScript in dist. */
export function ownModule(path: string): string {
  return join(import.meta.dirname, '..', '..', path + extname(import.meta.filename));
}

const API = 'kubeferry/controller';

/** A controller's file may be anywhere, with no package installed beside it. */
export const API_ALIAS = { [API]: ownModule('shared/controllers/user/index') };

/** CommonJS dependencies call `require` for Node's own modules. */
export const REQUIRE =
  "import{createRequire as __createRequire}from'node:module';const require=__createRequire(import.meta.url);";

export function controllerError(file: string, cause: string): InputError {
  return new InputError('InvalidController', `controller ${file}: ${cause}`);
}

function build(file: string, options: BuildOptions): string {
  if (!statSync(file, { throwIfNoEntry: false })?.isFile()) throw controllerError(file, 'there is no such file');
  if (!/\.[cm]?[jt]s$/.test(file)) throw controllerError(file, 'give a TypeScript or JavaScript file');
  try {
    const { outputFiles } = buildSync({
      entryPoints: [resolve(file)],
      bundle: true,
      format: 'esm',
      platform: 'node',
      mainFields: ['module', 'main'],
      // The construct loads the file in the user's CDK app, which may run on Node 20.
      target: 'node20',
      logLevel: 'silent',
      ...options,
      write: false,
    });
    return outputFiles[0]?.text ?? '';
  } catch (error) {
    const [first] = (error as Partial<BuildFailure>).errors ?? [];
    const at = first?.location;
    const where = at ? `${resolve(at.file)}:${at.line}:${at.column + 1}: ` : '';
    throw controllerError(file, `it does not compile: ${where}${first?.text ?? messageOf(error)}`);
  }
}

/** The file and all that it imports, as one ES module. */
export function compile(file: string): string {
  return build(file, { alias: API_ALIAS, banner: { js: REQUIRE } });
}

/** Changes with the user's code and what it imports, but not with its comments, its place on disk or our own code. */
export function revisionOf(file: string): string {
  return shortHash(build(file, { external: [API], minify: true }), 12);
}
