import { afterAll, afterEach, beforeAll, describe, expect, test, vi } from 'vitest';
import { type ClusterPool, startClusters } from '../../infra/local/clusters.ts';
import { NAMESPACE } from '../../shared/api/object.ts';
import { createEksResolver } from '../../shared/fleet/eks.ts';
import { signEksToken } from '../../shared/fleet/eks-token.ts';
import { Cluster } from '../../shared/kube/cluster.ts';
import { problemOf } from '../../shared/kube/problem.ts';
import { eventually } from '../support/eventually.ts';
import { botocoreToken, OPT_IN_REGION, readToken, startEks } from './support/eks.ts';
import { CREDENTIALS } from './support/emulators.ts';

const ROLE = 'arn:aws:iam::222222222222:role/kubeferry-target';
const FAR = { name: 'far', region: 'eu-west-1', roleArn: ROLE };
const MINUTE = 60_000;

let pool: ClusterPool;
let eks: Awaited<ReturnType<typeof startEks>>;
const resolve = (cluster: Parameters<ReturnType<typeof createEksResolver>>[0]) =>
  createEksResolver({ endpoint: eks.endpoint, credentials: CREDENTIALS })(cluster);

beforeAll(async () => {
  pool = await startClusters();
  eks = await startEks(pool.directory);
  eks.register(await pool.add('far', { apiServerArgs: eks.apiServerArgs('far') }), {
    account: '222222222222',
    region: 'eu-west-1',
  });
});
afterAll(async () => {
  eks?.stop();
  await pool?.stop();
});
afterEach(() => {
  vi.useRealTimers();
  eks.assumable.clear();
});

async function whoAmI(cluster: Cluster) {
  const review = { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview', metadata: {} };
  return (await cluster.create<{ status: { userInfo: { username: string } } }>(review as never)).status.userInfo
    .username;
}

/** Moves the clock of the resolver and of the stand-in alike. */
function skip(milliseconds: number) {
  const then = Date.now() + milliseconds;
  vi.useFakeTimers({ toFake: ['Date'], shouldAdvanceTime: true });
  vi.setSystemTime(then);
}

describe('a token', () => {
  test.each([
    ['us-east-1', 'sts.us-east-1.amazonaws.com', undefined],
    ['cn-north-1', 'sts.cn-north-1.amazonaws.com.cn', 'a/session+token=='],
  ])("for %s is botocore's", async (region, stsHost, sessionToken) => {
    const credentials = { accessKeyId: 'AKIDEXAMPLE', secretAccessKey: 'example/secret+key', sessionToken };
    const now = new Date('2026-03-04T05:06:07Z');
    const { token } = await signEksToken({ clusterName: 'prod_east-1', region, stsHost, credentials, now });
    const theirs = await botocoreToken({
      ...credentials,
      clusterName: 'prod_east-1',
      region,
      date: '20260304T050607Z',
    });
    expect(readToken(token)).toEqual(readToken(theirs));
  });

  test("names the region's STS even when the SDK is pointed elsewhere", async () => {
    eks.assumable.add(ROLE);
    const { authorization = '' } = await (await resolve(FAR)).headers();
    expect(readToken(authorization.replace('Bearer ', '')).address).toBe('https://sts.eu-west-1.amazonaws.com/');
  });

  test('for another cluster is refused by the API server', async () => {
    eks.assumable.add(ROLE);
    const { token } = await signEksToken({
      clusterName: 'other',
      region: 'eu-west-1',
      stsHost: 'sts.eu-west-1.amazonaws.com',
      credentials: eks.sessionFor(ROLE),
      now: new Date(),
    });
    const cluster = new Cluster(
      { ...(await resolve(FAR)), headers: () => ({ authorization: `Bearer ${token}` }) },
      'far',
    );
    await expect(cluster.list(NAMESPACE)).rejects.toMatchObject({ failure: 'Unauthorized' });
    cluster.close();
  });
});

test('a cluster in another account is reached through a role, past the life of tokens and sessions', async () => {
  eks.assumable.add(ROLE);
  const endpoint = await resolve(FAR);
  const cluster = new Cluster(endpoint, 'far');
  const query = async () => readToken(String((await endpoint.headers()).authorization).replace('Bearer ', '')).query;
  expect(await whoAmI(cluster)).toBe(ROLE);
  const first = await query();

  skip(5 * MINUTE);
  expect(await query()).toEqual(first);

  skip(9 * MINUTE);
  expect((await query())['X-Amz-Date']).not.toBe(first['X-Amz-Date']);
  expect((await query())['X-Amz-Security-Token']).toBe(first['X-Amz-Security-Token']);

  skip(50 * MINUTE);
  expect(await whoAmI(cluster)).toBe(ROLE);
  expect((await query())['X-Amz-Security-Token']).not.toBe(first['X-Amz-Security-Token']);

  eks.assumable.clear();
  skip(61 * MINUTE);
  const problem = await cluster.list(NAMESPACE).catch(problemOf);
  expect(problem).toMatchObject({
    kind: 'parked',
    target: 'far',
    message: expect.stringContaining('could not assume'),
  });
  cluster.close();
});

test.each([
  [FAR, 'AwsAccessDenied', /could not assume arn:.*assumableRoles/],
  [{ name: 'far', region: 'eu-west-1' }, 'EksClusterNotFound', /EKS cluster far in eu-west-1 .*give roleArn/],
])('%j fails with a reason and a fix', async (cluster, reason, message) => {
  await expect(resolve(cluster)).rejects.toMatchObject({ reason, message: expect.stringMatching(message) });
});

test('a role is assumed once, in our own region, even for a cluster in one that our account has not enabled', async () => {
  eks.assumable.add(ROLE);
  eks.register(
    { url: 'https://127.0.0.1:1', ca: 'CA' },
    { name: 'south', account: '222222222222', region: OPT_IN_REGION },
  );
  const resolver = createEksResolver({ endpoint: eks.endpoint, credentials: CREDENTIALS });
  const sessionFor = async (cluster) =>
    readToken((await (await resolver(cluster)).headers()).authorization.replace('Bearer ', '')).query[
      'X-Amz-Security-Token'
    ];
  expect(await sessionFor({ name: 'south', region: OPT_IN_REGION, roleArn: ROLE })).toBe(await sessionFor(FAR));
});

test('many clusters leave no connection to AWS open', async () => {
  eks.assumable.add(ROLE);
  const resolver = createEksResolver({ endpoint: eks.endpoint, credentials: CREDENTIALS });
  await Promise.all(Array.from({ length: 50 }, () => resolver(FAR)));
  await eventually(async () => expect(await eks.connections()).toBeLessThan(3));
});
