import { AssumeRoleCommand, STSClient } from '@aws-sdk/client-sts';
import pLimit from 'p-limit';
import { type AwsClientSettings, awsClientSettings } from '../support/aws.ts';
import { getOrInsert } from '../support/collections.ts';
import { explained } from './errors.ts';

export type AwsCredentials = Readonly<{
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string;
  expiration?: Date;
}>;

/** Unset: the region and the identity of this process. */
export type AwsLocation = Readonly<{ region?: string; roleArn?: string }>;

const RENEW_BEFORE_MS = 5 * 60_000;
const SESSIONS_AT_ONCE = 16;

/** This process's AWS identity, and one session for each role that it assumes, whatever that is used for. */
export class AwsIdentity {
  readonly #settings: AwsClientSettings;
  readonly #clients = new Map<string | undefined, STSClient>();
  readonly #sessions = new Map<string, Promise<AwsCredentials>>();
  readonly #limit = pLimit(SESSIONS_AT_ONCE);

  constructor(settings: AwsClientSettings = {}) {
    this.#settings = settings;
  }

  /** For an SDK client. It keeps no socket, so it need not be destroyed. */
  clientSettings(location: AwsLocation) {
    return {
      ...awsClientSettings(this.#settings),
      region: location.region ?? this.#settings.region,
      credentials: () => this.credentials(location),
    };
  }

  async credentials({ region, roleArn }: AwsLocation): Promise<AwsCredentials> {
    const sts = await this.#sts(region);
    if (!roleArn) return sts.config.credentials();
    const assume = () => getOrInsert(this.#sessions, roleArn, () => this.#limit(assumeRole, sts, roleArn));
    const session = assume();
    const forget = (): unknown => this.#sessions.get(roleArn) === session && this.#sessions.delete(roleArn);
    session.catch(forget);
    const credentials = await session;
    if ((credentials.expiration?.getTime() ?? 0) - Date.now() > RENEW_BEFORE_MS) return credentials;
    forget();
    return assume();
  }

  async stsHost(region: string): Promise<string> {
    return (await this.#sts(region)).config.endpointProvider({ Region: region }).url.host;
  }

  /** STS in our own region, because our account may not have enabled the other. Its sessions are valid in all. */
  async #sts(otherwise: string | undefined): Promise<STSClient> {
    const inRegion = (region: string | undefined) =>
      getOrInsert(this.#clients, region, () => new STSClient(awsClientSettings({ ...this.#settings, region })));
    const own = inRegion(this.#settings.region);
    return own.config.region().then(
      () => own,
      () => inRegion(otherwise),
    );
  }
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
