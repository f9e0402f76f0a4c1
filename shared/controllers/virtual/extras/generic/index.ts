import { groupKind, groupOf } from '../../../../api/object.ts';
import type { Allowance } from '../../../../api/virtual-cluster.ts';
import type { GenericEntry } from '../../../../api/virtual-extras.ts';
import { InputError } from '../../../../support/errors.ts';
import { type Plan, requireAllowance } from '../../plan.ts';
import type { Syncer } from '../../syncer.ts';
import { definitions } from './definitions.ts';
import { type Entry, entriesOf } from './entry.ts';
import { exporter } from './export.ts';
import { importer } from './import.ts';

/** Their own syncers translate references and refuse what would reach beyond the tenant. An export would do neither. */
const SYNCED = new Set([
  ...['Pod', 'Service', 'Endpoints', 'ConfigMap', 'Secret', 'ServiceAccount', 'PersistentVolumeClaim', 'Event'],
  ...['Ingress.networking.k8s.io', 'NetworkPolicy.networking.k8s.io', 'PodDisruptionBudget.policy'],
  'VolumeSnapshot.snapshot.storage.k8s.io',
]);

/** Kinds of these groups run pods that we never see, or grant and limit things in the whole host namespace. */
const GUARDED_GROUPS = new Map<string, Allowance>([
  ['', 'HostAccess'],
  ['apps', 'HostAccess'],
  ['batch', 'HostAccess'],
  ['discovery.k8s.io', 'HostReferences'],
  ['rbac.authorization.k8s.io', 'HostReferences'],
]);

export function genericSyncers(plan: Plan): Syncer[] {
  const exports = distinct(entriesOf(plan, 'export'));
  const imports = distinct(entriesOf(plan, 'import'));
  if (exports.length + imports.length === 0) return [];
  if (imports.length > 0 && !plan.spec.multiNamespace) {
    throw new InputError(
      'InvalidSpec',
      'spec.generic.import needs spec.multiNamespace; remove it, or recreate the cluster',
    );
  }
  for (const entry of exports) checkExport(plan, entry);
  return [
    definitions([...exports, ...imports]),
    ...exports.map((entry) => exporter(plan, entry)),
    ...imports.map((entry) => importer(plan, entry)),
  ];
}

function distinct(entries: Entry[]): Entry[] {
  for (const [name, [, repeat]] of Map.groupBy(entries, ({ kind }) => groupKind(kind))) {
    if (repeat) throw new InputError('InvalidSpec', `${repeat.where}: ${name} is listed twice; merge the entries`);
  }
  return entries;
}

function checkExport(plan: Plan, { kind, where, settings }: Entry): void {
  if (SYNCED.has(groupKind(kind))) {
    throw new InputError('InvalidSpec', `${where}: ${groupKind(kind)} has a syncer of its own; use spec.sync`);
  }
  const allowance = GUARDED_GROUPS.get(groupOf(kind));
  if (allowance) requireAllowance(plan, allowance, `${where}: exporting ${groupKind(kind)}`);
  checkReversePatches(settings, where);
}

function checkReversePatches({ reversePatches = [] }: GenericEntry, where: string): void {
  const index = reversePatches.findIndex(({ op }) => op.startsWith('rewrite'));
  if (index < 0) return;
  const cause = 'host names cannot be translated back; use copyFromObject';
  throw new InputError('InvalidSpec', `${where}.reversePatches[${index}]: ${cause}`);
}
