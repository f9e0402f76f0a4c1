import { Validations } from 'aws-cdk-lib';
import { type IRole, PolicyStatement } from 'aws-cdk-lib/aws-iam';

/** Grants nothing if there is no resource. */
export function allow(role: IRole, actions: readonly string[], resources: readonly string[]): void {
  if (resources.length === 0) return;
  role.addToPrincipalPolicy(new PolicyStatement({ actions: [...actions], resources: [...resources] }));
  if (!resources.some((resource) => resource.includes('*'))) return;
  Validations.of(role).acknowledge({
    id: 'AwsSolutions-IAM5',
    reason:
      'Targets and SecretSources are made after deployment, in any region, under the patterns that the props give.',
  });
}
