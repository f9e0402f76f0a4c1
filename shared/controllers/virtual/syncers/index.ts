import type { SyncerName } from '../../../api/virtual-cluster.ts';
import { nodes } from '../nodes/index.ts';
import type { Plan } from '../plan.ts';
import { pods } from '../pods/index.ts';
import type { Syncer } from '../syncer.ts';
import { namespaces, serviceAccounts } from './accounts.ts';
import { claims } from './claims.ts';
import { hostStorageClasses, ingressClasses, priorityClasses, storageClasses } from './classes.ts';
import { configMaps, secrets } from './configuration.ts';
import { csiDrivers, csiNodes, csiStorageCapacities } from './csi.ts';
import { endpoints } from './endpoints.ts';
import { events } from './events.ts';
import { fakeVolumes } from './fake-volumes.ts';
import { ingresses } from './ingresses.ts';
import { networkPolicies, podDisruptionBudgets } from './policies.ts';
import { services } from './services.ts';
import { volumeSnapshots } from './snapshots.ts';
import { volumes } from './volumes.ts';

export const SYNCERS: Readonly<Record<SyncerName, (plan: Plan) => Syncer | Syncer[]>> = {
  services,
  configmaps: configMaps,
  secrets,
  endpoints,
  pods,
  events,
  persistentvolumeclaims: claims,
  ingresses,
  ingressclasses: ingressClasses,
  storageclasses: storageClasses,
  hoststorageclasses: hostStorageClasses,
  priorityclasses: priorityClasses,
  nodes,
  'fake-nodes': nodes,
  poddisruptionbudgets: podDisruptionBudgets,
  networkpolicies: networkPolicies,
  volumesnapshots: volumeSnapshots,
  serviceaccounts: serviceAccounts,
  csinodes: csiNodes,
  csidrivers: csiDrivers,
  csistoragecapacities: csiStorageCapacities,
  namespaces,
  persistentvolumes: volumes,
  'fake-persistentvolumes': fakeVolumes,
};
