import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { until } from '../../../shared/support/async.ts';
import type { Lab, Member, Route } from '../lab.ts';
import type { Program } from '../processes.ts';
import type { Edit } from '../workload.ts';

/** A contestant's processes, the cluster that they take for the hub, and how an edit is given to them. */
export type Running = Readonly<{
  programs: readonly Program[];
  hub: Member;
  write(edits: readonly Edit[]): Promise<unknown>;
}>;

/** A tool that users would pick instead. It is built from its released Go module, and none of its files is kept here. */
export type Peer = Readonly<{
  build(): Promise<unknown>;
  /** What it starts ends with `resources`. */
  start(lab: Lab, routes: readonly Route[], resources: AsyncDisposableStack): Promise<Running>;
}>;

export const AS_BENCH = { fieldManager: 'bench' };

export function holds(condition: string, object): boolean {
  return object.status?.conditions?.some(({ type, status }) => type === condition && status === 'True');
}

/** Installs the CRDs of the files under `directory` whose names hold `group`. */
export async function installCrds({ api }: Member, directory: string, group: string): Promise<void> {
  const files = readdirSync(directory, { recursive: true, encoding: 'utf8' });
  for (const file of files.filter((name) => name.includes(group) && name.endsWith('.yaml'))) {
    const crd = parse(readFileSync(join(directory, file), 'utf8'));
    await until(`CRD ${crd.metadata.name}`, async () => holds('Established', await api.apply(crd, AS_BENCH)));
  }
}
