import type { Target } from '../api/target.ts';
import type { AwsClientSettings } from '../support/aws.ts';

/** Reaches an EKS cluster with this process's AWS identity. A fleet without one never loads the SDK's clients. */
export function createEksResolver(settings: AwsClientSettings = {}) {
  return async (eks: NonNullable<Target['spec']['eks']>) =>
    (await import('./eks-access.ts')).eksEndpoint(eks, settings);
}
