import type { AwsClientSettings } from '../support/aws.ts';
import type { EksResolver } from './fleet.ts';

/** Reaches EKS clusters with this process's AWS identity. A fleet without one never loads the SDK's clients. */
export function createEksResolver(settings: AwsClientSettings = {}): EksResolver {
  return async (eks) => (await import('./eks-access.ts')).eksEndpoint(eks, settings);
}
