import { definitions } from '../../shared/controllers/index.ts';
import { type KindNames, kindsNotLoaded } from '../../shared/controllers/user/installed.ts';
import type { Cluster } from '../../shared/kube/cluster.ts';

export function needsController({ kind }: KindNames): string {
  return `${kind} has a controller of your own; give its file with --controller`;
}

/** Keeps a command that covers every policy from passing over users' kinds in silence. */
export async function warnOfKindsLeftOut(hub: Cluster): Promise<void> {
  for (const kind of await kindsNotLoaded(hub, definitions()))
    process.stderr.write(`warning: ${needsController(kind)}, or its objects are left out\n`);
}
