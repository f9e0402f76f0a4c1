import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { LocalCluster } from '../../../infra/local/clusters.ts';
import { output } from './command.ts';
import { CREDENTIALS } from './emulators.ts';
import { type Reply, serve } from './http.ts';
import { emulatorBin } from './tools.ts';

type Keys = { accessKeyId: string; secretAccessKey: string; sessionToken?: string };
type Identity = Keys & { arn: string; expiresAt: number };

type Registered = { account: string; region: string; group: string; tags: object; cluster: LocalCluster };

const OWN_ACCOUNT = '111111111111';
/** The pipeline's account has not enabled this region. */
export const OPT_IN_REGION = 'eu-south-1';
const TOKEN_PREFIX = 'k8s-aws-v1.';

/** Presigning is local, so botocore is let choose STS's real host. */
export async function botocoreToken(inputs: Keys & { clusterName: string; region: string; date: string }) {
  const args = [join(import.meta.dirname, 'botocore-token.py'), JSON.stringify(inputs)];
  const env = { AWS_IGNORE_CONFIGURED_ENDPOINT_URLS: 'true' };
  return (await output(join(await emulatorBin(), 'python'), args, { env })).trim();
}

/** The order of the parameters is not signed. */
export function readToken(token: string) {
  if (!token.startsWith(TOKEN_PREFIX) || token.includes('=')) throw new Error('not an EKS token');
  const url = new URL(Buffer.from(token.slice(TOKEN_PREFIX.length), 'base64url').toString());
  return { address: url.origin + url.pathname, query: Object.fromEntries(url.searchParams) };
}

/**
 * A stand-in for EKS's ListClusters, DescribeCluster and authenticator, and STS's AssumeRole, in front of real API servers.
 * The authenticator accepts a token only if botocore signs the same one for that cluster, caller and time.
 */
export async function startEks(directory: string) {
  const identities = new Map<string, Identity>([
    ['test', { ...CREDENTIALS, arn: `arn:aws:iam::${OWN_ACCOUNT}:role/pipeline`, expiresAt: Number.POSITIVE_INFINITY }],
  ]);
  const clusters = new Map<string, Registered>();
  const assumable = new Set<string>();
  const state = { throttles: false, describes: 0, authenticationMode: 'API' };
  const signed = new Map<string, Promise<string>>();
  const accountOf = (identity?: Identity) => identity?.arn.split(':')[4];

  function sessionFor(arn: string): Identity {
    const keys = { accessKeyId: randomUUID(), secretAccessKey: randomUUID(), sessionToken: `${randomUUID()}/+=` };
    const session = { ...keys, arn, expiresAt: Date.now() + 3_600_000 };
    identities.set(keys.accessKeyId, session);
    return session;
  }

  function assumeRole(arn: string, authorization = ''): Reply {
    const headers = { 'content-type': 'text/xml' };
    if (authorization.includes(`/${OPT_IN_REGION}/`)) {
      const error = '<Code>InvalidClientTokenId</Code><Message>The security token is invalid</Message>';
      return { status: 403, headers, body: `<ErrorResponse><Error>${error}</Error></ErrorResponse>` };
    }
    if (!assumable.has(arn)) {
      const error = '<Code>AccessDenied</Code><Message>not authorized to perform: sts:AssumeRole</Message>';
      return { status: 403, headers, body: `<ErrorResponse><Error>${error}</Error></ErrorResponse>` };
    }
    const { accessKeyId, secretAccessKey, sessionToken, expiresAt } = sessionFor(arn);
    const credentials =
      `<AccessKeyId>${accessKeyId}</AccessKeyId><SecretAccessKey>${secretAccessKey}</SecretAccessKey>` +
      `<SessionToken>${sessionToken}</SessionToken><Expiration>${new Date(expiresAt).toISOString()}</Expiration>`;
    const result = `<AssumeRoleResult><Credentials>${credentials}</Credentials></AssumeRoleResult>`;
    return { headers, body: `<AssumeRoleResponse>${result}</AssumeRoleResponse>` };
  }

  function visibleTo(authorization = ''): Map<string, Registered> {
    const [, key = '', region] = /Credential=([^/]+)\/\d+\/([^/]+)\//.exec(authorization) ?? [];
    const account = accountOf(identities.get(key));
    return new Map([...clusters].filter(([, found]) => found.region === region && found.account === account));
  }

  function describeCluster(name: string, found: Registered | undefined): Reply {
    state.describes++;
    if (state.throttles)
      return {
        status: 429,
        headers: { 'x-amzn-errortype': 'TooManyRequestsException' },
        body: { message: 'Rate exceeded' },
      };
    if (!found) {
      const headers = { 'x-amzn-errortype': 'ResourceNotFoundException' };
      return { status: 404, headers, body: { message: `No cluster found for name: ${name}.` } };
    }
    const certificateAuthority = { data: Buffer.from(found.cluster.ca).toString('base64') };
    const arn = `arn:aws:eks:${found.region}:${found.account}:cluster/${name}`;
    const access = {
      endpoint: found.cluster.url,
      certificateAuthority,
      accessConfig: { authenticationMode: state.authenticationMode },
    };
    return { body: { cluster: { name, arn, status: 'ACTIVE', tags: found.tags, ...access } } };
  }

  async function authenticate(clusterName: string, token: string) {
    const cluster = clusters.get(clusterName);
    if (!cluster || !token.startsWith(TOKEN_PREFIX)) return undefined;
    const { query } = readToken(token);
    const identity = identities.get(query['X-Amz-Credential']?.split('/')[0] ?? '');
    if (!identity || identity.expiresAt < Date.now() || accountOf(identity) !== cluster.account) return undefined;
    const inputs = { ...identity, clusterName, region: cluster.region, date: query['X-Amz-Date'] ?? '' };
    const id = JSON.stringify(inputs);
    if (!signed.has(id)) signed.set(id, botocoreToken(inputs));
    const expected = readToken(await (signed.get(id) as Promise<string>));
    if (expected.query['X-Amz-Signature'] !== query['X-Amz-Signature']) return undefined;
    return { username: identity.arn, groups: [cluster.group] };
  }

  const server = await serve(async ({ url = '', headers }, body) => {
    const [, route, name = ''] = url.replace(/\?.*/, '').split('/');
    const visible = visibleTo(headers.authorization);
    if (route === 'clusters')
      return name ? describeCluster(name, visible.get(name)) : { body: { clusters: [...visible.keys()] } };
    if (route !== 'authenticate')
      return assumeRole(new URLSearchParams(body).get('RoleArn') ?? '', headers.authorization);
    const review = JSON.parse(body);
    const user = await authenticate(name, review.spec.token);
    return { body: { ...review, status: { authenticated: Boolean(user), user } } };
  });

  return {
    endpoint: server.url,
    stop: server.stop,
    connections: server.connections,
    /** The roles that may be assumed. */
    assumable,
    state,
    sessionFor,
    /** Flags that make an API server ask this authenticator about tokens for the cluster `name`. */
    apiServerArgs(name: string) {
      const path = join(directory, `${name}-webhook.json`);
      const webhook = {
        clusters: [{ name: 'eks', cluster: { server: `${server.url}/authenticate/${name}` } }],
        contexts: [{ name: 'eks', context: { cluster: 'eks' } }],
        'current-context': 'eks',
      };
      writeFileSync(path, JSON.stringify(webhook));
      return [
        `--authentication-token-webhook-config-file=${path}`,
        '--authentication-token-webhook-version=v1',
        '--authentication-token-webhook-cache-ttl=0',
      ];
    },
    /** Callers from the cluster's account are in `group`, as through an access entry. */
    register(cluster: LocalCluster, { name = cluster.name, ...given }: Partial<Registered> & { name?: string } = {}) {
      const defaults = { account: OWN_ACCOUNT, region: 'us-east-1', group: 'system:masters', tags: {} };
      clusters.set(name, { ...defaults, ...given, cluster });
    },
  };
}
