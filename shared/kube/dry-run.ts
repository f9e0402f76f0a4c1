import { type KubeObject, NAMESPACE, type ObjectRef, objectId, refOf } from '../api/object.ts';
import { mergePatch } from '../support/json.ts';
import { Cluster, type Page, type Query } from './cluster.ts';
import { ignoring } from './errors.ts';

/** One object as it is, and as the writes would leave it. Either may be absent. */
export type Versions = Readonly<{ before?: KubeObject; after?: KubeObject }>;

type Options = NonNullable<Parameters<Cluster['create']>[1]>;

/** A cluster whose writes are server-side dry runs. Later reads show their results, so a reconciler runs unchanged. */
export class DryRunCluster extends Cluster {
  /** By `objectId`: every object that was read by name, or written. */
  readonly objects = new Map<string, Versions>();
  readonly #written = new Set<string>();
  readonly #real: Cluster;

  constructor(real: Cluster) {
    super(real, real.target);
    this.#real = real;
  }

  /** Has reads show this object, and counts that as no change. */
  assume(object: KubeObject): void {
    this.#written.add(objectId(refOf(object)));
    this.objects.set(objectId(refOf(object)), { before: object, after: object });
  }

  override async get<T = KubeObject>(ref: ObjectRef): Promise<T | undefined> {
    const id = objectId(ref);
    if (!this.objects.has(id)) {
      const live = await this.#real.get(ref);
      if (!this.objects.has(id)) this.objects.set(id, { before: live, after: live });
    }
    return this.objects.get(id)?.after as T | undefined;
  }

  /** An object that would be created is not listed. */
  override async *pages<T = KubeObject>(query: Query, pageItems?: number): AsyncGenerator<Page<T>> {
    for await (const page of this.#real.pages(query, pageItems)) {
      const items = page.items.flatMap((item) => {
        const id = objectId(refOf(item));
        return this.#written.has(id) ? (this.objects.get(id)?.after ?? []) : item;
      });
      yield { ...page, items: items as T[] };
    }
  }

  override async create<T = KubeObject>(object: KubeObject, options: Options = {}): Promise<T> {
    if (options.dryRun) return this.#real.create(object, options);
    // No credential is made for a preview.
    if (options.subresource === 'token') return { ...object, status: { token: '' } } as T;
    if (options.under) return object as T;
    return this.#write(refOf(object), object, () => this.#real.create(object, { dryRun: true }));
  }

  override replace<T = KubeObject>(object: KubeObject, options: Options = {}): Promise<T> {
    return this.#write(refOf(object), object, () => this.#real.replace(object, { ...options, dryRun: true }));
  }

  override apply<T = KubeObject>(object: KubeObject, options: Options = {}): Promise<T> {
    if (options.dryRun) return this.#real.apply(object, options);
    return this.#write(refOf(object), object, () => this.#real.apply(object, { ...options, dryRun: true }));
  }

  override async patch<T = KubeObject>(ref: ObjectRef, body: unknown, options: Options = {}): Promise<T> {
    const patched = mergePatch(await this.get(ref), body) as KubeObject;
    return this.#write(ref, patched, () => this.#real.patch(ref, body, { ...options, dryRun: true }));
  }

  override async delete(ref: ObjectRef, options: Parameters<Cluster['delete']>[1]): Promise<'gone'> {
    await this.#write(ref, undefined, async () => void (await this.#real.delete(ref, { ...options, dryRun: true })));
    return 'gone';
  }

  async #write<T>(
    ref: ObjectRef,
    sent: KubeObject | undefined,
    ask: () => Promise<KubeObject | undefined>,
  ): Promise<T> {
    if (ref.kind === 'Event') return sent as T;
    const id = objectId(ref);
    await this.get(ref);
    const isNewNamespace = ref.namespace && this.#written.has(objectId({ ...NAMESPACE, name: ref.namespace }));
    // The server knows nothing of earlier dry runs, so it can check only an object's first write.
    const checked = this.#written.has(id)
      ? undefined
      : await ask().catch(isNewNamespace ? ignoring('NamespaceMissing') : undefined);
    const after = checked ?? sent;
    this.#written.add(id);
    this.objects.set(id, { before: this.objects.get(id)?.before, after });
    return after as T;
  }
}
