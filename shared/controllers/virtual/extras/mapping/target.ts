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
import type { Scope } from '../../part.ts';
import { createOnHost, deleteOnHost, hostOwners, virtualNamespace } from '../../scope.ts';
import { changesTo } from '../objects.ts';
import type { Desire } from './desired-state.ts';
import { describePlace, type Place } from './syntax.ts';

const MAPPED = `${GROUP}/mapped-service`;

/** The label hides a target from the resource syncers. */
export const TARGET_SELECTOR = `${CONTROLLED_BY}=vcluster`;

/** Changes to these need a new Service. A target holds nothing that its source cannot give again. */
function styleOf({ clusterIP, externalName, selector }: V1ServiceSpec): string {
  return String([clusterIP === 'None', Boolean(externalName), Boolean(selector)]);
}

/** The Service and Endpoints at one place. What is not ours there is never written. */
export class MappedService {
  readonly #scope: Scope;
  readonly #place: Place;

  constructor(scope: Scope, place: Place) {
    this.#scope = scope;
    this.#place = place;
  }

  async write({ spec, subsets }: Desire): Promise<void> {
    const [service, endpoints] = await this.#read();
    // Endpoints go with their Service, so a stranger's are in the way too.
    const stranger = [service, endpoints].find((object) => object && !this.#isOurs(object));
    if (stranger) {
      const cause = `${describeRef(refOf(stranger))} is not ours; remove it, or map to another name`;
      throw new ProblemError(waiting('NameTaken', `cannot map to ${describePlace(this.#place)}: ${cause}`));
    }
    if (service && styleOf(service.spec) !== styleOf(spec)) {
      await this.remove();
      throw new ProblemError(waiting('Replacing', `${describePlace(this.#place)} is being replaced`, 1));
    }
    const metadata = await this.#metadata();
    await this.#put(service, { ...SERVICE, metadata, spec: { ...service?.spec, ...spec } });
    if (subsets) await this.#put(endpoints, { ...ENDPOINTS, metadata, subsets });
  }

  async remove(): Promise<void> {
    for (const object of (await this.#read()).toReversed()) {
      if (!object || !this.#isOurs(object)) continue;
      if (this.#place.side === 'host') await deleteOnHost(this.#scope, object);
      else await deleteObject(this.#scope.virtual, object, { ifUnchanged: true });
    }
  }

  #read(): Promise<[Service | undefined, KubeObject | undefined]> {
    const { side, ...key } = this.#place;
    const cluster = this.#scope[side];
    return Promise.all([cluster.get<Service>({ ...SERVICE, ...key }), cluster.get({ ...ENDPOINTS, ...key })]);
  }

  #isOurs(object: KubeObject): boolean {
    const { translate, name } = this.#scope;
    const { labels, annotations = {} } = object.metadata;
    if (this.#place.side === 'virtual') return annotations[MAPPED] === name;
    if (annotations[MAPPED]) return translate.isMarked(object);
    // The host makes the Endpoints for a selector, with the Service's labels but not its annotations.
    return object.kind === ENDPOINTS.kind && matchesSelector({ matchLabels: this.#labels() }, labels);
  }

  #labels(): Labels {
    const marks = this.#place.side === 'host' && this.#scope.translate.ownerMarks().labels;
    return { ...marks, [CONTROLLED_BY]: 'vcluster' };
  }

  async #metadata(): Promise<ObjectMeta> {
    const { side, namespace, name } = this.#place;
    const marks = side === 'host' ? this.#scope.translate.ownerMarks() : undefined;
    return {
      namespace,
      name,
      labels: this.#labels(),
      annotations: { ...marks?.annotations, [MAPPED]: this.#scope.name },
      ownerReferences: marks && (await hostOwners(this.#scope)),
    };
  }

  async #put(current: KubeObject | undefined, wanted: KubeObject): Promise<unknown> {
    const scope = this.#scope;
    const { side, namespace } = this.#place;
    if (current) return updateIfChanged(scope[side], current, changesTo(current, wanted));
    if (side === 'host') return createOnHost(scope, wanted);
    if (wanted.kind === SERVICE.kind && !(await virtualNamespace(scope, namespace))) {
      await scope.virtual.create({ ...NAMESPACE, metadata: { name: namespace } }).catch(ignoring('AlreadyExists'));
    }
    return scope.virtual.create(wanted);
  }
}
