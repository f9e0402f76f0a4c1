import type { Addon, AddonSpec } from '../../api/addon.ts';
import { repositoryId } from '../../api/git.ts';
import {
  type DesiredKeys,
  missingTargets,
  type Scope,
  servedTargets,
  targetNotFound,
} from '../../delivery/policy/kind.ts';
import { problemOf } from '../../kube/problem.ts';
import type { Context } from '../../runtime/context.ts';
import { gitSourcesOf, readOnHub, revisionOf } from '../../sources/hub-inputs.ts';
import { addonKey } from './key.ts';

function polledFor({ policy }: Scope<AddonSpec>) {
  return gitSourcesOf(policy.spec).map((source) => (policy as Addon).status?.git?.[repositoryId(source)]);
}

/** A new commit changes what every target should hold, as an edit of the spec does. */
export function commitsOf(scope: Scope<AddonSpec>): unknown {
  const polled = polledFor(scope);
  return polled.length > 0 ? polled.map((found) => found?.commit ?? found?.error) : undefined;
}

export async function desiredKeysOf(scope: Scope<AddonSpec>, context: Context): Promise<DesiredKeys> {
  const { policy } = scope;
  if (policy.spec.managementState === 'Removed') return { keys: new Map(), problems: [] };
  try {
    const revision = await revisionOf(policy.spec, (ref) =>
      context.recordedInputs ? readOnHub(ref, context) : context.hub.get(ref, { metadataOnly: true }),
    );
    const keys = new Map(servedTargets(scope).map((target) => [addonKey(policy, target), revision]));
    // The targets keep the last commit that was seen.
    const message = polledFor(scope).find((found) => found?.error)?.error;
    return {
      keys,
      problems: [],
      lacking: message ? { reason: 'GitUnavailable', message } : missingTargets(scope).map(targetNotFound)[0],
    };
  } catch (error) {
    return { keys: new Map(), problems: [problemOf(error)] };
  }
}
