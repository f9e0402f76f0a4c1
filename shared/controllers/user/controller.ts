import { groupOf } from '../../api/object.ts';
import type { Definition } from '../../api/schema.ts';
import { specHashOf } from '../../kube/version.ts';
import type { CommonStatus } from '../../runtime/resource-status.ts';
import { type DefinedController, defineController } from '../define-controller.ts';
import { definitionOf, delivers, type UserPolicySpec, type UserPolicyStatus } from './definition.ts';
import { lifeCycleOf } from './life-cycle.ts';
import { policyKindOf } from './policy-kind.ts';
import type { UserController } from './types.ts';

/**
 * Makes a user's controller one like the built-in ones.
 *
 * @param revision A hash of its code. No watch reports a new version, so every object is queued when this changes.
 */
export function controllerOf(controller: UserController, revision: string): DefinedController {
  const definition = definitionOf(controller);
  // The name of the CRD has a dot, so it is never that of a built-in controller.
  const name = `${definition.plural}.${groupOf(definition)}`;
  if (delivers(controller)) {
    const policies = definition as Definition<UserPolicySpec, UserPolicyStatus>;
    return defineController({
      policyKind: policyKindOf(controller, policies, { name, revision }),
      // The watcher may be updated before the reconciler, so it asks until the status shows the new code.
      everyMinute: (configuration) =>
        configuration
          .all(policies)
          .filter(({ metadata, status }) => !metadata.deletionTimestamp && status?.controllerRevision !== revision)
          .map(({ metadata }) => ({ controller: name, key: metadata.name })),
    });
  }
  const resources = definition as Definition<unknown, CommonStatus>;
  return defineController({
    ...resources,
    ...lifeCycleOf(controller, resources),
    name,
    watches: () => [
      {
        id: `${name} ${revision}`,
        query: { apiVersion: definition.apiVersion, kind: definition.kind, metadataOnly: true },
        fingerprint: specHashOf,
        onEvent: ({ metadata }) => [{ controller: name, key: metadata.name }],
      },
    ],
  });
}
