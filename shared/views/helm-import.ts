import { ADDON } from '../api/addon.ts';
import { SYSTEM_NAMESPACE } from '../api/names.ts';
import { type KubeObject, SECRET } from '../api/object.ts';
import type { Cluster } from '../kube/cluster.ts';
import { type HelmRecord, readContent, releaseId, revisionOf } from '../sources/helm/record.ts';
import { isObject, type JsonObject } from '../support/json.ts';
import { slug } from '../support/text.ts';

const SECRET_KEY =
  /pass(word|wd|phrase)?$|secret|token|credential|(api|access|private|license|encryption|signing|tls)[-_.]?key|^key$|dsn|connection[-_]?string|webhook[-_]?url/i;

/** Such a key only names or places a Secret. */
const REFERENCE_KEY = /^existing|(name|names|ref|path|file|namespace|url|endpoint|type|mode)$|^(image)?pullsecrets?$/i;

const SECRET_VALUE = /-----BEGIN [A-Z ]*PRIVATE KEY-----|:\/\/[^:/@\s]*:[^@\s]+@/;

/** The limit of spec.variablesFrom. */
const MAX_SECRETS = 64;

/** The newest revision of each release that Helm itself still manages. */
export async function helmReleasesOn(cluster: Cluster, namespace?: string): Promise<HelmRecord[]> {
  const secrets = await cluster.list({ ...SECRET, namespace, labelSelector: 'owner=helm', metadataOnly: true });
  const byRelease = Map.groupBy(
    secrets.map(revisionOf),
    ({ secret: { metadata } }) => `${metadata.namespace}/${metadata.labels?.name}`,
  );
  const heads = [...byRelease.values()].flatMap((history) => history.sort((a, b) => b.version - a.version).slice(0, 1));
  const records: HelmRecord[] = [];
  for (const head of heads.filter(({ owner, status }) => !owner && status !== 'uninstalled'))
    records.push((await readContent(cluster, head)).record);
  return records;
}

function looksSecret(path: readonly string[], text: string): boolean {
  const [key = '', parent = ''] = path.filter((step) => !/^\d+$/.test(step)).reverse();
  if (SECRET_VALUE.test(text) || /webhook[-_]?url/i.test(key)) return true;
  // A toleration or a selector has a "key" too.
  if (key === 'key') return text.length > 63 || (SECRET_KEY.test(parent) && !REFERENCE_KEY.test(parent));
  return !REFERENCE_KEY.test(key) && (SECRET_KEY.test(key) || (SECRET_KEY.test(parent) && !REFERENCE_KEY.test(parent)));
}

/** The values with each secret one replaced by a variable, and with every other `${` escaped. */
function withoutSecrets(value: unknown, path: readonly string[], secrets: Map<string, string>): unknown {
  if (Array.isArray(value)) return value.map((item, index) => withoutSecrets(item, [...path, String(index)], secrets));
  if (isObject(value)) {
    // In a list of environment variables, the name says what the value is.
    const stepTo = (key: string): string => (key === 'value' && typeof value.name === 'string' ? value.name : key);
    return Object.fromEntries(
      Object.entries(value).map(([key, item]) => [key, withoutSecrets(item, [...path, stepTo(key)], secrets)]),
    );
  }
  const isPin = Number.isSafeInteger(value) && /pass(word|wd)?$/i.test(path.at(-1) ?? '');
  if (typeof value !== 'string' && !isPin) return value;
  const text = String(value);
  if (text === '' || !looksSecret(path, text)) return text.replaceAll('${', () => '$${');
  const stem = slug(path.join('-').replace(/([a-z])([A-Z])/g, '$1-$2'), 100)
    .replaceAll('-', '_')
    .toUpperCase()
    .replace(/^(?![A-Z])/, 'V_');
  const name = secrets.has(stem) ? `${stem}_${secrets.size}` : stem;
  secrets.set(name, text);
  return isPin ? `\${${name}:int}` : `\${${name}}`;
}

/** An Addon that takes a release over as it is, after the Secret for its secret values if it has any. */
export function addonFor(
  record: HelmRecord,
  { name, target, repository }: Readonly<{ name: string; target: string; repository: string }>,
): KubeObject[] {
  const secrets = new Map<string, string>();
  const values = withoutSecrets(record.config ?? {}, [], secrets) as JsonObject;
  if (secrets.size > MAX_SECRETS)
    throw new Error(`release ${releaseId(record)} has more than ${MAX_SECRETS} secret values; write its Addon by hand`);
  const secret = { namespace: SYSTEM_NAMESPACE, name: `${name}-values` };
  const variablesFrom = [...secrets.keys()].map((key) => ({
    name: key,
    cluster: 'Hub',
    object: { ...SECRET, ...secret },
    field: `/data/${key}`,
  }));
  const chart = { repository, name: record.chart.metadata.name, version: record.chart.metadata.version };
  const spec = {
    targets: { names: [target] },
    existing: 'AdoptIfIdentical',
    namespace: { name: record.namespace },
    ...(secrets.size > 0 && { variablesFrom }),
    resources: [{ helm: { releaseName: record.name, chart, values } }],
  };
  const addon = { apiVersion: ADDON.apiVersion, kind: ADDON.kind, metadata: { name }, spec };
  return secrets.size > 0 ? [{ ...SECRET, metadata: secret, stringData: Object.fromEntries(secrets) }, addon] : [addon];
}
