import * as z from 'zod';
import { HookFailure } from '../../../shared/api/define-hook.ts';
import { type Gateway, tolerating } from './gateway.ts';

const CREDENTIALS = '/v1/runtimes/credentials';
const RUNTIMES = '/v1/runtimes';
const provider = 'kubernetes';

const text = z.string().default('');
const credentialId = z.object({ runtime_credential_id: z.string().min(1) });
const credential = credentialId.extend({ name: text, status: text, runtime_credential_content: text });
const runtimeId = z.object({ runtime_id: z.string().min(1) });
const runtime = runtimeId.extend({ zone: text, status: text, runtime_credential_id: text });

async function credentialsNamed(gateway: Gateway, name: string): Promise<z.infer<typeof credential>[]> {
  const found = await gateway.search(CREDENTIALS, name, 'runtime_credential_set', credential);
  return found.filter((row) => row.name === name);
}

/** The id of the active credential with this name, which is created or brought up to date first. */
export async function ensureCredential(gateway: Gateway, name: string, kubeconfig: string): Promise<string> {
  const active = async () => (await credentialsNamed(gateway, name)).find(({ status }) => status === 'active');
  const existing = await active();
  if (existing) {
    const { runtime_credential_id, runtime_credential_content } = existing;
    if (runtime_credential_content !== kubeconfig) {
      const body = { runtime_credential_id, runtime_credential_content: kubeconfig };
      await gateway.call({ method: 'PATCH', path: CREDENTIALS, body }, credentialId);
    }
    return runtime_credential_id;
  }
  const body = {
    name,
    provider,
    description: 'kubeconfig',
    runtime_url: 'kubesphere',
    runtime_credential_content: kubeconfig,
  };
  // A concurrent call for another namespace may have created the credential first.
  const created =
    (await gateway
      .call({ method: 'POST', path: CREDENTIALS, body }, credentialId)
      .catch(tolerating('runtime_credential_exists'))) ?? (await active());
  if (created) return created.runtime_credential_id;
  throw new HookFailure(
    'OpenPitrixRefused',
    'OpenPitrix has this kubeconfig under another name; set credentialName to it',
  );
}

/**
 * The active runtimes of one namespace. The zone is the namespace and the credential is the cluster, so an annotation
 * that a tenant has edited can never lead to someone else's runtime.
 */
export async function runtimesOf(gateway: Gateway, credentialName: string, zone: string): Promise<string[]> {
  const ours = new Set((await credentialsNamed(gateway, credentialName)).map((row) => row.runtime_credential_id));
  return (await gateway.search(RUNTIMES, zone, 'runtime_set', runtime))
    .filter((row) => row.zone === zone && row.status === 'active' && ours.has(row.runtime_credential_id))
    .map((row) => row.runtime_id);
}

export async function createRuntime(gateway: Gateway, runtime_credential_id: string, zone: string): Promise<string> {
  const body = { name: zone, zone, provider, runtime_credential_id };
  return (await gateway.call({ method: 'POST', path: RUNTIMES, body }, runtimeId)).runtime_id;
}

/** With `force`, which also deletes the applications in it. */
export async function deleteRuntime(gateway: Gateway, id: string): Promise<void> {
  await gateway
    .call({ method: 'DELETE', path: RUNTIMES, body: { runtime_id: [id], force: true } }, z.object({}))
    .catch(tolerating('resource_not_found', 'resource_already_deleted'));
}
