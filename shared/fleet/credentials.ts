import { type KubeObject, type ObjectRef, SECRET } from '../api/object.ts';
import { REVISION_LABEL } from '../api/rollout.ts';
import type { Cluster } from '../kube/cluster.ts';

/** With more reads than this under way in one namespace, one list is cheaper. */
const READ_SINGLY = 8;
const LIST_KEPT_MS = 10_000;

/** Reads Targets' credentials. A cold handler needs those of the whole fleet at once. */
export class CredentialReader {
  readonly #hub: Cluster;
  readonly #lists = new Map<string | undefined, Promise<Map<string, KubeObject>>>();
  readonly #reading = new Set<ObjectRef>();

  constructor(hub: Cluster) {
    this.#hub = hub;
  }

  /** @param version The one that is wanted, if that is known. A listed Secret is used only if it has that. */
  async read(ref: ObjectRef, version: string | undefined): Promise<KubeObject | undefined> {
    const list = version ? this.#listIfBusy(ref.namespace) : undefined;
    const listed = list && (await list).get(ref.name);
    if (listed && listed.metadata.resourceVersion === version) return listed;
    this.#reading.add(ref);
    return this.#hub.get(ref).finally(() => this.#reading.delete(ref));
  }

  #listIfBusy(namespace: string | undefined): Promise<Map<string, KubeObject>> | undefined {
    if (this.#lists.has(namespace)) return this.#lists.get(namespace);
    if ([...this.#reading].filter((ref) => ref.namespace === namespace).length < READ_SINGLY) return undefined;
    const listing = this.#hub.list({
      ...SECRET,
      namespace,
      labelSelector: `!${REVISION_LABEL}`,
      fieldSelector: 'type!=helm.sh/release.v1',
    });
    // Whoever may only read single Secrets goes on doing so.
    this.#lists.set(
      namespace,
      listing.catch(() => []).then((secrets) => new Map(secrets.map((secret) => [secret.metadata.name, secret]))),
    );
    setTimeout(() => this.#lists.delete(namespace), LIST_KEPT_MS).unref();
    return this.#lists.get(namespace);
  }
}
