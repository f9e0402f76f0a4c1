import { Hash } from '@smithy/core/serde';
import { SignatureV4 } from '@smithy/signature-v4';
import type { AwsCredentials } from '../aws/identity.ts';

export type TokenRequest = Readonly<{
  clusterName: string;
  region: string;
  /** The region's STS host. It is only named in the token: EKS calls it, we do not. */
  stsHost: string;
  credentials: AwsCredentials;
  now: Date;
}>;

/** EKS accepts a token for 15 minutes. The rest is left for clock differences. */
const LIFE_MS = 10 * 60_000;
const CREDENTIALS_MARGIN_MS = 60_000;

/** A presigned GetCallerIdentity URL, which is what `aws eks get-token` makes. */
export async function signEksToken(request: TokenRequest): Promise<{ token: string; renewAt: number }> {
  const { clusterName, region, stsHost, credentials, now } = request;
  const sha256 = Hash.bind(null, 'sha256');
  const signer = new SignatureV4({ service: 'sts', region, credentials, sha256, applyChecksum: false });
  const { query = {} } = await signer.presign(
    {
      method: 'GET',
      protocol: 'https:',
      hostname: stsHost,
      path: '/',
      query: { Action: 'GetCallerIdentity', Version: '2011-06-15' },
      headers: { host: stsHost, 'x-k8s-aws-id': clusterName },
    },
    { signingDate: now, expiresIn: 60 },
  );
  const parameters = Object.entries(query).map(([name, value]) => `${name}=${encodeURIComponent(String(value))}`);
  const url = `https://${stsHost}/?${parameters.join('&')}`;
  const credentialsEnd = (credentials.expiration?.getTime() ?? Number.POSITIVE_INFINITY) - CREDENTIALS_MARGIN_MS;
  return {
    token: `k8s-aws-v1.${Buffer.from(url).toString('base64url')}`,
    renewAt: Math.min(now.getTime() + LIFE_MS, credentialsEnd),
  };
}
