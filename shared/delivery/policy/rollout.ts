import { stageOf } from '../copies/plan.ts';
import type { Summary } from '../inventory/summary.ts';
import { type DeliveringSpec, type Scope, servedTargets } from './kind.ts';

export type RolloutHalt = Readonly<{ stage: string; reason: string; message: string; recheckSeconds?: number }>;

/** The first stage that keeps the later ones closed, and why. */
function firstUnfinished(
  scope: Scope<DeliveringSpec>,
  summaries: readonly Summary[],
  now: number,
): (RolloutHalt & { index: number }) | undefined {
  const { spec } = scope.policy;
  const populated = new Set(servedTargets(scope).map((target) => stageOf(spec, target)));
  const parts = summaries.flatMap(({ stages = [] }) => stages);
  for (const [index, { name: stage, soakSeconds }] of (spec.rollout?.stages ?? []).entries()) {
    const own = parts.filter((part) => part.stage === index);
    const failed = own.find((part) => part.failed > 0);
    const unready = own.find((part) => part.unready > 0);
    const soakedAt = own.reduce((latest, part) => Math.max(latest, part.healthySince), 0) + soakSeconds * 1000;
    const halt = (reason: string, cause: string, recheckSeconds?: number) =>
      ({ index, stage, reason, message: `stage ${stage} ${cause}`, recheckSeconds }) as const;
    // A misspelt canary selector must not send the change straight to everyone else.
    if (!populated.has(index))
      return halt('RolloutHalted', 'has no targets, so later stages stay closed; correct or remove it');
    if (failed) return halt('RolloutHalted', `has failed, so later stages stay closed: ${failed.example}`);
    if (unready) return halt('Held', `is not healthy yet: ${unready.example ?? 'it is being applied'}`);
    if (soakedAt > now) return halt('Held', `soaks until ${new Date(soakedAt).toISOString()}`, (soakedAt - now) / 1000);
  }
  return undefined;
}

/** A stage opens when every key is up to date, and all that is in earlier stages is applied, healthy and soaked. */
export function decideRollout(
  scope: Scope<DeliveringSpec>,
  summaries: readonly Summary[],
  upToDate: boolean,
  now: number,
): { permits: string[]; halt?: RolloutHalt } {
  const gates = summaries.flatMap(({ gate }) => gate ?? []);
  if (gates.length === 0) return { permits: [] };
  const halt = firstUnfinished(scope, summaries, now);
  const open = gates.filter(({ stage }) => upToDate && stage <= (halt?.index ?? Number.POSITIVE_INFINITY));
  return { permits: open.map(({ token }) => token), halt: open.length < gates.length ? halt : undefined };
}
