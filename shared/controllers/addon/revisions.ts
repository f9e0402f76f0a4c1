import type { Addon, AddonSpec } from '../../api/addon.ts';
import { describeGitRef, repositoryId } from '../../api/git.ts';
import { type KubeObject, type ObjectRef, objectId } from '../../api/object.ts';
import type { RevisionSource } from '../../delivery/revisions/content.ts';
import { ignoring } from '../../kube/errors.ts';
import { gitSourcesOf, hubRefs, readOnHub } from '../../sources/hub-inputs.ts';
import { pointerPath, valueAt } from '../../support/json.ts';

function usedOf(spec: AddonSpec, ref: ObjectRef, object: KubeObject | undefined): unknown {
  const isReadWhole = hubRefs({ resources: spec.resources }).some((other) => objectId(other) === objectId(ref));
  if (isReadWhole) return [object?.data, object?.binaryData];
  const variables = spec.variablesFrom?.filter(
    (source) => source.cluster === 'Hub' && objectId(source.object) === objectId(ref),
  );
  return variables?.map(({ field }) => valueAt(object, ...pointerPath(field)));
}

/** A repository's login is no part of the content, and must be today's even for an old revision. */
function withoutLogins(spec: AddonSpec): AddonSpec {
  return { ...spec, resources: spec.resources.filter(({ helm }) => !helm?.chart.repository) };
}

export const addonRevisions: RevisionSource<AddonSpec> = {
  keptByDefault: true,
  settings: ['managementState', 'governedBy', 'dependsOn'],
  async *parts({ policy }, context) {
    const spec = withoutLogins(policy.spec);
    const inputs = hubRefs(spec).map(async (ref) => {
      const object = await readOnHub(ref, context).catch(ignoring('KindNotServed'));
      return { ref, object, used: usedOf(spec, ref, object) };
    });
    yield await Promise.all(inputs);
  },
  resolved(policy) {
    const polled = gitSourcesOf(policy.spec).map((source) => {
      const commit = source.ref?.commit ?? (policy as Addon).status?.git?.[repositoryId(source)]?.commit;
      return [repositoryId(source), { url: source.url, ref: describeGitRef(source), commit }] as const;
    });
    const commits = polled.flatMap(([, { commit }]) => commit ?? []);
    if (commits.length < polled.length) return undefined;
    return polled.length > 0 ? { status: { git: Object.fromEntries(polled) }, commits: [...new Set(commits)] } : {};
  },
};
