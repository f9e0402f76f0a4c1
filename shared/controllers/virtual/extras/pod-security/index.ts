import { NAMESPACE } from '../../../../api/object.ts';
import type { PodSecurityLevel } from '../../../../api/virtual-extras.ts';
import { InputError } from '../../../../support/errors.ts';
import { listSome } from '../../../../support/text.ts';
import type { Pod } from '../../kinds.ts';
import type { Syncer } from '../../syncer.ts';
import { watchAll } from '../../syncer.ts';
import { violationsOf } from './standards.ts';

/** The labels give the tenant an error at once. The tenant can edit them, so each pod is checked here as well. */
export function podSecurity(level: PodSecurityLevel): Syncer {
  const labels = {
    'pod-security.kubernetes.io/enforce': level,
    'pod-security.kubernetes.io/enforce-version': 'latest',
    'pod-security.kubernetes.io/warn': level,
    'pod-security.kubernetes.io/warn-version': 'latest',
  };
  return {
    name: 'pod-security',
    watches: [watchAll('virtual', NAMESPACE)],
    async reconcile({ virtual }, { name }) {
      const namespace = await virtual.get({ ...NAMESPACE, name }, { metadataOnly: true });
      if (!namespace) return;
      const { labels: current = {}, uid } = namespace.metadata;
      if (Object.entries(labels).every(([key, value]) => current[key] === value)) return;
      await virtual.patch({ ...NAMESPACE, name }, { metadata: { uid, labels } });
    },
    admitPod(pod) {
      const violations = violationsOf(pod as Pod, level);
      if (violations.length === 0) return;
      const { namespace, name } = pod.metadata;
      const message = `Pod ${namespace}/${name} violates the Pod Security level ${level}: ${listSome(violations, 5)}`;
      throw new InputError('PodSecurity', message);
    },
  };
}
