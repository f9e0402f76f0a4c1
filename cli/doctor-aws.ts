import type { EksCluster } from '../shared/api/target.ts';
import { describeCluster } from '../shared/aws/describe-cluster.ts';
import { AwsIdentity } from '../shared/aws/identity.ts';
import { DEFAULT_MAX_CONCURRENCY } from '../shared/queue/limits.ts';
import type { PipelineRecord } from '../shared/watch/pipeline-record.ts';
import { type CheckResult, fault, ok, warning } from './doctor-check.ts';

/** Two timers, and two watchers while one hands over to the next. */
const OTHER_FUNCTIONS = 4;

const identity = new AwsIdentity();

/** `aws eks update-kubeconfig` names a cluster by its ARN. */
export function eksClusterNamed(name: string | undefined): EksCluster | undefined {
  const [, region, cluster] = /^arn:[a-z-]+:eks:([a-z\d-]+):\d{12}:cluster\/([\w-]+)$/.exec(name ?? '') ?? [];
  return region && cluster ? { region, name: cluster } : undefined;
}

export async function checkAuthenticationMode(eks: EksCluster, result = fault): Promise<CheckResult> {
  const mode = (await describeCluster(identity, eks)).accessConfig?.authenticationMode ?? 'CONFIG_MAP';
  if (mode !== 'CONFIG_MAP') return ok('access entries', `the authentication mode is ${mode}`);
  const fix = `run "aws eks update-cluster-config --name ${eks.name} --access-config authenticationMode=API_AND_CONFIG_MAP"`;
  return result('access entries', 'the authentication mode is CONFIG_MAP, which ignores access entries', fix);
}

/** @param queues Unset before the first deployment, when the default is assumed. */
export async function checkConcurrency(region: string, queues?: PipelineRecord['queues']): Promise<CheckResult> {
  const { GetAccountSettingsCommand, LambdaClient, ListEventSourceMappingsCommand } = await import(
    '@aws-sdk/client-lambda'
  );
  const lambda = new LambdaClient(identity.clientSettings({ region }));
  const [account, name] = queues?.work.split('/').slice(-2) ?? [];
  const partition = region.startsWith('cn-') ? 'aws-cn' : region.startsWith('us-gov-') ? 'aws-us-gov' : 'aws';
  const EventSourceArn = `arn:${partition}:sqs:${region}:${account}:${name}`;
  const mappings =
    queues && (await lambda.send(new ListEventSourceMappingsCommand({ EventSourceArn }))).EventSourceMappings;
  const needed = (mappings?.[0]?.ScalingConfig?.MaximumConcurrency ?? DEFAULT_MAX_CONCURRENCY) + OTHER_FUNCTIONS;
  const free = (await lambda.send(new GetAccountSettingsCommand({}))).AccountLimit?.UnreservedConcurrentExecutions ?? 0;
  const message = `the stack runs up to ${needed} functions at once, and the account allows ${free} in ${region}`;
  const fix = `raise Lambda's quota "Concurrent executions", or deploy with -c maxConcurrency=${Math.max(free - OTHER_FUNCTIONS, 2)}`;
  return free >= needed ? ok('concurrency', message) : warning('concurrency', message, fix);
}
