import { Stack, Validations } from 'aws-cdk-lib';
import { CfnAccessEntry } from 'aws-cdk-lib/aws-eks';
import { type IRole, PolicyStatement } from 'aws-cdk-lib/aws-iam';
import type { Construct } from 'constructs';
import type { HubSetting } from '../../functions/environment/settings.ts';
import { SettingError } from './check-props.ts';
import type { KubeferryProps } from './props.ts';

/** `kubeferry install` binds the hub's permissions to this group. */
const KUBERNETES_GROUP = 'kubeferry';

/** The value of KUBEFERRY_HUB. */
export function hubSetting(
  scope: Construct,
  { hubSecret, hubCluster = '', hubRegion, hubRoleArn }: KubeferryProps,
): string {
  const stack = Stack.of(scope);
  // The ARN of a secret that was imported by name lacks its suffix, and Secrets Manager may misread such a one.
  const setting: HubSetting = hubSecret
    ? { secret: hubSecret.secretFullArn ?? hubSecret.secretName }
    : { eks: { name: hubCluster, region: hubRegion ?? stack.region, roleArn: hubRoleArn } };
  return stack.toJsonString(setting);
}

/** Whether the stack can create EKS resources for the hub. */
export function hubIsLocal(scope: Construct, { hubCluster, hubRegion, hubRoleArn }: KubeferryProps): boolean {
  return hubCluster !== undefined && !hubRoleArn && (!hubRegion || hubRegion === Stack.of(scope).region);
}

/** @param scope Where the access entry goes. */
export function grantHub(scope: Construct, role: IRole, props: KubeferryProps): void {
  const { hubSecret, hubCluster, hubRegion, hubRoleArn, hubAccessEntries = hubIsLocal(scope, props) } = props;
  hubSecret?.grantRead(role);
  if (hubCluster === undefined) return;
  if (hubRoleArn) allow(role, 'sts:AssumeRole', [hubRoleArn]);
  else allow(role, 'eks:DescribeCluster', [clusterArn(scope, hubCluster, hubRegion)]);
  if (!hubAccessEntries) return;
  if (!hubIsLocal(scope, props)) {
    throw new SettingError(
      "hubAccessEntries works only for a hub in the stack's own account and region; remove it, and create the entries by hand",
    );
  }
  new CfnAccessEntry(scope, 'HubAccess', {
    clusterName: hubCluster,
    principalArn: role.roleArn,
    kubernetesGroups: [KUBERNETES_GROUP],
  });
}

/** Discovery needs DescribeCluster to see a cluster's tags, so `grantTargets` also allows that on every cluster. */
export function grantDiscovery(role: IRole, { eksDiscovery }: KubeferryProps): void {
  if (eksDiscovery) allow(role, 'eks:ListClusters', ['*']);
}

export function grantTargets(role: IRole, props: KubeferryProps): void {
  const { assumableRoles = [] } = props;
  const eksClusters = [...(props.eksClusters ?? []), ...(props.eksDiscovery ? ['*'] : [])];
  const isArn = (text: string): boolean => text.startsWith('arn:');
  const clusters = eksClusters.map((cluster) => (isArn(cluster) ? cluster : clusterArn(role, cluster, '*')));
  allow(role, 'eks:DescribeCluster', clusters);
  allow(role, 'sts:AssumeRole', assumableRoles);
}

function clusterArn(scope: Construct, name: string, region?: string): string {
  return Stack.of(scope).formatArn({ service: 'eks', region, resource: 'cluster', resourceName: name });
}

function allow(role: IRole, action: string, resources: readonly string[]): void {
  if (resources.length === 0) return;
  role.addToPrincipalPolicy(new PolicyStatement({ actions: [action], resources: [...resources] }));
  if (!resources.some((resource) => resource.includes('*'))) return;
  Validations.of(role).acknowledge({
    id: 'AwsSolutions-IAM5',
    reason:
      'Targets are registered after deployment, in any region, under the patterns in eksClusters and assumableRoles.',
  });
}
