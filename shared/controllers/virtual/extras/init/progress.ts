import * as z from 'zod';
import { type KubeObject, refOf } from '../../../../api/object.ts';
import { type Problem, ProblemError, waiting } from '../../../../api/outcome.ts';
import { kindFields, objectName } from '../../../../api/schema.ts';
import { keyedDigest } from '../../../../support/hash.ts';
import { sameJson, tryParseJson } from '../../../../support/json.ts';
import { vcluster } from '../../marks.ts';
import type { Scope } from '../../scope.ts';

const STATUS = vcluster('status');

const state = {
  phase: z.enum(['Pending', 'Success', 'Failed']).optional(),
  reason: z.string().optional(),
  message: z.string().optional(),
};

/** What the inventory can hold. */
export const inventoryItem = z.object({ ...kindFields, namespace: objectName.optional(), name: objectName });

const chart = z.object({
  name: objectName,
  namespace: objectName,
  ...state,
  lastAppliedChartConfigHash: z.string().optional(),
  /** An entry that failed for a reason that trying again cannot change. */
  refusedChartConfigHash: z.string().optional(),
});

const status = z.object({
  ...state,
  /** The data that the phase describes. Digests are keyed, because manifests and entries can hold passwords. */
  dataHash: z.string().optional(),
  failingSince: z.number().optional(),
  problemKind: z.string().optional(),
  /** The virtual cluster that all of this describes. */
  clusterId: z.string().optional(),
  manifests: z
    .object({
      ...state,
      hash: z.string().optional(),
      /** How many objects of that text are applied. */
      applied: z.int().optional(),
      /** Recorded before they are applied, and forgotten after they have gone. */
      objects: z.array(inventoryItem).optional(),
    })
    .optional(),
  charts: z.array(chart).optional(),
});

export type Status = z.infer<typeof status>;
export type ChartStatus = z.infer<typeof chart>;

export function failed(reason: string, { message }: Problem): Pick<Status, 'phase' | 'reason' | 'message'> {
  return { phase: 'Failed', reason, message };
}

/** Ends this reconcile and requeues the key at once. */
export function continueLater(): ProblemError {
  return new ProblemError(waiting('InProgress', 'there is more to apply', 0));
}

export function isUnderWay({ recheckSeconds, reason }: Problem): boolean {
  return recheckSeconds === 0 || reason === 'HookRunning';
}

/** The status annotation of the init ConfigMap, which is also the inventory. */
export class Progress {
  readonly scope: Scope;
  readonly configMap: KubeObject;
  status: Status;
  readonly #digestKey: string;

  constructor(scope: Scope, configMap: KubeObject, digestKey: string) {
    this.scope = scope;
    this.configMap = configMap;
    this.#digestKey = digestKey;
    // An unreadable record counts as empty, which only means that everything is applied again.
    const recorded = status.safeParse(tryParseJson(configMap.metadata.annotations?.[STATUS] ?? '')).data ?? {};
    const clusterId = scope.policy.status?.virtualClusterId;
    this.status = recorded.clusterId === clusterId ? recorded : { clusterId };
  }

  digest(value: unknown): string {
    return keyedDigest(this.#digestKey, value);
  }

  async save(changes: Status): Promise<void> {
    const next = { ...this.status, ...changes };
    if (sameJson(next, this.status)) return;
    const metadata = { uid: this.configMap.metadata.uid, annotations: { [STATUS]: JSON.stringify(next) } };
    await this.scope.host.patch(refOf(this.configMap), { metadata });
    this.status = next;
  }
}
