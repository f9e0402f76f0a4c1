import { LAST_APPLIED_ANNOTATION } from '../../../../api/names.ts';
import { describeRef, groupKind, type KubeObject, NAMESPACE, refOf } from '../../../../api/object.ts';
import { type Outcome, ProblemError, waiting } from '../../../../api/outcome.ts';
import { updateIfChanged } from '../../../../kube/writes.ts';
import { IMPORTED, importController, importMark, isWithheld, wasImported } from '../../import-marks.ts';
import { report } from '../../loop.ts';
import { pickKeys } from '../../maps.ts';
import { CONTROLLED_BY, MANAGED_BY, OWNER_MARK } from '../../marks.ts';
import { ROOT_CA } from '../../names.ts';
import type { Plan } from '../../plan.ts';
import { deleteOnHost, forceDeleteVirtual } from '../../scope.ts';
import type { Scope, Syncer } from '../../syncer.ts';
import { watchAll } from '../../syncer.ts';
import { type Key, keyOf } from '../../translator.ts';
import { reportToAdministrators } from '../objects.ts';
import { type Entry, patchingOf } from './entry.ts';
import { exportController } from './export.ts';
import { downward, upward } from './rewriting.ts';
import { annotate, applyCopy, DIGEST, unmarked, withIdentity, writeBack } from './writes.ts';

/** A host namespace cannot be mapped back without a read, so both sides use the host object's key. */
export function importer({ translate }: Plan, entry: Entry): Syncer {
  return {
    name: `import.${groupKind(entry.kind)}`,
    watches: [
      watchAll('host', entry.kind, (host) =>
        !host.metadata.namespace || translate.coversNamespace(host.metadata.namespace) ? [keyOf(host)] : [],
      ),
      watchAll('virtual', entry.kind, ({ metadata: { namespace, name } }) => [
        { namespace: namespace && translate.namespace(namespace), name },
      ]),
    ],
    async reconcile(scope, key) {
      const [onHost, inVirtual] = await Promise.all(
        [scope.host, scope.virtual].map(({ discovery }) => discovery.resource(entry.kind)),
      );
      // A tenant's own CRD can give the kind another scope.
      if ([onHost, inVirtual].some((resource) => resource?.namespaced !== Boolean(key.namespace))) return [];
      const namespace = key.namespace && (await virtualNamespaceOf(scope, key.namespace));
      return key.namespace && !namespace ? [] : new Import(scope, entry, { namespace, name: key.name }).run(key);
    },
  };
}

/** The tenant's namespaces, by the host namespace that each would have. */
function virtualNamespaces(scope: Scope): Promise<Map<string, string>> {
  return scope.once('virtual-namespaces', async () => {
    const all = await scope.virtual.list({ ...NAMESPACE, metadataOnly: true });
    return new Map(all.map(({ metadata: { name } }) => [scope.translate.namespace(name), name]));
  });
}

/** Undefined for a namespace that is not ours, whatever its name. */
async function virtualNamespaceOf(scope: Scope, name: string): Promise<string | undefined> {
  const host = await scope.host.get({ ...NAMESPACE, name }, { metadataOnly: true });
  return host ? scope.translate.virtualKey(host)?.name : (await virtualNamespaces(scope)).get(name);
}

/** One reconcile of one host object and its virtual copy. */
class Import {
  readonly #scope: Scope;
  readonly #entry: Entry;
  readonly #key: Key;
  readonly #controller: string;

  constructor(scope: Scope, entry: Entry, virtualKey: Key) {
    this.#scope = scope;
    this.#entry = entry;
    this.#key = virtualKey;
    this.#controller = importController(entry.kind);
  }

  async run(hostKey: Key): Promise<Outcome> {
    const scope = this.#scope;
    const [host, virtual] = await Promise.all([
      scope.host.get({ ...this.#entry.kind, ...hostKey }),
      scope.virtual.get({ ...this.#entry.kind, ...this.#key }),
    ]);
    try {
      if (host && this.#isImportable(host)) await this.#converge(host, virtual);
      else await this.#removeCopy(host, virtual);
      return [];
    } catch (error) {
      return virtual ? report(scope, virtual, error) : reportToAdministrators(scope, error);
    }
  }

  #isImportable(host: KubeObject): boolean {
    const { annotations = {}, labels = {}, namespace, name } = host.metadata;
    const named = annotations[CONTROLLED_BY] ?? this.#controller;
    // An operator may copy the annotations of an exported object onto what it makes from it.
    const inherited = named.endsWith('/GenericExport') && named !== exportController(this.#entry);
    if (isWithheld(host)) return false;
    if (named !== this.#controller && !inherited) return false;
    // Cluster-scoped objects with such marks belong to some virtual cluster, perhaps another.
    if (!namespace) return !annotations[OWNER_MARK] && !labels[MANAGED_BY];
    const hostsOwn =
      host.type === 'kubernetes.io/service-account-token' || (host.kind === 'ConfigMap' && name === ROOT_CA);
    return !hostsOwn && !this.#scope.translate.isMarked(host);
  }

  #isCopy({ metadata: { annotations = {} } }: KubeObject): boolean {
    return annotations[CONTROLLED_BY] === this.#controller && DIGEST in annotations;
  }

  /** The annotation is removed first, or the missing copy would look like a deletion by the tenant. */
  async #removeCopy(host: KubeObject | undefined, virtual: KubeObject | undefined): Promise<void> {
    if (host && wasImported(this.#scope, host)) await annotate(this.#scope.host, host, { [IMPORTED]: null });
    if (virtual && this.#isCopy(virtual)) await forceDeleteVirtual(this.#scope, virtual);
  }

  async #converge(host: KubeObject, virtual: KubeObject | undefined): Promise<void> {
    if (host.metadata.deletionTimestamp) return;
    if (virtual && !this.#isCopy(virtual)) {
      const message = `${describeRef(refOf(virtual))} is in the way of the host's own; delete or rename it`;
      throw new ProblemError(waiting('NameTaken', message));
    }
    const terminating = Boolean(virtual?.metadata.deletionTimestamp);
    if ((terminating || !virtual) && wasImported(this.#scope, host)) await deleteOnHost(this.#scope, host);
    else if (!terminating) await this.#copyUp(virtual ? await this.#patchDown(host, virtual) : host, virtual);
    // A replacement that was cut off has not lifted the finalizers yet.
    else if (this.#entry.settings.replaceOnConflict) await this.#removeCopy(host, virtual);
  }

  async #patchDown(host: KubeObject, virtual: KubeObject): Promise<KubeObject> {
    const { Patcher, reverse } = await patchingOf(this.#entry);
    if (reverse.length === 0) return host;
    const patcher = new Patcher(host, downward(this.#scope.translate, this.#key.namespace ?? ''), unmarked(virtual));
    return writeBack(this.#scope.host, host, patcher.patch(reverse).result);
  }

  async #copyUp(host: KubeObject, live: KubeObject | undefined): Promise<void> {
    const scope = this.#scope;
    const desired = await this.#virtualObject(host, live);
    const replace = this.#entry.settings.replaceOnConflict
      ? (old: KubeObject) => this.#removeCopy(host, old)
      : undefined;
    const copy = await applyCopy(scope, desired, { cluster: scope.virtual, live, replace });
    if (!copy) return;
    const { hasStatus } = await scope.virtual.discovery.resource(copy);
    if (hasStatus) await updateIfChanged(scope.virtual, copy, { status: desired.status }, 'status');
    if (!host.metadata.namespace || wasImported(this.#scope, host)) return;
    await annotate(scope.host, host, { [CONTROLLED_BY]: this.#controller, [IMPORTED]: importMark(scope, host) });
  }

  async #virtualObject(host: KubeObject, live: KubeObject | undefined): Promise<KubeObject> {
    const { labels, annotations: all = {} } = unmarked(host).metadata;
    const annotations = {
      ...pickKeys(all, (key) => key !== LAST_APPLIED_ANNOTATION),
      [CONTROLLED_BY]: this.#controller,
    };
    const copy = { ...host, metadata: { ...this.#key, labels, annotations } };
    const { Patcher, forward, reverse } = await patchingOf(this.#entry);
    const namespaces = forward.some(({ op }) => op === 'rewriteName')
      ? await virtualNamespaces(this.#scope)
      : new Map();
    const patcher = new Patcher(copy, upward(namespaces), live).patch(forward);
    // The tenant's fields start as the host has them. Were they left out, the reverse step would erase them there.
    return withIdentity((live ? patcher.excludeReversed(reverse, live) : patcher).result, copy);
  }
}
