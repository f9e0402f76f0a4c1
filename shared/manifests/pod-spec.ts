import { groupKind, type Kind } from '../api/object.ts';

const TEMPLATE = ['spec', 'template'];

const TEMPLATE_PATHS = new Map([
  ['Deployment.apps', TEMPLATE],
  ['StatefulSet.apps', TEMPLATE],
  ['DaemonSet.apps', TEMPLATE],
  ['ReplicaSet.apps', TEMPLATE],
  ['ReplicationController', TEMPLATE],
  ['Job.batch', TEMPLATE],
  ['CronJob.batch', ['spec', 'jobTemplate', ...TEMPLATE]],
  ['PodTemplate', ['template']],
  ['Pod', []],
]);

/** Where a built-in kind has its pod spec, if it has one. */
export function podSpecPath(kind: Kind): string[] | undefined {
  const path = TEMPLATE_PATHS.get(groupKind(kind));
  return path && [...path, 'spec'];
}
