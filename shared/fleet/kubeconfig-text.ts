import type { Endpoint } from '../kube/endpoint.ts';

type TextField =
  'caData' | 'certData' | 'keyData' | 'serverName' | 'proxyUrl' | 'token' | 'username' | 'password' | 'as';

/** `caData`, `certData` and `keyData` are PEM in base64. */
type KubeconfigFields = Partial<Record<TextField, string | null>> & {
  name: string;
  server?: string;
  insecure?: boolean | null;
  exec?: unknown;
  authProvider?: unknown;
};

/** A kubeconfig with one cluster, one user and one context, which all have the same name. */
export function kubeconfigDocument(fields: KubeconfigFields): object {
  const { name, server, token, username, password, as, exec } = fields;
  const cluster = {
    server,
    'certificate-authority-data': fields.caData,
    'insecure-skip-tls-verify': fields.insecure,
    'tls-server-name': fields.serverName,
    'proxy-url': fields.proxyUrl,
  };
  const certificate = { 'client-certificate-data': fields.certData, 'client-key-data': fields.keyData };
  return {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': name,
    clusters: [{ name, cluster }],
    users: [
      { name, user: { token, username, password, as, ...certificate, exec, 'auth-provider': fields.authProvider } },
    ],
    contexts: [{ name, context: { cluster: name, user: name } }],
  };
}

/** A self-contained kubeconfig for another program, such as helm. It holds credentials, and any token is the current one. */
export async function kubeconfigOf(endpoint: Endpoint): Promise<string> {
  const encoded = (pem?: string | Buffer): string | undefined => pem && Buffer.from(pem).toString('base64');
  const { authorization = '', 'impersonate-user': as } = await endpoint.headers();
  const [, scheme, secret = ''] = /^(\w+) (.*)$/.exec(authorization) ?? [];
  const [username, ...password] = Buffer.from(secret, 'base64').toString().split(':');
  const document = kubeconfigDocument({
    ...endpoint,
    name: 'kubeferry',
    caData: endpoint.insecure ? undefined : encoded(endpoint.ca),
    certData: encoded(endpoint.cert),
    keyData: encoded(endpoint.key),
    as,
    ...(scheme === 'Bearer' && { token: secret }),
    ...(scheme === 'Basic' && { username, password: password.join(':') }),
  });
  return JSON.stringify(document);
}
