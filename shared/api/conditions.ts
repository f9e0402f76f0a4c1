import { truncate } from '../support/text.ts';
import type { Condition } from './schema.ts';

export type ConditionState = Readonly<{ ok: boolean; reason: string; message: string }>;

type HasConditions = Readonly<{ metadata: { generation?: number }; status?: { conditions?: Condition[] } }>;

export function conditionOf(object: HasConditions, type = 'Ready'): Condition | undefined {
  return object.status?.conditions?.find((condition) => condition.type === type);
}

/** Keeps the transition time while the status stays, so that an unchanged condition needs no write. */
export function nextCondition(
  object: HasConditions,
  type: string,
  { ok, reason, message }: ConditionState,
  now = Date.now(),
): Condition {
  const status = ok ? 'True' : 'False';
  const previous = conditionOf(object, type);
  return {
    type,
    status,
    reason,
    message: truncate(message, 1500),
    observedGeneration: object.metadata.generation,
    lastTransitionTime:
      previous?.status === status ? previous.lastTransitionTime : new Date(now).toISOString().replace(/\.\d+Z$/, 'Z'),
  };
}

export function isReady(object: HasConditions): boolean {
  const ready = conditionOf(object);
  return ready?.status === 'True' && ready.observedGeneration === object.metadata.generation;
}
