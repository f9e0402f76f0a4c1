import type { Endpoint } from '../kube/endpoint.ts';

/** A self-contained kubeconfig for another program, such as helm. It holds credentials, and any token is the current one. */
export async function kubeconfigOf(endpoint: Endpoint): Promise<string> {
  const encoded = (pem?: string | Buffer): string | undefined => pem && Buffer.from(pem).toString('base64');
  const { authorization = '', 'impersonate-user': as } = await endpoint.headers();
  const [, scheme, secret = ''] = /^(\w+) (.*)$/.exec(authorization) ?? [];
  const [username, ...password] = Buffer.from(secret, 'base64').toString().split(':');
  const cluster = {
    server: endpoint.server,
    'certificate-authority-data': endpoint.insecure ? undefined : encoded(endpoint.ca),
    'insecure-skip-tls-verify': endpoint.insecure,
    'tls-server-name': endpoint.serverName,
    'proxy-url': endpoint.proxyUrl,
  };
  const user = {
    as,
    'client-certificate-data': encoded(endpoint.cert),
    'client-key-data': encoded(endpoint.key),
    ...(scheme === 'Bearer' && { token: secret }),
    ...(scheme === 'Basic' && { username, password: password.join(':') }),
  };
  const name = 'kubeferry';
  return JSON.stringify({
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name, cluster }],
    users: [{ name, user }],
    contexts: [{ name, context: { cluster: name, user: name } }],
    'current-context': name,
  });
}
