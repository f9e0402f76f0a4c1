import { GetSecretValueCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { endpointFromKubeconfig } from '../../shared/fleet/kubeconfig.ts';
import type { Endpoint } from '../../shared/kube/endpoint.ts';
import { awsClientSettings } from '../../shared/support/aws.ts';
import { messageOf } from '../../shared/support/errors.ts';

export async function endpointFromSecret(SecretId: string): Promise<Endpoint> {
  const name = `Secrets Manager secret ${SecretId}`;
  const region = SecretId.startsWith('arn:') ? SecretId.split(':')[3] : undefined;
  const client = new SecretsManagerClient(awsClientSettings({ region }));
  const secret = await client
    .send(new GetSecretValueCommand({ SecretId }))
    .catch((cause) => {
      throw new Error(`could not read the hub's kubeconfig from ${name}: ${messageOf(cause)}`, { cause });
    })
    .finally(() => client.destroy());
  return endpointFromKubeconfig(secret.SecretString ?? secret.SecretBinary ?? '', name);
}
