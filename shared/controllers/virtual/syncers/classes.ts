import type { KubeObject, Labels } from '../../../api/object.ts';
import { PRIORITY_CLASS, STORAGE_CLASS } from '../kinds.ts';
import { downSyncer } from '../loop.ts';
import { fieldsOf } from '../maps.ts';
import { mirror } from '../mirror.ts';
import { type Plan, requireAllowance } from '../plan.ts';
import { MAX_PRIORITY } from '../pods/translate.ts';
import type { Syncer } from '../syncer.ts';

const STORAGE_CLASS_FIELDS = [
  'provisioner',
  'parameters',
  'reclaimPolicy',
  'mountOptions',
  'allowVolumeExpansion',
  'volumeBindingMode',
  'allowedTopologies',
];

export function storageClasses(plan: Plan): Syncer {
  return downSyncer<KubeObject & { parameters?: Labels }>(plan, {
    name: 'storageclasses',
    kind: STORAGE_CLASS,
    clusterScoped: true,
    // Either would make it the default for the whole host.
    excludedAnnotations: [
      'storageclass.kubernetes.io/is-default-class',
      'storageclass.beta.kubernetes.io/is-default-class',
    ],
    content(virtual) {
      const secret = Object.keys(virtual.parameters ?? {}).find((key) => /secret/i.test(key));
      if (secret) requireAllowance(plan, 'HostReferences', `the parameter ${secret}`);
      return fieldsOf(virtual, STORAGE_CLASS_FIELDS);
    },
  });
}

export function hostStorageClasses(): Syncer {
  return mirror({ name: 'hoststorageclasses', kind: STORAGE_CLASS, fields: STORAGE_CLASS_FIELDS });
}

export function ingressClasses(): Syncer {
  const kind = { apiVersion: 'networking.k8s.io/v1', kind: 'IngressClass' };
  return mirror({ name: 'ingressclasses', kind, fields: ['spec'] });
}

export function priorityClasses(plan: Plan): Syncer {
  return downSyncer(plan, {
    name: 'priorityclasses',
    kind: PRIORITY_CLASS,
    clusterScoped: true,
    content: (virtual) => ({
      ...fieldsOf(virtual, ['description', 'preemptionPolicy']),
      value: Math.min(Number(virtual.value), MAX_PRIORITY),
      globalDefault: undefined,
    }),
  });
}
