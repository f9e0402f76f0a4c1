import * as z from 'zod';
import { dataOf, defineHook, HookFailure, notApplicable } from '../../../shared/api/define-hook.ts';
import { describeIssues, namespaceName } from '../../../shared/api/schema.ts';
import { cloudIn } from './cloud.ts';
import { driverSecret } from './driver-secret.ts';
import { listShareTypes } from './share-types.ts';
import { storageClasses } from './storage-classes.ts';

/** Covers all calls. It is shorter than the reconciler's time-out, so that status can name the silent service. */
const OPENSTACK_TIMEOUT_MS = 15_000;

const commaList = z
  .string()
  .default('')
  .transform((text) => text.split(',').flatMap((item) => item.trim() || []));

const settings = z.strictObject({
  /** The Secret is rendered by a call of its own, so that new credentials reach the driver while OpenStack is down. */
  render: z.enum(['StorageClasses', 'Secret']),
  namespace: namespaceName.default('openshift-manila-csi-driver'),
  pruneStorageClasses: z.stringbool().default(false),
  ignoreShareTypes: commaList,
  allowedHosts: commaList,
});

/** What the Manila CSI driver needs from OpenStack: whether there is a Manila, its share types, and the login. */
export const handler = defineHook({
  async render({ parameters, objects }) {
    const { data, error } = settings.safeParse(parameters);
    if (!data) throw new HookFailure('InvalidParameters', describeIssues(error, 'parameters'), { permanent: true });
    const { namespace, allowedHosts, ignoreShareTypes, pruneStorageClasses } = data;
    const cloud = cloudIn(objects.credentials);
    if (data.render === 'Secret') return { objects: [driverSecret(cloud, namespace)] };

    const caBundle = dataOf(objects.cloudConfig, 'ca-bundle.pem');
    const types = await listShareTypes(cloud, {
      caBundle,
      allowedHosts,
      signal: AbortSignal.timeout(OPENSTACK_TIMEOUT_MS),
    });
    if (!types) return notApplicable('NoManila', 'this OpenStack has no Manila service');
    if (types.length === 0) return notApplicable('NoManila', 'Manila has no share types');
    const included = types.filter((type) => !ignoreShareTypes.includes(type));
    return { objects: storageClasses(included, { namespace, keep: !pruneStorageClasses }) };
  },
});
