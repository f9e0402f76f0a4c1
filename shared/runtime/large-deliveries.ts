import { LRUCache } from 'lru-cache';
import { DELIVERY, type Inventory } from '../api/delivery.ts';
import { type ObjectMeta, type ObjectRef, refOf } from '../api/object.ts';
import { parseResource } from '../api/schema.ts';
import type { Cluster } from '../kube/cluster.ts';

type Delivery = Readonly<{ metadata: ObjectMeta; spec: Inventory }>;

/** Up to this many entries, reading a Delivery costs little more than asking whether it has changed. */
export const SMALL_DELIVERY = 20;

const MAX_CHARACTERS = 8 << 20;

/** The large Deliveries that this process has lately saved, so that it need not read them back from the hub. */
export class LargeDeliveries {
  readonly #byName = new LRUCache<string, string>({ maxSize: MAX_CHARACTERS, sizeCalculation: ({ length }) => length });

  remember({ metadata, spec }: Delivery): void {
    if (spec.places.length <= SMALL_DELIVERY) return void this.#byName.delete(metadata.name);
    const { apiVersion, kind } = DELIVERY;
    this.#byName.set(metadata.name, JSON.stringify({ apiVersion, kind, metadata, spec }));
  }

  has({ name }: ObjectRef): boolean {
    return this.#byName.has(name);
  }

  /** The Delivery as it was saved, if the hub says that no one has written it since. */
  async unchanged(hub: Cluster, { name }: ObjectRef): Promise<Delivery | undefined> {
    const text = this.#byName.get(name);
    if (!text) return undefined;
    const saved = parseResource(DELIVERY, JSON.parse(text));
    const live = await hub.get(refOf(saved), { metadataOnly: true });
    const { uid, resourceVersion } = saved.metadata;
    if (live?.metadata.uid === uid && live?.metadata.resourceVersion === resourceVersion) return saved;
    this.#byName.delete(name);
    return undefined;
  }
}
