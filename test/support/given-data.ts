import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'vitest';
import { ROOT } from './program.ts';

/** Other projects' files, which are kept beside the checkout. */
export const DATA = join(ROOT, '..', 'shared', 'data');

/** Like `test`, but says that it skipped where those files are absent. */
export function testWithData(name: string, run: () => Promise<unknown>): void {
  if (existsSync(DATA)) test(name, run);
  else test.skip(`${name}: skipped, since ../shared/data is absent`);
}
