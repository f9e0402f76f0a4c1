import { readFileSync, statSync } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { InputError } from '../../shared/support/errors.ts';

const MAX_FILE_BYTES = 16 << 20;

const CAUSES: Readonly<Record<string, string>> = {
  ENOENT: 'there is no such file',
  EISDIR: 'it is a directory',
  EACCES: 'permission denied',
};

/** A file that the user named, or standard input for "-". */
export async function readUserInput(path: string): Promise<Buffer> {
  return path === '-' ? buffer(process.stdin) : readUserFile(path);
}

export function readUserFile(path: string): Buffer {
  const refuse = (cause: string): InputError => new InputError('UnreadableFile', `cannot read ${path}: ${cause}`);
  try {
    if (statSync(path).size <= MAX_FILE_BYTES) return readFileSync(path);
  } catch (error) {
    const { code = '', message } = error as NodeJS.ErrnoException;
    throw refuse(CAUSES[code] ?? message);
  }
  throw refuse(`it is larger than ${MAX_FILE_BYTES >> 20} MiB`);
}
