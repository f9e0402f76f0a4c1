// Prints the path of a program for Lambda, after fetching it if need be. A construct cannot await, so it runs this.
import type { ProgramName } from '../../shared/runtime/programs.ts';
import { ensureProgram } from '../local/setup/programs.js';
import { reportSetupError } from '../local/setup/setup-error.js';

await ensureProgram(process.argv[2] as ProgramName, { forLambda: true }).then(
  (path) => process.stdout.write(path),
  reportSetupError,
);
