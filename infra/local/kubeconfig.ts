import { stringify } from 'yaml';
import { kubeconfigDocument } from '../../shared/fleet/kubeconfig-text.ts';

export type Access = Readonly<{ name: string; url: string; ca: string; token: string }>;

/** A kubeconfig with one context that refers to no file, so it can be stored in a Secret as it is. */
export function renderKubeconfig({ name, url, ca, token }: Access): string {
  return stringify(kubeconfigDocument({ name, server: url, caData: Buffer.from(ca).toString('base64'), token }));
}
