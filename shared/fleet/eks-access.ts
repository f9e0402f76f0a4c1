import { DescribeClusterCommand, EKSClient } from '@aws-sdk/client-eks';
import { AssumeRoleCommand, STSClient } from '@aws-sdk/client-sts';
import type { Target } from '../api/target.ts';
import type { Endpoint } from '../kube/endpoint.ts';
import { type AwsClientSettings, awsClientSettings } from '../support/aws.ts';
import { InputError, messageOf } from '../support/errors.ts';
import { type AwsCredentials, signEksToken } from './eks-token.ts';

type EksCluster = NonNullable<Target['spec']['eks']>;

export function eksClients(
  { region, roleArn }: Omit<EksCluster, 'name'>,
  settings: AwsClientSettings,
): { client: EKSClient; sts: STSClient } {
  const ours = awsClientSettings({ ...settings, region });
  const sts = new STSClient(ours);
  // The client keeps credentials, and asks again shortly before they expire.
  return { sts, client: new EKSClient(roleArn ? { ...ours, credentials: () => assumeRole(sts, roleArn) } : ours) };
}

/** Every failure is an InputError, which makes the Target unready with that reason until a probe succeeds. */
export async function eksEndpoint(eks: EksCluster, settings: AwsClientSettings): Promise<Endpoint> {
  const { region } = eks;
  const { client, sts } = eksClients(eks, settings);
  const { server, ca } = await describeCluster(client, eks);
  const stsHost = sts.config.endpointProvider({ Region: region }).url.host;

  let signed: Awaited<ReturnType<typeof signEksToken>> | undefined;
  return {
    server,
    ca,
    async headers() {
      if (!signed || Date.now() >= signed.renewAt) {
        const credentials = await client.config.credentials();
        signed = await signEksToken({ clusterName: eks.name, region, stsHost, credentials, now: new Date() });
      }
      return { authorization: `Bearer ${signed.token}` };
    },
    onUnauthorized() {
      signed = undefined;
    },
  };
}

async function assumeRole(sts: STSClient, RoleArn: string): Promise<AwsCredentials> {
  try {
    const { Credentials } = await sts.send(new AssumeRoleCommand({ RoleArn, RoleSessionName: 'kubeferry' }));
    if (!Credentials?.AccessKeyId || !Credentials.SecretAccessKey) throw new Error('STS returned no credentials');
    return {
      accessKeyId: Credentials.AccessKeyId,
      secretAccessKey: Credentials.SecretAccessKey,
      sessionToken: Credentials.SessionToken,
      expiration: Credentials.Expiration,
    };
  } catch (error) {
    throw explained(error, `could not assume ${RoleArn}`, {
      AccessDenied: "add it to the stack's assumableRoles, and let its trust policy name kubeferry's roles",
      ValidationError: 'correct roleArn',
    });
  }
}

async function describeCluster(
  client: EKSClient,
  { name, region }: EksCluster,
): Promise<{ server: string; ca: Buffer }> {
  const subject = `EKS cluster ${name} in ${region}`;
  const { cluster } = await client.send(new DescribeClusterCommand({ name })).catch((error) => {
    throw explained(error, `could not describe ${subject}`, {
      ResourceNotFoundException: 'check its name and region, and give roleArn if it is in another account',
      AccessDeniedException: "allow eks:DescribeCluster on it: in the stack's eksClusters, or to roleArn if one is set",
    });
  });
  const ca = cluster?.certificateAuthority?.data;
  if (cluster?.endpoint && ca) return { server: cluster.endpoint, ca: Buffer.from(ca, 'base64') };
  const fix = 'wait until it is ACTIVE';
  throw new InputError('EksClusterNotReady', `${subject} is ${cluster?.status} and has no endpoint; ${fix}`);
}

/** @param fixes By the name of AWS's error. */
export function explained(error: unknown, step: string, fixes: Readonly<Record<string, string>>): InputError {
  if (error instanceof InputError) return error;
  const name = error instanceof Error ? error.name : '';
  if (name === 'CredentialsProviderError') {
    return new InputError('NoAwsAccess', `${step}: no AWS credentials were found; set AWS_PROFILE, or log in`);
  }
  const fix = fixes[name];
  if (!fix) return new InputError('AwsUnavailable', `${step}: ${messageOf(error)}`);
  const reason = name === 'ResourceNotFoundException' ? 'EksClusterNotFound' : 'AwsAccessDenied';
  return new InputError(reason, `${step} (${messageOf(error)}); ${fix}`);
}
