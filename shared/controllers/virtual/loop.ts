import type { Message } from '../../api/message.ts';
import type { KubeObject } from '../../api/object.ts';
import type { Outcome } from '../../api/outcome.ts';
import { failedWith } from '../../kube/errors.ts';
import { hasEvent, recordEvent } from '../../kube/events.ts';
import { problemOf } from '../../kube/problem.ts';
import type { JsonObject } from '../../support/json.ts';
import { CLUSTER_ID, CONTROLLED_BY, OBJECT_UID, SKIP_BACKSYNC, TOKEN_OF } from './marks.ts';
import { type Content, Pair, type PairKind } from './pair.ts';
import type { Part, Result, Scope } from './part.ts';
import { type PartWatch, watchAll } from './part.ts';
import type { Plan } from './plan.ts';
import { warnTenant } from './scope.ts';
import type { Key } from './translator.ts';

type Step = Promise<Outcome | undefined>;

/** How one kind goes down to the host. A simple kind gives `name`, `kind` and `content`. */
export type DownRules<T extends KubeObject = KubeObject> = PairKind &
  Readonly<{
    name: string;
    clusterScoped?: boolean;
    /** The fields to create the host object with or, when `host` is given, to keep in step on it. None by default. */
    content?(virtual: T, pair: Pair<T>, host?: T): Content | Promise<Content>;
    /** False keeps the object off the host, and takes it off. */
    wanted?(virtual: T, pair: Pair<T>): boolean | Promise<boolean>;
    /** Fields that flow back to the virtual object, before anything goes down. */
    up?(virtual: T, host: T, pair: Pair<T>): JsonObject | Promise<JsonObject>;
    statusUp?: boolean;
    /** The host object holds data or an address, so it outlives a change of the virtual object's uid. */
    survivesRecreation?: boolean;
    /** The value of the controlled-by annotation that means this syncer. */
    controller?: string;
    /** Watch whole objects, to share the streams that other parts need. */
    watchWhole?: boolean;
    /** Whether a host object that has just gone takes the virtual one along. See `hostFate`. */
    endsWithHost?(host: T): boolean;
    watches?: readonly PartWatch[];
    /** Takes over keys that are not an object to copy. Returns undefined for the others. */
    divert?(scope: Scope, key: Key): Step | undefined;
    /** Runs before the rows below. Returning an outcome ends the pass. */
    first?(pair: Pair<T>): Step;
    /** Each replaces a row of the loop, unless it returns undefined. */
    onlyVirtual?(virtual: T, pair: Pair<T>): Step;
    both?(virtual: T, host: T, pair: Pair<T>): Step;
    /** Runs after the host object, if any, was told to go. */
    virtualGone?(pair: Pair<T>): Promise<void>;
  }>;

/** The loop that every downward syncer shares. Events from both sides use the virtual object's key. */
export function downSyncer<T extends KubeObject>({ translate }: Plan, rules: DownRules<T>): Part {
  const hostKind = { ...rules.kind, ...(rules.clusterScoped && { clusterScoped: true }) };
  const metadataOnly = !rules.watchWhole;
  return {
    name: rules.name,
    hostKinds: [hostKind],
    watches: [
      watchAll('virtual', { ...rules.kind, metadataOnly }),
      {
        side: 'host',
        query: translate.hostQuery(hostKind, metadataOnly),
        keys(host, type) {
          const key = translate.virtualKey(host);
          const { [TOKEN_OF]: tokenOf, [OBJECT_UID]: uid } = host.metadata.annotations ?? {};
          const ends = type === 'DELETED' ? rules.endsWithHost?.(host as T) : undefined;
          const hints = ends === undefined ? undefined : [`${ends ? 'ended' : 'lost'}/${uid}`];
          return key && !tokenOf ? [{ ...key, driftOnly: true, hints }] : [];
        },
      },
      ...(rules.watches ?? []),
    ],
    async reconcile(scope, key, message) {
      const diverted = await rules.divert?.(scope, key);
      if (diverted) return diverted;
      const pair = new Pair<T>(scope, rules, key, message);
      await pair.read();
      if ([pair.virtual, pair.host].some((object) => controlledElsewhere(object, rules.controller))) return [];
      try {
        return await converge(pair, rules);
      } catch (error) {
        if (!pair.virtual) throw error;
        return report(scope, pair.virtual, error);
      }
    },
  };
}

/**
 * What the watcher saw when the host object went, if this message says. It can go before any pass has read its last
 * state. The hint names a uid, so a late one is harmless.
 */
export function hostFate({ metadata }: KubeObject, { hints = [] }: Message): 'ended' | 'lost' | undefined {
  return (['ended', 'lost'] as const).find((fate) => hints.includes(`${fate}/${metadata.uid}`));
}

/**
 * For kinds that hold data, where a new host object would put other data behind the same virtual one.
 * Returns undefined when the host object is to be created.
 */
export async function followHostDeletion<T extends KubeObject>(virtual: T, pair: Pair<T>, hadHost: boolean): Step {
  if (hostFate(virtual, pair.message) === 'ended') await pair.deleteVirtual(virtual);
  // Otherwise this message is older than the deletion, whose own is still to come. A sweep says that it was missed.
  else if (!hadHost || pair.message.resync) return undefined;
  return [];
}

export function controlledElsewhere(object: KubeObject | undefined, controller?: string): boolean {
  const named = object?.metadata.annotations?.[CONTROLLED_BY];
  return Boolean(object?.metadata.labels?.[CONTROLLED_BY] || (named && named !== controller));
}

async function converge<T extends KubeObject>(pair: Pair<T>, rules: DownRules<T>): Result {
  const early = await rules.first?.(pair);
  if (early) return early;
  const { virtual } = pair;
  if (!virtual) {
    if (pair.host?.metadata.annotations?.[SKIP_BACKSYNC] !== 'true') await pair.deleteHost();
    return rules.virtualGone?.(pair);
  }
  if (rules.wanted && !(await rules.wanted(virtual, pair))) return pair.deleteHost();
  if (pair.host && servedPredecessor(pair.host, virtual, pair.scope, rules)) {
    await pair.deleteHost();
    // Its going will bring the key back.
    if (pair.host) return [];
  }
  if (!pair.host) return (await rules.onlyVirtual?.(virtual, pair)) ?? create(virtual, pair, rules);
  return (await rules.both?.(virtual, pair.host, pair)) ?? keepInStep(virtual, pair.host, pair, rules);
}

function servedPredecessor<T extends KubeObject>(host: T, virtual: T, { policy }: Plan, rules: DownRules<T>): boolean {
  const { [OBJECT_UID]: uid, [CLUSTER_ID]: clusterId } = host.metadata.annotations ?? {};
  const restored = rules.survivesRestore && clusterId !== policy.status?.virtualClusterId;
  return uid !== virtual.metadata.uid && !rules.survivesRecreation && !restored;
}

async function create<T extends KubeObject>(virtual: T, pair: Pair<T>, rules: DownRules<T>): Result {
  if (!virtual.metadata.deletionTimestamp) await pair.createHost(virtual, (await rules.content?.(virtual, pair)) ?? {});
}

async function keepInStep<T extends KubeObject>(read: T, host: T, pair: Pair<T>, rules: DownRules<T>): Result {
  let virtual = pair.virtual ?? read;
  if (rules.up) virtual = await pair.updateVirtual(virtual, await rules.up(virtual, host, pair));
  if (rules.statusUp) virtual = await pair.updateVirtual(virtual, { status: host.status }, 'status');
  await pair.updateHost(virtual, host, (await rules.content?.(virtual, pair, host)) ?? {});
}

const NAME_PROBLEMS = ['NameCollision', 'NameTaken'];

/** Puts a lasting problem on the virtual object as an Event, and throws a passing one again. */
export async function report(scope: Scope, virtual: KubeObject, error: unknown): Promise<Outcome> {
  const problem = problemOf(error);
  const { kind, reason, message, recheckSeconds } = problem;
  if (kind === 'error' || kind === 'parked') throw error;
  if (recheckSeconds !== undefined || reason === 'Throttled') return [problem];
  const clash = NAME_PROBLEMS.includes(reason);
  await warnTenant(scope, virtual, { reason: clash ? reason : 'SyncError', message });
  const lacksPermission = failedWith(error, 'Forbidden') && error.missingPermission !== undefined;
  const forAdministrators = clash || lacksPermission || reason === 'VirtualClusterReplaced';
  const { hub, log } = scope.context;
  // A tenant's own mistakes would fill the dead-letter queue, and so would a letter on every pass.
  const known = !lacksPermission || (await hasEvent(hub, scope.policy, { reason, message }));
  if (forAdministrators) await recordEvent(hub, scope.policy, { reason, message, once: true }, log);
  const since = Date.parse(virtual.metadata.creationTimestamp ?? '') || undefined;
  // The host also forbids for causes that pass, such as an account that it has not made yet.
  if (reason === 'Forbidden' && !lacksPermission) return [{ ...problem, kind: 'waiting', since }];
  return [{ ...problem, known, since }];
}
