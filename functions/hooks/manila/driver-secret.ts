import type { KubeObject } from '../../../shared/api/define-hook.ts';
import type { Cloud } from './cloud.ts';

export const DRIVER_SECRET = 'csi-manila-secrets';

/** Where the driver's pods mount the cloud's CA. */
const CA_PATH = '/etc/kubernetes/static-pod-resources/configmaps/cloud-config/ca-bundle.pem';

function idOrName(key: string, id: string | undefined, name: string | undefined): Record<string, string | undefined> {
  return id ? { [`${key}ID`]: id } : { [`${key}Name`]: name };
}

/** The same login, in the keys that the driver reads. */
export function driverSecret({ auth, region_name, cacert }: Cloud, namespace: string): KubeObject {
  const userDomain = idOrName('os-domain', auth.user_domain_id, auth.user_domain_name);
  const settings = {
    'os-authURL': auth.auth_url,
    'os-region': region_name,
    ...idOrName('os-user', auth.user_id, auth.username),
    'os-password': auth.password,
    'os-applicationCredentialID': auth.application_credential_id,
    'os-applicationCredentialName': auth.application_credential_name,
    'os-applicationCredentialSecret': auth.application_credential_secret,
    ...idOrName('os-project', auth.project_id, auth.project_name),
    ...idOrName('os-projectDomain', auth.project_domain_id, auth.project_domain_name),
    ...idOrName('os-userDomain', auth.user_domain_id, auth.user_domain_name),
    // The id and the name must come from the same domain, so the user's domain is taken whole or not at all.
    ...(auth.user_domain_id || auth.user_domain_name
      ? userDomain
      : idOrName('os-domain', auth.domain_id, auth.domain_name)),
    'os-certAuthorityPath': cacert ? CA_PATH : undefined,
  };
  const stringData = Object.fromEntries(Object.entries(settings).filter(([, value]) => value));
  return { apiVersion: 'v1', kind: 'Secret', metadata: { name: DRIVER_SECRET, namespace }, type: 'Opaque', stringData };
}
