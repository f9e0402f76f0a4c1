import type { V1IngressSpec } from '@kubernetes/client-node';
import { CONFIG_MAP, describeRef, type Kind, type Labels, SECRET } from '../../../api/object.ts';
import { cloneJson, isObject, tryParseJson, valueAt } from '../../../support/json.ts';
import { INGRESS, SERVICE, type Shaped } from '../kinds.ts';
import { downSyncer } from '../loop.ts';
import type { Content } from '../pair.ts';
import { type Plan, requireAllowance } from '../plan.ts';
import { collectReferences, type Reference, type Rename, requireOwnReferences, toHost } from '../references.ts';

export type Ingress = Shaped<V1IngressSpec>;

const NGINX = 'nginx.ingress.kubernetes.io/';

/** Annotations whose value is "name" or "namespace/name". */
const NGINX_REFERENCES = new Map<string, Kind>([
  ['auth-secret', SECRET],
  ['auth-tls-secret', SECRET],
  ['proxy-ssl-secret', SECRET],
  ['auth-proxy-set-headers', CONFIG_MAP],
  ['custom-headers', CONFIG_MAP],
  ['fastcgi-params-configmap', CONFIG_MAP],
  ['default-backend', SERVICE],
]);

const ALB_RULE = /^(alb\.ingress\.kubernetes\.io\/(actions|conditions)\.)(.+)$/;

/** Raw proxy configuration, and references that we do not translate, act with the ingress controller's rights. */
const UNTRANSLATED =
  /snippets?$|secret(-?name)?s?$|\/auth-idp-|\/router\.(middlewares|tls\.options)$|\/group\.name$|\/backend-config$/i;

function nginxKind(key: string): Kind | undefined {
  return key.startsWith(NGINX) ? NGINX_REFERENCES.get(key.slice(NGINX.length)) : undefined;
}

function renameSpec({ spec: original, metadata }: Ingress, rename: Rename): V1IngressSpec {
  const spec = cloneJson(original);
  const namespace = metadata.namespace ?? '';
  const paths = (spec.rules ?? []).flatMap(({ http }) => http?.paths ?? []);
  for (const backend of [spec.defaultBackend, ...paths.map((path) => path.backend)]) {
    const { service, resource } = backend ?? {};
    if (service) service.name = rename({ ...SERVICE, namespace, name: service.name });
    if (resource) resource.name = rename({ apiVersion: '', kind: '', namespace, name: resource.name });
  }
  for (const tls of spec.tls ?? []) tls.secretName &&= rename({ ...SECRET, namespace, name: tls.secretName });
  return spec;
}

/** Those of an ALB action that name a Service. */
function targetGroupsOf(action: unknown): Record<string, unknown>[] {
  const groups = valueAt(action, 'forwardConfig', 'targetGroups');
  return Array.isArray(groups)
    ? groups.filter(isObject).filter(({ serviceName }) => typeof serviceName === 'string')
    : [];
}

function renameAnnotations({ metadata }: Ingress, rename: Rename, hostNamespace: (name: string) => string): Labels {
  const { annotations = {}, namespace: own = '' } = metadata;
  const service = (name: string): string => rename({ ...SERVICE, namespace: own, name });
  const entries = Object.entries(annotations).map(([key, value]) => {
    const kind = nginxKind(key);
    if (kind) {
      const [first = '', ...rest] = value.trim().split('/');
      if (rest.length === 0) return [key, rename({ ...kind, namespace: own, name: first })];
      const namespace = first || own;
      return [key, `${hostNamespace(namespace)}/${rename({ ...kind, namespace, name: rest.join('/') })}`];
    }
    const [, prefix, type, name = ''] = ALB_RULE.exec(key) ?? [];
    if (!prefix) return [key, value];
    const action = type === 'actions' ? tryParseJson(value) : undefined;
    const named = targetGroupsOf(action);
    for (const group of named) group.serviceName = service(String(group.serviceName));
    return [prefix + service(name), named.length > 0 ? JSON.stringify(action) : value];
  });
  return Object.fromEntries(entries);
}

export function ingressReferences(ingress: Ingress): Reference[] {
  return collectReferences((rename) => [
    renameSpec(ingress, rename),
    renameAnnotations(ingress, rename, String),
  ]).filter(({ kind }) => kind !== '');
}

/** Those that the host copy lacks. The host may since have filled one of the others, as cert-manager does. */
export function addedReferences(virtual: Ingress, host: Ingress | undefined, { translate }: Plan): Reference[] {
  const present = new Set(host && ingressReferences(host).map((reference) => describeRef(reference)));
  return ingressReferences(virtual).filter((added) => !present.has(describeRef(translate.hostRef(added, added))));
}

/** The controller reads JSON keys in any case, so every spelling that we did not translate counts. */
function reachesOutside(action: string): boolean {
  const parsed = tryParseJson(action);
  const translated = targetGroupsOf(parsed).length;
  const text = JSON.stringify(parsed ?? action).normalize('NFKC');
  return /"targetGroup(ARN|Name)"/i.test(text) || (text.match(/"serviceName"/gi)?.length ?? 0) > translated;
}

function admit({ metadata }: Ingress, plan: Plan): void {
  for (const [key, value] of Object.entries(metadata.annotations ?? {})) {
    const outside = ALB_RULE.test(key) ? reachesOutside(value) : !nginxKind(key) && UNTRANSLATED.test(key);
    if (outside) requireAllowance(plan, 'HostReferences', `the annotation ${key}`);
  }
}

export function translateIngress(ingress: Ingress, plan: Plan): Content {
  admit(ingress, plan);
  const rename = toHost(plan);
  const sourceAnnotations = renameAnnotations(ingress, rename, (name) => plan.translate.namespace(name));
  return { spec: renameSpec(ingress, rename), sourceAnnotations };
}

export const ingresses = downSyncer<Ingress>({
  kind: INGRESS,
  watchWhole: true,
  statusUp: true,
  up: ({ spec }, host) => ({ spec: { ingressClassName: host.spec.ingressClassName, ...spec } }),
  async content(virtual, { scope }, host) {
    await requireOwnReferences(scope, addedReferences(virtual, host, scope));
    return translateIngress(virtual, scope);
  },
});
