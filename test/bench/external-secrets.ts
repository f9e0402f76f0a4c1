// External Secrets Operator as a contestant: a PushSecret for each Secret, and a Kubernetes SecretStore for each target.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { parse } from 'yaml';
import { until } from '../../shared/support/async.ts';
import { buildOnce, downloadModule } from './go.ts';
import type { Lab, Route } from './lab.ts';
import { launch, type Program } from './processes.ts';
import { type Edit, NAMESPACE, SECRETS } from './workload.ts';

const MODULE = 'github.com/external-secrets/external-secrets@v0.16.2';
const GROUP = 'external-secrets.io';

/** Workers, rate limits and caches as its page on controller options offers them. */
const TUNING = ['--concurrent=64', '--client-qps=10000', '--client-burst=10000', '--enable-secrets-caching'];

export async function buildExternalSecrets(): Promise<string> {
  return buildOnce('external-secrets', [MODULE], await downloadModule(MODULE));
}

export async function startExternalSecrets(lab: Lab, routes: readonly Route[], logPath: string): Promise<Program> {
  const { api, kubeconfigPath } = lab.hub;
  const crds = join(await downloadModule(MODULE), 'config', 'crds', 'bases');
  for (const file of readdirSync(crds).filter((name) => name.includes(GROUP))) {
    const crd = parse(readFileSync(join(crds, file), 'utf8'));
    await until(`CRD ${crd.metadata.name}`, async () => {
      const { status } = await api.apply(crd, { fieldManager: 'bench' });
      return status.conditions?.some(({ type, status }) => type === 'Established' && status === 'True');
    });
  }
  await lab.erase('hub', `${GROUP}/`);
  for (const { member, kubeconfig } of routes) {
    const metadata = { namespace: NAMESPACE, name: member.name };
    await api.create({ ...SECRETS, namespace: undefined, metadata, stringData: { kubeconfig } });
    const kubernetes = { authRef: { name: member.name, key: 'kubeconfig' }, remoteNamespace: NAMESPACE };
    const store = { apiVersion: `${GROUP}/v1`, kind: 'SecretStore', metadata, spec: { provider: { kubernetes } } };
    await api.apply(store, { fieldManager: 'bench' });
  }
  const command = [await buildExternalSecrets(), ...TUNING, '--metrics-addr=0', '--loglevel=error'];
  return launch(command, { logPath, env: { KUBECONFIG: kubeconfigPath } });
}

/** It does not watch sources. Changing an annotation is its documented way to have an edit pushed at once. */
export async function writeAndPush(lab: Lab, routes: readonly Route[], edits: readonly Edit[]): Promise<void> {
  const secretStoreRefs = routes.map(({ member }) => ({ name: member.name, kind: 'SecretStore' }));
  await pLimit(16).map(edits, async (edit) => {
    const { name, version } = edit;
    await lab.write([edit]);
    const push = {
      apiVersion: `${GROUP}/v1alpha1`,
      kind: 'PushSecret',
      metadata: { namespace: NAMESPACE, name, annotations: { 'force-sync': String(version) } },
      spec: { secretStoreRefs, selector: { secret: { name } }, data: [{ match: { remoteRef: { remoteKey: name } } }] },
    };
    await lab.hub.api.apply(push, { fieldManager: 'bench' });
  });
}
