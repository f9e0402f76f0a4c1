import { VIRTUAL_CLUSTER } from '../../api/virtual-cluster.ts';
import { defineController } from '../define-controller.ts';
import { finalizeCluster, reconcileCluster } from './reconcile-cluster.ts';
import { reconcileObject } from './reconcile-object.ts';
import { OBJECT_CONTROLLER, POLICY_CONTROLLER } from './syncer.ts';
import { virtualWatches } from './watches.ts';

export const virtualController = defineController({
  ...VIRTUAL_CLUSTER,
  name: POLICY_CONTROLLER,
  reconcile: reconcileCluster,
  finalize: finalizeCluster,
  watches: virtualWatches,
  reconcilers: { [OBJECT_CONTROLLER]: reconcileObject },
});
