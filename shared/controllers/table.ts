import type { Controller, Reconcile } from '../runtime/controller.ts';
import { syncController } from './sync/index.ts';
import { targetController } from './target/index.ts';

/** Every controller. A cold start loads the first two, and the others in this order until it finds its pass. */
export const CONTROLLER_TABLE: readonly (() => Controller | Promise<Controller>)[] = [
  () => targetController,
  () => syncController,
  async () => (await import('./addon/index.ts')).addonController,
  async () => (await import('./discovery/index.ts')).discoveryController,
  async () => (await import('./namespace/index.ts')).namespaceController,
  async () => (await import('./virtual/index.ts')).virtualController,
];

const found = new Map<string, Reconcile>();

export async function reconcilerNamed(name: string): Promise<Reconcile | undefined> {
  for (const load of CONTROLLER_TABLE) {
    if (found.has(name)) break;
    for (const [known, context] of Object.entries((await load()).reconcilers)) found.set(known, context);
  }
  return found.get(name);
}
