import { CONFIG_MAP, describeRef, type KubeObject, refOf } from '../api/object.ts';
import type { Policy } from '../api/policy.ts';
import type { Content } from '../delivery/revisions/content.ts';
import { listRevisions, readContent, revisionGone } from '../delivery/revisions/store.ts';
import type { Cluster } from '../kube/cluster.ts';
import { readManifests } from '../manifests/read.ts';
import { valueAt } from '../support/json.ts';
import { differences, type FieldChange, fieldChanges } from './field-changes.ts';

export type RevisionChange = Readonly<{
  subject: string;
  change: FieldChange['change'];
  fields: readonly FieldChange[];
}>;

/** A spec can hold a password in its values, variables or patches, so only these of its fields are shown. */
const SHOWN =
  /\.(chart|git|ref)\.(name|version|repository|url|path|branch|tag|commit)$|\.(image(\.tag|\.repository)?|replicas|replicaCount)$/;

function manifestsIn(text: unknown): KubeObject[] {
  try {
    return typeof text === 'string' ? readManifests(text, 'a revision') : [];
  } catch {
    return [];
  }
}

/** A Sync's sources, or the manifests that an Addon has inline and in ConfigMaps. */
function objectsOf(kind: string, { spec, inputs }: Content): Map<string, KubeObject> {
  const read = inputs.flatMap(({ object }) => object ?? []);
  const texts = [
    ...(Array.isArray(spec.resources) ? spec.resources : []).map((resource) => valueAt(resource, 'manifests')),
    ...read.filter((object) => object.kind === CONFIG_MAP.kind).flatMap(({ data }) => Object.values(data ?? {})),
  ];
  return new Map(
    (kind === 'Sync' ? read : texts.flatMap(manifestsIn)).map((object) => [describeRef(refOf(object)), object]),
  );
}

function hidden({ path, change, from, to }: FieldChange): FieldChange {
  const isHarmless = (value: unknown): boolean =>
    value === undefined || typeof value === 'boolean' || (typeof value !== 'object' && SHOWN.test(path));
  return isHarmless(from) && isHarmless(to) ? { path, change, from, to } : { path, change, hidden: true };
}

/** What differs between two revisions. No value that may be secret is in it. */
export async function revisionDiff(
  hub: Cluster,
  policy: Policy,
  numbers: readonly [number, number],
): Promise<RevisionChange[]> {
  const revisions = await listRevisions(hub, policy);
  const contentOf = (wanted: number): Promise<Content> => {
    const revision = revisions.find(({ number }) => number === wanted);
    return revision ? readContent(hub, revision) : Promise.reject(revisionGone(wanted));
  };
  const [from, to] = await Promise.all([contentOf(numbers[0]), contentOf(numbers[1])]);
  const [before, after] = [objectsOf(policy.kind, from), objectsOf(policy.kind, to)];
  const objects = [...new Set([...before.keys(), ...after.keys()])].map((subject): RevisionChange => {
    const [one, other] = [before.get(subject), after.get(subject)];
    return one && other
      ? { subject, change: 'changed', fields: fieldChanges(one, other, false) }
      : { subject, change: one ? 'removed' : 'added', fields: [] };
  });
  const digests = ({ inputs }: Content): object =>
    policy.kind === 'Sync' ? {} : Object.fromEntries(inputs.map(({ ref, digest }) => [describeRef(ref), digest]));
  const own = [
    ...differences(from.spec, to.spec, 'spec')
      .filter(({ path }) => !path.endsWith('].manifests'))
      .map(hidden),
    ...differences(from.resolved.commits, to.resolved.commits, 'commits'),
    ...differences(digests(from), digests(to), 'inputs').map(hidden),
  ];
  const all: RevisionChange[] = [{ subject: 'The policy', change: 'changed', fields: own }, ...objects];
  return all.filter(({ change, fields }) => change !== 'changed' || fields.length > 0);
}
