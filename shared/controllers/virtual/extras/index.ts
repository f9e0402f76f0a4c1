import type { Plan } from '../plan.ts';
import type { Syncer } from '../syncer.ts';
import { defaultEndpoint } from './default-endpoint.ts';
import { genericSyncers } from './generic/index.ts';
import { initManifests } from './init/index.ts';
import { serviceMapping } from './mapping/index.ts';
import { nodeHosts } from './node-hosts.ts';
import { podSecurity } from './pod-security/index.ts';

/** The controllers beside the resource syncers. Throws an InputError for a setting that cannot work. */
export function extraSyncers(plan: Plan): Syncer[] {
  const { controlService, podSecurityStandard } = plan.spec;
  return [
    nodeHosts,
    serviceMapping(plan),
    ...(controlService ? [defaultEndpoint(plan, controlService)] : []),
    ...(podSecurityStandard ? [podSecurity(podSecurityStandard)] : []),
    ...(plan.spec.initManifests === false ? [] : [initManifests(plan)]),
    ...genericSyncers(plan),
  ];
}
