import { defineHook, HookFailure } from '../../../shared/api/define-hook.ts';
import { Gateway } from './gateway.ts';
import { createRuntime, deleteRuntime, ensureCredential, runtimesOf } from './runtimes.ts';
import { misconfigured, settingsOf } from './settings.ts';

/** OpenPitrix writes this while it creates a runtime, and refuses a namespace that has it already. */
const ANNOTATION = 'openpitrix_runtime';

/** Gives each namespace a runtime in OpenPitrix. Both actions read before they write, so either can be repeated. */
export const handler = defineHook({
  async register(request) {
    const { url, login, credentialName, kubeconfig } = settingsOf(request);
    if (!kubeconfig)
      throw misconfigured('the object "kubeconfig" is absent, or lacks the key that kubeconfigKey names');
    const { name, annotations } = request.namespace;
    const gateway = await Gateway.logIn(url, login);
    const credential = await ensureCredential(gateway, credentialName, kubeconfig);
    const [existing] = await runtimesOf(gateway, credentialName, name);
    if (!existing && annotations[ANNOTATION]) {
      const fix = `run "kubectl annotate namespace ${name} ${ANNOTATION}-" to get a new one`;
      throw new HookFailure('StaleRuntime', `${ANNOTATION} names no active runtime of this namespace; ${fix}`);
    }
    const id = existing ?? (await createRuntime(gateway, credential, name));
    return { id, annotations: { [ANNOTATION]: id } };
  },

  async deregister(request) {
    const { url, login, credentialName } = settingsOf(request);
    const gateway = await Gateway.logIn(url, login);
    for (const id of await runtimesOf(gateway, credentialName, request.namespace.name))
      await deleteRuntime(gateway, id);
  },
});
