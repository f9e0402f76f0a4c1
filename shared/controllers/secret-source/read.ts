import type { SecretSourceSpec } from '../../api/secret-source.ts';
import { explained } from '../../aws/errors.ts';
import { AwsIdentity } from '../../aws/identity.ts';
import type { Context } from '../../runtime/context.ts';
import { InputError } from '../../support/errors.ts';
import { fieldsOf, type Value } from './value.ts';

type Client = ReturnType<AwsIdentity['clientSettings']>;
type Options = Readonly<{ abortSignal: AbortSignal }>;

/** Where the stack looks for the hub's kubeconfig unless it is told otherwise. */
const DEFAULT_HUB_SECRET = 'kubeferry/hub';
const MAX_PARAMETERS = 1000;

const identity = new AwsIdentity();

function denied(action: string, setting: string, { roleArn }: SecretSourceSpec): Record<string, string> {
  const fix = roleArn ? `allow ${action} to ${roleArn}` : `add it to the stack's ${setting}, or allow ${action}`;
  return { AccessDeniedException: fix, AccessDenied: fix, DecryptionFailure: 'allow kms:Decrypt on its key' };
}

function ownCredentials(what: string): InputError {
  return new InputError(
    'OwnCredentials',
    `${what} may hold kubeferry's own credentials, so it cannot be a source; name another`,
  );
}

async function readSecret(
  spec: SecretSourceSpec,
  client: Client,
  options: Options,
  hubSecret?: string,
): Promise<Value> {
  const { GetSecretValueCommand, SecretsManagerClient } = await import('@aws-sdk/client-secrets-manager');
  const SecretId = spec.secretsManager?.secretId;
  const secret = await new SecretsManagerClient(client)
    .send(new GetSecretValueCommand({ SecretId }), options)
    .catch((error) => {
      const fixes = {
        ...denied('secretsmanager:GetSecretValue', 'secretNames', spec),
        ResourceNotFoundException: 'check its name and region, and that it has a value',
        InvalidRequestException: 'if it is marked for deletion, restore it',
      };
      throw explained(error, `could not read secret ${SecretId}`, fixes, 'SecretNotFound');
    });
  // The answer is checked, because one secret goes by a name, an ARN and a part of its ARN.
  if ([DEFAULT_HUB_SECRET, hubSecret].some((own) => own && [secret.Name, secret.ARN].includes(own)))
    throw ownCredentials(`secret ${SecretId}`);
  return {
    fields: fieldsOf(secret.SecretString ?? secret.SecretBinary ?? '', spec.secret.key),
    version: secret.VersionId,
  };
}

async function readParameters(spec: SecretSourceSpec, client: Client, options: Options): Promise<Value> {
  const { GetParameterCommand, paginateGetParametersByPath, SSMClient } = await import('@aws-sdk/client-ssm');
  const { name, path = '' } = spec.parameterStore ?? {};
  // These names read Secrets Manager.
  if (/aws\/+reference\//i.test(name ?? path)) throw ownCredentials(`parameter ${name ?? path}`);
  const ssm = new SSMClient(client);
  try {
    if (name) {
      const { Parameter } = await ssm.send(new GetParameterCommand({ Name: name, WithDecryption: true }), options);
      return {
        fields: [[spec.secret.key ?? 'value', Parameter?.Value ?? '']],
        version: Parameter?.Version?.toString(),
      };
    }
    const Path = `/${path.replace(/^\/|\/$/g, '')}`;
    const fields: [string, string][] = [];
    for await (const { Parameters = [] } of paginateGetParametersByPath(
      { client: ssm },
      { Path, Recursive: true, WithDecryption: true },
      options,
    )) {
      for (const { Name = '', Value = '' } of Parameters)
        fields.push([Name.slice(Path.length).replace(/^\//, '').replaceAll('/', '_'), Value]);
      if (fields.length > MAX_PARAMETERS)
        throw new InputError(
          'TooManyParameters',
          `${path} has more than ${MAX_PARAMETERS} parameters; name a longer path`,
        );
    }
    if (fields.length > 0) return { fields };
    throw new InputError('SecretNotFound', `there is no parameter under ${path}; check the path and the region`);
  } catch (error) {
    const fixes = {
      ...denied(name ? 'ssm:GetParameter' : 'ssm:GetParametersByPath', 'parameterNames', spec),
      ParameterNotFound: 'check its name and region',
    };
    throw explained(error, `could not read ${name ?? path} from Parameter Store`, fixes, 'SecretNotFound');
  }
}

async function readToken(spec: SecretSourceSpec, client: Client, options: Options): Promise<Value> {
  const { ECRClient, GetAuthorizationTokenCommand } = await import('@aws-sdk/client-ecr');
  const { authorizationData: [token] = [] } = await new ECRClient(client)
    .send(new GetAuthorizationTokenCommand({}), options)
    .catch((error) => {
      throw explained(
        error,
        'could not get a token for ECR',
        denied('ecr:GetAuthorizationToken', 'ecrRepositories', spec),
      );
    });
  const { authorizationToken: auth, proxyEndpoint, expiresAt: expires } = token ?? {};
  if (!auth || !proxyEndpoint) throw new InputError('AwsUnavailable', 'ECR gave no token');
  // A token is good for every registry that its caller may pull from.
  const host = new URL(proxyEndpoint).host.replace(/^\d{12}/, (own) => spec.ecr?.registryId ?? own);
  const [username, ...password] = Buffer.from(auth, 'base64').toString().split(':');
  const auths = { [host]: { username, password: password.join(':'), auth } };
  return { fields: [[spec.secret.key ?? '.dockerconfigjson', JSON.stringify({ auths })]], expires };
}

/** Throws unless AWS gives the whole value. */
export function readValue(spec: SecretSourceSpec, { signal, hubSecret }: Context): Promise<Value> {
  const id = spec.secretsManager?.secretId ?? spec.parameterStore?.name ?? '';
  const region = spec.region ?? (id.startsWith('arn:') ? id.split(':')[3] : undefined);
  const [client, options] = [identity.clientSettings({ region, roleArn: spec.roleArn }), { abortSignal: signal }];
  if (spec.secretsManager) return readSecret(spec, client, options, hubSecret);
  return (spec.ecr ? readToken : readParameters)(spec, client, options);
}
