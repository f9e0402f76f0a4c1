import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { shortHash } from '../../shared/support/hash.ts';
import { buildOnce } from './go.ts';

const SOURCE = join(import.meta.dirname, 'baseline');

/** Builds the Go controller, once for each version of its source. */
export function buildBaseline(): Promise<string> {
  const pins = readdirSync(SOURCE).map((file) => shortHash(readFileSync(join(SOURCE, file), 'utf8')));
  return buildOnce('baseline', pins, SOURCE);
}
