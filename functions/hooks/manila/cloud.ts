import * as z from 'zod';
import { dataOf, HookFailure, type KubeObject } from '../../../shared/api/define-hook.ts';
import { describeIssues } from '../../../shared/api/schema.ts';
import { readDocuments } from '../../../shared/manifests/yaml/read.ts';
import { messageOf } from '../../../shared/support/errors.ts';
import { valueAt } from '../../../shared/support/json.ts';

// YAML reads 0123 as the number 83, so a number is refused, not converted.
const setting = z
  .string('must be text; put it in quotes')
  .nullish()
  .transform((text) => text || undefined);

const auth = z.object(
  {
    auth_url: z.url({ protocol: /^https?$/, error: 'must be an http:// or https:// URL' }),
    user_id: setting,
    username: setting,
    password: setting,
    application_credential_id: setting,
    application_credential_name: setting,
    application_credential_secret: setting,
    project_id: setting,
    project_name: setting,
    domain_id: setting,
    domain_name: setting,
    project_domain_id: setting,
    project_domain_name: setting,
    user_domain_id: setting,
    user_domain_name: setting,
  },
  'is missing',
);

const cloud = z.object(
  { auth, region_name: setting, interface: setting, cacert: z.unknown().optional() },
  'is missing',
);

export type Cloud = z.infer<typeof cloud>;
export type Auth = Cloud['auth'];

export function invalidCredentials(cause: string): HookFailure {
  return new HookFailure('InvalidCredentials', cause, { permanent: true });
}

/** The entry `openstack` of the clouds.yaml in a Secret. */
export function cloudIn(secret: KubeObject | undefined): Cloud {
  const text = dataOf(secret, 'clouds.yaml');
  if (!text) throw invalidCredentials('the object "credentials" must be a Secret with the key clouds.yaml');
  let document: unknown;
  try {
    [document] = readDocuments(text, 'clouds.yaml');
  } catch (error) {
    throw invalidCredentials(messageOf(error));
  }
  const { data, error } = cloud.safeParse(valueAt(document, 'clouds', 'openstack'));
  if (data) return data;
  throw invalidCredentials(`in clouds.yaml, under the entry "openstack": ${describeIssues(error)}`);
}
