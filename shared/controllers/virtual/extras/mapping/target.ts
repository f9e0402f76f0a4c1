import type { V1ServiceSpec } from '@kubernetes/client-node';
import { GROUP } from '../../../../api/names.ts';
import {
  describeRef,
  type KubeObject,
  type Labels,
  NAMESPACE,
  type ObjectMeta,
  refOf,
} from '../../../../api/object.ts';
import { ProblemError, waiting } from '../../../../api/outcome.ts';
import { matchesSelector } from '../../../../api/selector.ts';
import { ignoring } from '../../../../kube/errors.ts';
import { deleteObject, updateIfChanged } from '../../../../kube/writes.ts';
import { ENDPOINTS, SERVICE, type Service } from '../../kinds.ts';
import { CONTROLLED_BY } from '../../marks.ts';
import { createOnHost, deleteOnHost, hostOwners, virtualNamespace } from '../../scope.ts';
import type { Scope } from '../../syncer.ts';
import { changesTo } from '../objects.ts';
import type { DesiredService } from './desired-state.ts';
import { describeService, type ServiceRef } from './syntax.ts';

const MAPPED = `${GROUP}/mapped-service`;

/** The label hides a target from the resource syncers. */
export const TARGET_SELECTOR = `${CONTROLLED_BY}=vcluster`;

/** Changes to these need a new Service. A target holds nothing that its source cannot give again. */
function styleOf({ clusterIP, externalName, selector }: V1ServiceSpec): string {
  return String([clusterIP === 'None', Boolean(externalName), Boolean(selector)]);
}

/** The Service and Endpoints that are one mapping's target. What is not ours there is never written. */
export class MappedService {
  readonly #scope: Scope;
  readonly #ref: ServiceRef;

  constructor(scope: Scope, ref: ServiceRef) {
    this.#scope = scope;
    this.#ref = ref;
  }

  async write({ spec, subsets }: DesiredService): Promise<void> {
    const [service, endpoints] = await this.#read();
    // Endpoints go with their Service, so someone else's block the mapping too.
    const foreign = [service, endpoints].find((object) => object && !this.#isOurs(object));
    if (foreign) {
      const cause = `${describeRef(refOf(foreign))} is not ours; remove it, or map to another name`;
      throw new ProblemError(waiting('NameTaken', `cannot map to ${describeService(this.#ref)}: ${cause}`));
    }
    if (service && styleOf(service.spec) !== styleOf(spec)) {
      await this.remove();
      throw new ProblemError(waiting('Replacing', `${describeService(this.#ref)} is being replaced`, 1));
    }
    const metadata = await this.#metadata();
    await this.#put(service, { ...SERVICE, metadata, spec: { ...service?.spec, ...spec } });
    if (subsets) await this.#put(endpoints, { ...ENDPOINTS, metadata, subsets });
  }

  async remove(): Promise<void> {
    for (const object of (await this.#read()).toReversed()) {
      if (!object || !this.#isOurs(object)) continue;
      if (this.#ref.side === 'host') await deleteOnHost(this.#scope, object);
      else await deleteObject(this.#scope.virtual, object, { ifUnchanged: true });
    }
  }

  #read(): Promise<[Service | undefined, KubeObject | undefined]> {
    const { side, ...key } = this.#ref;
    const cluster = this.#scope[side];
    return Promise.all([cluster.get<Service>({ ...SERVICE, ...key }), cluster.get({ ...ENDPOINTS, ...key })]);
  }

  #isOurs(object: KubeObject): boolean {
    const { translate, name } = this.#scope;
    const { labels, annotations = {} } = object.metadata;
    if (this.#ref.side === 'virtual') return annotations[MAPPED] === name;
    if (annotations[MAPPED]) return translate.isMarked(object);
    // The host makes the Endpoints for a selector, with the Service's labels but not its annotations.
    return object.kind === ENDPOINTS.kind && matchesSelector({ matchLabels: this.#labels() }, labels);
  }

  #labels(): Labels {
    const marks = this.#ref.side === 'host' && this.#scope.translate.ownerMarks().labels;
    return { ...marks, [CONTROLLED_BY]: 'vcluster' };
  }

  async #metadata(): Promise<ObjectMeta> {
    const { side, namespace, name } = this.#ref;
    const marks = side === 'host' ? this.#scope.translate.ownerMarks() : undefined;
    return {
      namespace,
      name,
      labels: this.#labels(),
      annotations: { ...marks?.annotations, [MAPPED]: this.#scope.name },
      ownerReferences: marks && (await hostOwners(this.#scope)),
    };
  }

  async #put(current: KubeObject | undefined, desired: KubeObject): Promise<unknown> {
    const scope = this.#scope;
    const { side, namespace } = this.#ref;
    if (current) return updateIfChanged(scope[side], current, changesTo(current, desired));
    if (side === 'host') return createOnHost(scope, desired);
    if (desired.kind === SERVICE.kind && !(await virtualNamespace(scope, namespace))) {
      await scope.virtual.create({ ...NAMESPACE, metadata: { name: namespace } }).catch(ignoring('AlreadyExists'));
    }
    return scope.virtual.create(desired);
  }
}
