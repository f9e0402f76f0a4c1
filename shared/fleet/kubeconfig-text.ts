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
