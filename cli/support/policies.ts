import type { KubeObject } from '../../shared/api/object.ts';
import type { Policy } from '../../shared/api/policy.ts';
import { policyKinds } from '../../shared/controllers/index.ts';
import type { Cluster } from '../../shared/kube/cluster.ts';
import { InputError } from '../../shared/support/errors.ts';

/** The policy that "NAME" or "KIND/NAME" means. A bare name is a Sync's if there is one. */
export async function findPolicy(hub: Cluster, argument: string): Promise<KubeObject & Policy> {
  const [name = '', kindName] = argument.split('/').reverse();
  const definitions = policyKinds().map(({ definition }) => definition);
  const named = definitions.filter(
    ({ kind, plural }) => !kindName || [kind.toLowerCase(), plural].includes(kindName.toLowerCase()),
  );
  for (const definition of named) {
    const policy = await hub.get<KubeObject & Policy>({ ...definition, name });
    if (policy) return policy;
  }
  const kinds = (named.length > 0 ? named : definitions).map(({ kind }) => kind).join(' or ');
  throw new InputError('NotFound', `there is no ${kinds} named "${argument}"; "kubeferry status" lists them`);
}
