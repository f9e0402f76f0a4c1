import { HookFailure, type KubeObject } from '../../../shared/api/define-hook.ts';
import { shortHash } from '../../../shared/support/hash.ts';
import { DRIVER_SECRET } from './driver-secret.ts';

const VALID_NAME = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;

/** Uses the same name as the Manila operator where that is valid, because existing claims refer to it. */
export function storageClassName(shareType: string): string {
  const name = `csi-manila-${shareType.toLowerCase().replaceAll('_', '-')}`;
  if (name.length <= 253 && VALID_NAME.test(name)) return name;
  return `${name
    .slice(0, 200)
    .replace(/[^a-z0-9]+/g, '-')
    .replace(/-$/, '')}-${shortHash(shareType, 8)}`;
}

export function storageClasses(
  shareTypes: readonly string[],
  { namespace, keep }: { namespace: string; keep: boolean },
): KubeObject[] {
  const secrets = ['provisioner', 'node-stage', 'node-publish'].flatMap((use) => [
    [`csi.storage.k8s.io/${use}-secret-name`, DRIVER_SECRET],
    [`csi.storage.k8s.io/${use}-secret-namespace`, namespace],
  ]);
  return [...Map.groupBy([...new Set(shareTypes)].sort(), storageClassName)].map(([name, [type, rival]]) => {
    // Picking one of the two could silently point an existing StorageClass at different storage.
    if (rival !== undefined) {
      const fix = 'rename one, or list it in the parameter ignoreShareTypes';
      throw new HookFailure(
        'ShareTypeCollision',
        `share types ${type} and ${rival} both give StorageClass ${name}; ${fix}`,
      );
    }
    return {
      apiVersion: 'storage.k8s.io/v1',
      kind: 'StorageClass',
      metadata: { name, annotations: keep ? { 'kubeferry.dev/keep': 'true' } : undefined },
      provisioner: 'manila.csi.openstack.org',
      reclaimPolicy: 'Delete',
      volumeBindingMode: 'Immediate',
      parameters: { type, ...Object.fromEntries(secrets) },
    };
  });
}
