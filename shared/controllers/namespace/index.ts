import { NAMESPACE_POLICY } from '../../api/namespace-policy.ts';
import { TARGET } from '../../api/target.ts';
import type { Controller } from '../../runtime/controller.ts';
import { GROUP_CONTROLLER, NAMESPACE_CONTROLLER, POLICY_CONTROLLER } from './keys.ts';
import { reconcileGroup, reconcileNamespace } from './reconcile-namespace.ts';
import { reconcilePolicy } from './reconcile-policy.ts';
import { namespaceWatches } from './watches.ts';

export const namespaceController: Controller = {
  configuredBy: [NAMESPACE_POLICY, TARGET],
  watches: namespaceWatches,
  reconcilers: {
    [POLICY_CONTROLLER]: reconcilePolicy,
    [NAMESPACE_CONTROLLER]: reconcileNamespace,
    [GROUP_CONTROLLER]: reconcileGroup,
  },
};
