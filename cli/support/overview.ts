import { conditionOf, isReady } from '../../shared/api/conditions.ts';
import { definitions } from '../../shared/api/index.ts';
import { describeRef, type Labels, type ObjectRef } from '../../shared/api/object.ts';
import type { Policy } from '../../shared/api/policy.ts';
import { TARGET, type Target } from '../../shared/api/target.ts';
import { readDeliveries } from '../../shared/delivery/inventory/deliveries.ts';
import { rowsOf } from '../../shared/delivery/inventory/summary.ts';
import type { Cluster } from '../../shared/kube/cluster.ts';
import { ignoring } from '../../shared/kube/errors.ts';
import { table } from './output.ts';

type Readiness = Readonly<{ name: string; ready: boolean; reason: string; message: string }>;

export type TargetRow = Readiness & Readonly<{ labels: Labels; version?: string; clusterId?: string }>;
export type PolicyRow = Readiness &
  Readonly<{ kind: string } & Partial<Record<'synced' | 'waiting' | 'failed' | 'held', number>>>;
export type CopyRow = Readonly<{
  target?: string;
  object?: ObjectRef;
  state: string;
  reason?: string;
  message?: string;
  health?: string;
}>;

function readiness(object: Policy | Target): Readiness {
  const condition = conditionOf(object);
  const current = condition?.observedGeneration === object.metadata.generation ? condition : undefined;
  const { reason = 'Pending', message = 'the pipeline has not seen this yet' } = current ?? {};
  return { name: object.metadata.name, ready: isReady(object), reason, message };
}

export async function targetRows(hub: Cluster): Promise<TargetRow[]> {
  return (await hub.list<Target>(TARGET)).map((target) => ({
    ...readiness(target),
    labels: target.metadata.labels ?? {},
    version: target.status?.version,
    clusterId: target.status?.clusterId,
  }));
}

export function policyRow(policy: Policy): PolicyRow {
  const { synced, waiting, failed, held } = policy.status ?? {};
  return { kind: policy.kind, ...readiness(policy), synced, waiting, failed, held };
}

export async function policyRows(hub: Cluster): Promise<PolicyRow[]> {
  const kinds = definitions.filter((definition) => definition.status && definition !== TARGET);
  const lists = await Promise.all(kinds.map((kind) => hub.list<Policy>(kind).catch(ignoring('KindNotServed'))));
  return lists.flatMap((policies) => policies?.map(policyRow) ?? []);
}

export async function copyRows(hub: Cluster, policy: string): Promise<CopyRow[]> {
  const rows: CopyRow[] = [];
  for await (const { spec } of readDeliveries(hub, policy)) {
    for (const row of rowsOf(spec)) {
      const { target, state, reason, message } = row;
      const object =
        'kind' in row
          ? { apiVersion: row.apiVersion, kind: row.kind, namespace: row.namespace, name: row.name }
          : undefined;
      const health = 'health' in row ? row.health : undefined;
      rows.push({ target, object, state, reason, message: message ?? health?.message, health: health?.state });
    }
  }
  return rows;
}

const why = ({ ready, reason, message }: Readiness): string => (ready ? '' : `${reason}: ${message}`);

export function targetTable(rows: readonly TargetRow[]): string {
  if (rows.length === 0) return 'No Targets. Add one with "kubeferry target add NAME --from KUBECONFIG".';
  const labels = (row: TargetRow): string =>
    Object.entries(row.labels)
      .map((pair) => pair.join('='))
      .join(',');
  return table(
    ['TARGET', 'READY', 'VERSION', 'LABELS', ''],
    rows.map((row) => [row.name, row.ready ? 'yes' : 'no', row.version, labels(row), why(row)]),
  );
}

export function policyTable(rows: readonly PolicyRow[]): string {
  if (rows.length === 0) return 'No policies. Apply a Sync with kubectl; examples/ has some.';
  return table(
    ['POLICY', 'READY', 'SYNCED', 'WAITING', 'FAILED', 'HELD', ''],
    rows.map((row) => [
      `${row.kind.toLowerCase()}/${row.name}`,
      row.ready ? 'yes' : 'no',
      row.synced,
      row.waiting,
      row.failed,
      row.held,
      why(row),
    ]),
  );
}

export function copyTable(rows: readonly CopyRow[]): string {
  if (rows.length === 0) return 'No copies.';
  return table(
    ['OBJECT', 'TARGET', 'STATE', ''],
    rows.map(({ object, target, state, health, reason, message }) => [
      object ? describeRef(object) : '(all)',
      target ?? '(all)',
      health && state === 'synced' ? `synced, ${health}` : state,
      [reason, message].filter(Boolean).join(': '),
    ]),
  );
}
