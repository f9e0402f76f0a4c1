import { type Cluster, DescribeClusterCommand, EKSClient } from '@aws-sdk/client-eks';
import pLimit from 'p-limit';
import type { EksCluster } from '../api/target.ts';
import { explained } from './errors.ts';
import type { AwsIdentity } from './identity.ts';

/** EKS throttles this call for a whole account. */
const atOnce = pLimit(4);

export async function describeCluster(identity: AwsIdentity, eks: EksCluster): Promise<Cluster> {
  const { name, region } = eks;
  try {
    const { cluster = {} } = await atOnce(() =>
      new EKSClient(identity.clientSettings(eks)).send(new DescribeClusterCommand({ name })),
    );
    return cluster;
  } catch (error) {
    throw explained(error, `could not describe EKS cluster ${name} in ${region}`, {
      ResourceNotFoundException: 'check its name and region, and give roleArn if it is in another account',
      AccessDeniedException: "allow eks:DescribeCluster on it: in the stack's eksClusters, or to roleArn if one is set",
    });
  }
}
