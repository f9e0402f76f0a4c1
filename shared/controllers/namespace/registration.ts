import type { HookRequest } from '../../api/hook.ts';
import { GROUP, LAST_APPLIED_ANNOTATION } from '../../api/names.ts';
import type { NamespacePolicySpec } from '../../api/namespace-policy.ts';
import type { Labels, ObjectMeta } from '../../api/object.ts';
import { ProblemError, waiting } from '../../api/outcome.ts';
import { clusterIdOf } from '../../fleet/installation.ts';
import { hookTarget, readHookInputs } from '../../runtime/hooks.ts';
import { keyedDigest } from '../../support/hash.ts';
import { type Claim, ownClaim } from './claim.ts';
import { withClaim } from './desired.ts';
import { editNamespace } from './edit.ts';
import type { Scope } from './scope.ts';

type HookCall = NonNullable<NamespacePolicySpec['hook']>;
type Registration = NonNullable<Claim['hook']>;

function isOurs(key: string): boolean {
  return `.${key.split('/')[0]}`.endsWith(`.${GROUP}`);
}

function inputsOf({ policy, clusterName, cluster, context }: Scope, { objects }: HookCall) {
  const { uid, generation } = policy.metadata;
  return context.once(`namespace-hook/${uid}/${generation}/${clusterName}`, () => readHookInputs(cluster, objects));
}

/** Covers what the hook was told and what it returned, so that a change to either calls it again. */
async function digestOf(
  scope: Scope,
  hook: HookCall,
  namespace: ObjectMeta,
  returned: Omit<Registration, 'digest'>,
): Promise<string> {
  const inputs = Object.entries(await inputsOf(scope, hook));
  const versions = Object.fromEntries(inputs.map(([name, { metadata }]) => [name, metadata.resourceVersion]));
  const values = returned.annotations.map((key) => [key, namespace.annotations?.[key]]);
  const { digestKey } = await scope.context.installation();
  return keyedDigest(digestKey, [hook, versions, namespace.uid, namespace.labels, returned.id, values]);
}

export async function isRegistered(scope: Scope, namespace: ObjectMeta): Promise<boolean> {
  const { hook } = scope.policy.spec;
  if (!hook) return true;
  const registration = ownClaim(namespace, scope.claimant)?.hook;
  return registration !== undefined && registration.digest === (await digestOf(scope, hook, namespace, registration));
}

async function requestFor(
  scope: Scope,
  hook: HookCall,
  namespace: ObjectMeta,
): Promise<Omit<HookRequest<'register'>, 'version' | 'action'>> {
  const { context, clusterName, claimant } = scope;
  context.hooks.require(hook.name);
  const target = (await context.targets()).get(clusterName);
  const registration = ownClaim(namespace, claimant)?.hook;
  const { name, uid = '', labels = {} } = namespace;
  const annotations = Object.entries(namespace.annotations ?? {}).filter(
    ([key]) => !isOurs(key) && key !== LAST_APPLIED_ANNOTATION,
  );
  return {
    policy: claimant.policy,
    target: target ? hookTarget(target) : { name: 'hub', labels: {}, clusterId: await clusterIdOf(context.hub) },
    parameters: hook.parameters ?? {},
    objects: await inputsOf(scope, hook),
    namespace: { name, uid, labels, annotations: Object.fromEntries(annotations) },
    id: registration?.name === hook.name ? registration.id : undefined,
  };
}

/** Calls the hook unless its last answer is still valid, and records the answer on the namespace. */
export async function register(scope: Scope, namespace: ObjectMeta): Promise<void> {
  const { policy, cluster, claimant, context } = scope;
  const { hook } = policy.spec;
  if (!hook || (await isRegistered(scope, namespace))) return;
  const request = await requestFor(scope, hook, namespace);
  const answer = await context.hooks.call(hook.name, 'register', request);
  const done = answer.result === 'Done' ? answer : undefined;
  const annotations: Labels = done?.annotations ?? {};
  if (Object.keys(annotations).some(isOurs)) {
    const message = `the reply of hook ${hook.name} was not used: annotations under ${GROUP} are reserved`;
    throw new ProblemError(waiting('HookReplyInvalid', message));
  }
  // An id outlives an answer without one, because whatever it names still has to be deregistered.
  const returned = { name: hook.name, id: done?.id ?? request.id, annotations: Object.keys(annotations).sort() };
  const digest = await digestOf(scope, hook, { ...namespace, annotations }, returned);
  await editNamespace(cluster, namespace, (current) => {
    const claim = ownClaim(current, claimant);
    if (!claim) return current;
    const others = Object.entries(current.annotations ?? {}).filter(([key]) => !claim.hook?.annotations.includes(key));
    const next = { ...current, annotations: { ...Object.fromEntries(others), ...annotations } };
    return withClaim(next, claimant.policy, { ...claim, hook: { ...returned, digest } });
  });
}

/** Also without a recorded registration: a crash may have come between the hook's work and the record. */
export async function deregister(scope: Scope, namespace: ObjectMeta): Promise<void> {
  const { hook } = scope.policy.spec;
  if (hook) await scope.context.hooks.call(hook.name, 'deregister', await requestFor(scope, hook, namespace));
}
