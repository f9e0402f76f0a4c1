import * as z from 'zod';
import { describeRef, type KubeObject, refOf } from '../api/object.ts';
import { describeIssues } from '../api/schema.ts';
import { InputError } from '../support/errors.ts';
import { valueAt } from '../support/json.ts';

const text = z.string().nullish();

const config = z.object({
  username: text,
  password: text,
  bearerToken: text,
  proxyUrl: text,
  tlsClientConfig: z
    .object({ insecure: z.boolean().nullish(), serverName: text, caData: text, certData: text, keyData: text })
    .nullish(),
  awsAuthConfig: z.object({ clusterName: z.string().min(1).max(100), roleARN: text }).nullish(),
  execProviderConfig: z.unknown().optional(),
});

export type ArgoCluster = z.infer<typeof config> & Readonly<{ name: string; server: string }>;

/** What an Argo CD cluster Secret says. Its errors never quote it. */
export function readArgoCluster(secret: KubeObject): ArgoCluster {
  const field = (key: string): string =>
    Buffer.from(String(valueAt(secret, 'data', key) ?? ''), 'base64')
      .toString()
      .trim();
  const invalid = (cause: string): InputError =>
    new InputError('InvalidCredentials', `${describeRef(refOf(secret))}: ${cause}`);
  if (!field('server')) throw invalid('it has no key "server"; add the URL of the cluster');
  let json: unknown;
  try {
    json = JSON.parse(field('config') || '{}');
  } catch {
    throw invalid('key "config" is not JSON; correct it');
  }
  const parsed = config.safeParse(json);
  if (!parsed.success) throw invalid(describeIssues(parsed.error, 'config'));
  return { ...parsed.data, name: field('name'), server: field('server') };
}

/** The same access as a kubeconfig, which is then held to the same rules as any other. */
export function kubeconfigOfArgoCluster(secret: KubeObject): string {
  const { server, tlsClientConfig: tls, proxyUrl, ...login } = readArgoCluster(secret);
  const name = 'argocd';
  const cluster = {
    server,
    'certificate-authority-data': tls?.caData,
    'insecure-skip-tls-verify': tls?.insecure,
    'tls-server-name': tls?.serverName,
    'proxy-url': proxyUrl || undefined,
  };
  const user = {
    token: login.bearerToken,
    username: login.username,
    password: login.password,
    'client-certificate-data': tls?.certData,
    'client-key-data': tls?.keyData,
    exec: login.execProviderConfig ?? login.awsAuthConfig,
  };
  const contexts = [{ name, context: { cluster: name, user: name } }];
  return JSON.stringify({ contexts, clusters: [{ name, cluster }], users: [{ name, user }] });
}
