import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { eventually } from './eventually.ts';
import type { Member } from './member.ts';
import { ROOT } from './program.ts';

/** Other projects' CRDs, which are not part of this repository. */
const DATA = join(ROOT, '..', 'shared', 'data');
export const hasUpstreamData = existsSync(DATA);

export async function installUpstreamCrd(member: Member, file: string): Promise<void> {
  const path = join(DATA, `${file}.crd.yaml`);
  await member.kubectl(['apply', '--server-side', '--force-conflicts', '-f', path]);
  await eventually(() => member.kubectl(['wait', '--for=condition=Established', '-f', path]));
}
