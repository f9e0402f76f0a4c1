import { groupKind, type Kind } from './object.ts';
import type { PolicySpec } from './policy.ts';

/** Deleting one of these deletes other objects, or data. */
const KEPT_BY_DEFAULT = new Set([
  'Namespace',
  'CustomResourceDefinition.apiextensions.k8s.io',
  'PersistentVolume',
  'PersistentVolumeClaim',
  'VolumeSnapshot.snapshot.storage.k8s.io',
  'VolumeSnapshotContent.snapshot.storage.k8s.io',
]);

export function isKeptByDefault(kind: Kind): boolean {
  return KEPT_BY_DEFAULT.has(groupKind(kind));
}

/** Whether the policy leaves a copy that it no longer desires, if the copy does not say so itself. */
export function keeps({ deletion }: Partial<PolicySpec>, kind: Kind): boolean {
  return deletion ? deletion === 'Keep' : isKeptByDefault(kind);
}
