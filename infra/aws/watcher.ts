import { Duration, Validations } from 'aws-cdk-lib';
import { CfnPodIdentityAssociation } from 'aws-cdk-lib/aws-eks';
import { Rule, Schedule } from 'aws-cdk-lib/aws-events';
import { LambdaFunction } from 'aws-cdk-lib/aws-events-targets';
import { type IRole, Policy, PolicyStatement, Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import { Construct } from 'constructs';
import { METRICS_NAMESPACE } from '../../functions/environment/metric-names.ts';
import { SYSTEM_NAMESPACE } from '../../shared/api/names.ts';
import { grantHub, hubIsLocal, onlyInHubRegion } from './cluster-access.ts';
import { BundledFunction, type BundledFunctionProps, type FunctionDefaults } from './function.ts';
import type { KubeferryProps } from './props.ts';

/** Each invocation starts the next. The schedule starts the first, and replaces one that has crashed. */
export function scheduledWatcher(
  scope: Construct,
  defaults: FunctionDefaults & Pick<BundledFunctionProps, 'controllers'>,
  props: KubeferryProps,
): BundledFunction {
  const watcher = new BundledFunction(scope, 'Watcher', {
    ...defaults,
    folder: 'watcher',
    description: 'kubeferry: turns watch events into keys on the work queue',
    memorySize: props.watcherMemory ?? 256,
    timeout: props.watcherShift ?? Duration.minutes(15),
  });
  grantHub(watcher, watcher.role, props);

  // The schedule invokes the watcher again within a minute, so retrying a failed invocation would only add a late one.
  const noRetries = { retryAttempts: 0, maxEventAge: Duration.minutes(1) };
  watcher.function.configureAsyncInvoke(noRetries);
  // The function depends on the role's default policy, so naming the function there would make a cycle.
  const handOver = new Policy(watcher, 'HandOver', {
    roles: [watcher.role],
    statements: [
      new PolicyStatement({ actions: ['lambda:InvokeFunction'], resources: [watcher.function.functionArn] }),
    ],
  });
  new Rule(watcher, 'Schedule', {
    description: 'kubeferry: starts a watcher if none holds the Lease',
    schedule: Schedule.rate(Duration.minutes(1)),
    targets: [new LambdaFunction(watcher.function, noRetries)],
  }).node.addDependency(handOver);
  return watcher;
}

/** The AWS half of the Deployment in infra/kubernetes/watcher. The pod reaches the hub as its ServiceAccount. */
export function podWatcherRole(parent: Construct, props: KubeferryProps): IRole {
  const scope = new Construct(parent, 'WatcherPod');
  const role =
    props.watcherRole ??
    new Role(scope, 'Role', { assumedBy: new ServicePrincipal('pods.eks.amazonaws.com').withSessionTags() });
  role.addToPrincipalPolicy(
    new PolicyStatement({
      actions: ['cloudwatch:PutMetricData'],
      resources: ['*'],
      conditions: { StringEquals: { 'cloudwatch:namespace': METRICS_NAMESPACE } },
    }),
  );
  Validations.of(role).acknowledge({
    id: 'AwsSolutions-IAM5[Resource::*]',
    reason: 'PutMetricData takes no resource. A condition holds it to one namespace.',
  });
  if (!props.watcherRole && props.hubCluster && hubIsLocal(scope, props)) {
    const association = new CfnPodIdentityAssociation(scope, 'Identity', {
      clusterName: props.hubCluster,
      namespace: SYSTEM_NAMESPACE,
      serviceAccount: 'kubeferry',
      roleArn: role.roleArn,
      // The tags are transitive, so every role that the watcher assumes would have to allow sts:TagSession.
      disableSessionTags: true,
    });
    onlyInHubRegion(association, props);
  }
  return role;
}
