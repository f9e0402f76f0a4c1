import { TARGET } from '../../api/target.ts';
import { VIRTUAL_CLUSTER } from '../../api/virtual-cluster.ts';
import type { Controller } from '../../runtime/controller.ts';
import { OBJECT_CONTROLLER, POLICY_CONTROLLER } from './part.ts';
import { reconcilePolicy } from './reconcile-cluster.ts';
import { reconcileObject } from './reconcile-object.ts';
import { virtualWatches } from './watches.ts';

export const virtualController: Controller = {
  configuredBy: [VIRTUAL_CLUSTER, TARGET],
  watches: virtualWatches,
  reconcilers: { [POLICY_CONTROLLER]: reconcilePolicy, [OBJECT_CONTROLLER]: reconcileObject },
};
