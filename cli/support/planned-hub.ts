import { LAST_APPLIED_ANNOTATION } from '../../shared/api/names.ts';
import {
  describeRef,
  groupKind,
  type KubeObject,
  NAMESPACE,
  type ObjectRef,
  objectId,
  refOf,
} from '../../shared/api/object.ts';
import { Cluster, type Page, type Query } from '../../shared/kube/cluster.ts';
import { ignoring } from '../../shared/kube/errors.ts';
import { withoutStringData } from '../../shared/manifests/string-data.ts';
import { InputError, messageOf } from '../../shared/support/errors.ts';
import { mergePatch, parseExact, patchFrom } from '../../shared/support/json.ts';
import type { Manifest } from './manifest-files.ts';

/** kubectl records it. For an object that was made in another way, all of its content counts as declared. */
function lastDeclared({ metadata, status: _status, ...content }: KubeObject): unknown {
  const recorded = metadata.annotations?.[LAST_APPLIED_ANNOTATION];
  try {
    return recorded ? parseExact(recorded) : content;
  } catch {
    return content;
  }
}

/** The hub as it would be after `kubectl apply`. Each object is checked by a dry run, and kept in memory alone. */
export class PlannedHub extends Cluster {
  readonly #planned = new Map<string, KubeObject>();

  /** Returns the object as the hub would store it. */
  async assume({ file, object }: Manifest, defaultNamespace: string): Promise<KubeObject> {
    try {
      const planned = await this.#dryRun(object, defaultNamespace);
      this.#planned.set(objectId(refOf(planned)), planned);
      return planned;
    } catch (error) {
      throw new InputError('InvalidManifest', `${file}: ${describeRef(refOf(object))}: ${messageOf(error)}`);
    }
  }

  override async get<T = KubeObject>(ref: ObjectRef, options = {}): Promise<T | undefined> {
    return (this.#planned.get(objectId(ref)) as T | undefined) ?? super.get<T>(ref, options);
  }

  /** Planned objects pass every selector, which suits callers that check what they are given, as sources do. */
  override async *pages<T = KubeObject>(query: Query, pageItems?: number): AsyncGenerator<Page<T>> {
    for await (const page of super.pages(query, pageItems))
      yield { ...page, items: page.items.filter((item) => !this.#planned.has(objectId(refOf(item)))) as T[] };
    const items = [...this.#planned.values()].filter(
      (object) =>
        groupKind(object) === groupKind(query) && (!query.namespace || query.namespace === object.metadata.namespace),
    );
    if (items.length > 0) yield { items: items as T[], resourceVersion: '' };
  }

  async #dryRun(given: KubeObject, defaultNamespace: string): Promise<KubeObject> {
    const { namespaced } = await this.discovery.resource(given);
    const namespace = namespaced ? given.metadata.namespace || defaultNamespace : undefined;
    // An export with "kubectl get" carries the identity and status of the object that it came from.
    const { status: _status, ...content } = given;
    const { uid: _uid, resourceVersion: _version, ...metadata } = given.metadata;
    const object: KubeObject = { ...content, metadata: { ...metadata, namespace } };
    const options = { dryRun: true, strict: true, fieldManager: 'kubeferry-plan' };
    for (let attempt = 1; ; attempt++) {
      const live = await super.get(refOf(object));
      if (!live) break;
      const merged = mergePatch(live, patchFrom(lastDeclared(live), object)) as KubeObject;
      // The pipeline may write the status in between.
      const replaced = await this.replace(merged, options).catch(attempt < 5 ? ignoring('Conflict') : undefined);
      if (replaced) return replaced;
    }
    // The server cannot check an object whose namespace is itself only planned.
    const early = namespace && this.#planned.has(objectId({ ...NAMESPACE, name: namespace }));
    const created = await this.create(object, options).catch(early ? ignoring('NamespaceMissing') : undefined);
    return created ?? withoutStringData(object);
  }
}
