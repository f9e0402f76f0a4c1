import type { V1LabelSelector } from '@kubernetes/client-node';
import { LAST_APPLIED_ANNOTATION } from '../../api/names.ts';
import { groupOf, type Kind, type KubeObject, type Labels, type ObjectRef } from '../../api/object.ts';
import { selectorQuery } from '../../api/selector.ts';
import type { HostKind, VirtualCluster } from '../../api/virtual-cluster.ts';
import type { Query } from '../../kube/cluster.ts';
import { mapKeys, mergeTracked, pickKeys } from './maps.ts';
import * as marks from './marks.ts';
import { Names } from './names.ts';

/** A virtual object within its kind. */
export type Key = Readonly<{ namespace?: string; name: string }>;

export function keyOf({ metadata }: KubeObject): Key {
  return { namespace: metadata.namespace, name: metadata.name };
}

type Naming = Pick<VirtualCluster, 'metadata'> &
  Readonly<{ spec: Pick<VirtualCluster['spec'], 'namespace' | 'multiNamespace' | 'syncLabels'> }>;

/** Translates metadata and selectors for one VirtualCluster, and knows its host objects by their marks. */
export class Translator extends Names {
  readonly #mark: string;
  readonly #syncLabels: readonly string[];

  constructor({ metadata, spec }: Naming, installationId: string) {
    super(metadata.name, spec.namespace, spec.multiNamespace);
    this.#mark = `${marks.MARK_FORMAT}/${installationId}/${metadata.name}`;
    this.#syncLabels = spec.syncLabels ?? [];
  }

  hostRef({ apiVersion, kind }: Kind, { namespace, name }: Key): ObjectRef {
    if (namespace) {
      const hostName = this.name(name, namespace, { apiVersion, kind });
      return { apiVersion, kind, namespace: this.namespace(namespace), name: hostName };
    }
    return { apiVersion, kind, name: kind === 'Namespace' ? this.namespace(name) : this.clusterScoped(name) };
  }

  /** Whatever carries these, and is of a kind in `Syncer.hostKinds`, is removed with the VirtualCluster. */
  ownerMarks(clusterScoped = false): { labels: Labels; annotations: Labels } {
    const annotations = { [marks.OWNER_MARK]: this.#mark };
    if (clusterScoped) return { labels: { [marks.MANAGED_BY]: this.clusterMarker }, annotations };
    return { labels: { [this.multiNamespace ? marks.CLUSTER_LABEL : marks.MANAGED_BY]: this.cluster }, annotations };
  }

  /** Finds the host objects of a kind that may be ours. `isMarked` or `virtualKey` decides. */
  hostQuery({ apiVersion, kind, clusterScoped }: HostKind, metadataOnly = true): Query {
    const labelSelector = selectorQuery({ matchLabels: this.ownerMarks(clusterScoped).labels });
    const namespace = clusterScoped || this.multiNamespace ? undefined : this.hostNamespace;
    return { apiVersion, kind, namespace, labelSelector, metadataOnly };
  }

  /** Carries our mark, and is not a copy that a host controller made of an object that does. */
  isMarked(host: KubeObject): boolean {
    const { annotations = {}, namespace } = host.metadata;
    if (annotations[marks.OWNER_MARK] !== this.#mark) return false;
    if (annotations[marks.OBJECT_NAME]) return this.virtualKey(host) !== undefined;
    return !namespace || namespace === this.hostNamespace || this.coversNamespace(namespace);
  }

  /** The virtual object that a host object is a copy of. Undefined when it is not ours. */
  virtualKey(host: KubeObject): Key | undefined {
    const { [marks.OWNER_MARK]: owner, [marks.OBJECT_KIND]: kind } = host.metadata.annotations ?? {};
    return owner === this.#mark && kind ? this.#namedKey(host) : undefined;
  }

  /** The same for a host object that vcluster made, and that no VirtualCluster has adopted. */
  vclusterKey(host: KubeObject): Key | undefined {
    const { annotations = {}, labels = {}, namespace } = host.metadata;
    const manager = namespace ? this.cluster : this.clusterMarker;
    const managed = labels[marks.MANAGED_BY] === manager || (namespace && this.multiNamespace);
    return managed && !annotations[marks.OWNER_MARK] ? this.#namedKey(host) : undefined;
  }

  isCopyOf(host: KubeObject, key: Key): boolean {
    const owner = this.virtualKey(host);
    return owner?.name === key.name && owner.namespace === key.namespace;
  }

  /** The virtual object's labels as the host gets them, with our markers. */
  labels(virtual: KubeObject): Labels {
    const { labels = {}, namespace } = virtual.metadata;
    const plain = pickKeys(labels, (key) => !marks.isReserved(key));
    if (namespace && this.multiNamespace) return { ...plain, ...this.ownerMarks().labels };
    return {
      ...pickKeys(plain, (key) => this.#copiesUnhashed(key)),
      ...(namespace
        ? this.podLabels(labels, namespace)
        : { ...mapKeys(labels, (key) => this.clusterLabelKey(key)), ...this.ownerMarks(true).labels }),
    };
  }

  /** The virtual object's annotations, those added on the host, and our marks. */
  annotations(virtual: KubeObject, host?: KubeObject, excluded: readonly string[] = []): Labels {
    const { annotations = {}, name, namespace, uid = '' } = virtual.metadata;
    // kubectl's record holds the untranslated object, and for a Secret its data.
    const copied = pickKeys(
      annotations,
      (key) => !marks.isReserved(key) && key !== LAST_APPLIED_ANNOTATION && !excluded.includes(key),
    );
    const { [marks.MANAGED_ANNOTATIONS]: tracked, ...current } = host?.metadata.annotations ?? {};
    const { merged, keys } = mergeTracked(copied, current, tracked);
    const version = virtual.apiVersion.split('/').at(-1);
    return {
      ...merged,
      ...(keys && { [marks.MANAGED_ANNOTATIONS]: keys }),
      ...(namespace && { [marks.OBJECT_NAMESPACE]: namespace }),
      [marks.OBJECT_NAME]: name,
      [marks.OBJECT_UID]: uid,
      [marks.OBJECT_KIND]: `${groupOf(virtual)}/${version}, Kind=${virtual.kind}`,
      [marks.OWNER_MARK]: this.#mark,
    };
  }

  /** A plain selector, such as a Service's, that matches only within one virtual namespace. */
  podLabels(labels: Labels, namespace: string): Labels {
    if (this.multiNamespace) return labels;
    return {
      ...mapKeys(labels, (key) => this.labelKey(key)),
      [marks.MANAGED_BY]: this.cluster,
      [marks.NAMESPACE_LABEL]: namespace,
    };
  }

  /** The same for a LabelSelector. */
  podSelector(selector: V1LabelSelector, namespace: string): V1LabelSelector {
    const mapped = mapSelector(selector, (key) => this.labelKey(key));
    return allOf(mapped, { matchLabels: this.podLabels({}, namespace) });
  }

  /** Single-namespace mode: our pods that match `pods` and whose virtual Namespace matches `namespaces`. */
  podsAcrossNamespaces(pods: V1LabelSelector, namespaces: V1LabelSelector): V1LabelSelector {
    return allOf(
      mapSelector(pods, (key) => this.labelKey(key)),
      mapSelector(namespaces, (key) => this.namespaceLabelKey(key)),
      { matchLabels: this.ownerMarks().labels },
    );
  }

  /** Matches only our own cluster-scoped objects, such as the host namespaces of multi-namespace mode. */
  clusterSelector(selector: V1LabelSelector): V1LabelSelector {
    const mapped = mapSelector(selector, (key) => this.clusterLabelKey(key));
    return allOf(mapped, { matchLabels: this.ownerMarks(true).labels });
  }

  /** Host controllers copy annotations onto what they make, so the kind and the name must fit them too. */
  #namedKey(host: KubeObject): Key | undefined {
    const { annotations = {}, name, namespace } = host.metadata;
    const key = { namespace: annotations[marks.OBJECT_NAMESPACE], name: annotations[marks.OBJECT_NAME] ?? '' };
    if (!key.name || annotations[marks.OBJECT_KIND]?.endsWith(`Kind=${host.kind}`) === false) return undefined;
    const expected = this.hostRef(host, key);
    return expected.name === name && expected.namespace === namespace ? key : undefined;
  }

  #copiesUnhashed(key: string): boolean {
    return this.#syncLabels.some((entry) =>
      entry.endsWith('/*') ? key.startsWith(entry.slice(0, -1)) : key === entry,
    );
  }
}

function mapSelector(selector: V1LabelSelector, mapKey: (key: string) => string): V1LabelSelector {
  return allOf({
    matchLabels: mapKeys(selector.matchLabels ?? {}, mapKey),
    matchExpressions: selector.matchExpressions?.map((term) => ({ ...term, key: mapKey(term.key) })),
  });
}

export function allOf(...selectors: readonly V1LabelSelector[]): V1LabelSelector {
  const labels = selectors.flatMap(({ matchLabels = {} }) => Object.entries(matchLabels));
  const expressions = selectors.flatMap(({ matchExpressions = [] }) => matchExpressions);
  return {
    ...(labels.length > 0 && { matchLabels: Object.fromEntries(labels) }),
    ...(expressions.length > 0 && { matchExpressions: expressions }),
  };
}
