import { groupKind, type KubeObject } from '../api/object.ts';
import type { Cluster, Query } from '../kube/cluster.ts';
import { failedWith } from '../kube/errors.ts';
import { pause } from '../support/async.ts';
import { messageOf } from '../support/errors.ts';
import type { Logger, Metrics } from '../support/telemetry.ts';

export type StreamTiming = Readonly<{
  /** The server ends each watch after this long, so a working connection is never silent for longer. */
  watchSeconds: number;
  /** How much longer it may be silent before it counts as stalled. */
  graceSeconds: number;
  longestRetrySeconds: number;
}>;

export type StreamHandler = Readonly<{
  cluster(): Promise<Cluster>;
  /** False when a list is needed only for its resourceVersion. True if not given. */
  wantsItems?(): boolean;
  beginList?(): void;
  endList?(): void;
  event(object: KubeObject, type: 'ADDED' | 'MODIFIED' | 'DELETED'): void;
  /** Reading pauses until this resolves. */
  room?(signal: AbortSignal): Promise<void>;
  /** Asked when a watch opens on a new connection. False if the address now leads to another cluster. */
  isSameCluster?(cluster: Cluster): Promise<boolean>;
  /** The stream broke after working, or works again (`error` is then undefined). */
  changed?(error?: unknown): void;
}>;

export type StreamOptions = Readonly<{ timing: StreamTiming; log: Logger; metrics: Metrics; until?: number }>;

export type StreamProgress = Readonly<{ query: Query; resourceVersion: string | undefined; failing: boolean }>;

/** List, then watch, for one query on one cluster, through any failure. */
export class Stream {
  /** The handler has seen every event up to this version. Undefined when a list is due. */
  resourceVersion: string | undefined;
  readonly done: Promise<void>;
  readonly #query: Query;
  readonly #handler: StreamHandler;
  readonly #options: StreamOptions;
  #attempt = new AbortController();
  #stopped = false;
  #failures = 0;
  /** The connections on which the last list was made, and on which the history was last checked. */
  #listedOn: symbol | undefined;
  #checkedOn: symbol | undefined;

  constructor(query: Query, handler: StreamHandler, options: StreamOptions, resourceVersion?: string) {
    this.#query = query;
    this.#handler = handler;
    this.#options = options;
    this.resourceVersion = resourceVersion;
    this.done = this.#run();
  }

  /** A list is due or under way, and has not failed. */
  get listing(): boolean {
    return this.resourceVersion === undefined && this.#failures === 0;
  }

  get progress(): StreamProgress {
    return { query: this.#query, resourceVersion: this.resourceVersion, failing: this.#failures > 0 };
  }

  relist(): void {
    this.resourceVersion = undefined;
    this.#attempt.abort();
  }

  stop(): void {
    this.#stopped = true;
    this.#attempt.abort();
  }

  #secondsLeft(): number {
    return Math.floor(((this.#options.until ?? Number.POSITIVE_INFINITY) - Date.now()) / 1000);
  }

  async #run(): Promise<void> {
    while (!this.#stopped && this.#secondsLeft() >= 1) {
      this.#attempt = new AbortController();
      const { signal } = this.#attempt;
      const startedAt = Date.now();
      try {
        const cluster = await this.#handler.cluster();
        if (this.resourceVersion === undefined) await this.#list(cluster, signal);
        await this.#watch(cluster, signal);
        // A server that ends every watch at once must not make us spin.
        await pause(Math.max(0, startedAt + 250 - Date.now()), signal);
      } catch (error) {
        if (!signal.aborted) await pause(this.#failed(error), signal);
      }
    }
  }

  /** A server accepts a resourceVersion from another cluster, or from before its etcd was restored, and reports nothing. */
  async #checkHistory(cluster: Cluster, from: string, signal: AbortSignal): Promise<void> {
    const { identity } = cluster.connection;
    if (identity === this.#checkedOn) return;
    try {
      const same = (await this.#handler.isSameCluster?.(cluster)) ?? true;
      // A list of one name costs the server next to nothing, and still has its newest resourceVersion.
      const fieldSelector = /metadata\.name=[^,]+/.exec(this.#query.fieldSelector ?? '')?.[0] ?? 'metadata.name=none';
      const query = { ...this.#query, fieldSelector, metadataOnly: true };
      const page = identity === this.#listedOn ? undefined : (await cluster.pages(query).next()).value;
      if (same && !(Number(page?.resourceVersion) < Number(from))) this.#checkedOn = identity;
      else if (!signal.aborted) this.relist();
    } catch {
      // The next watch asks again.
    }
  }

  async #list(cluster: Cluster, signal: AbortSignal): Promise<void> {
    const wantsItems = this.#handler.wantsItems?.() ?? true;
    this.#handler.beginList?.();
    let listed: string | undefined;
    for await (const page of cluster.pages(this.#query, wantsItems ? 200 : 1)) {
      if (signal.aborted) return;
      listed = page.resourceVersion;
      if (!wantsItems) break;
      for (const item of page.items) this.#handler.event(item, 'ADDED');
      await this.#handler.room?.(signal);
    }
    if (signal.aborted) return;
    this.#handler.endList?.();
    this.resourceVersion = listed;
    this.#listedOn = cluster.connection.identity;
    this.#options.metrics.record('WatchLists', 1);
  }

  async #watch(cluster: Cluster, signal: AbortSignal): Promise<void> {
    const { resourceVersion } = this;
    if (signal.aborted || resourceVersion === undefined) return;
    const { watchSeconds, graceSeconds } = this.#options.timing;
    const timeoutSeconds = Math.max(1, Math.min(watchSeconds, this.#secondsLeft()));
    const silenceMs = (timeoutSeconds + graceSeconds) * 1000;
    const onOpen = (): void => {
      if (this.#failures > 0) this.#handler.changed?.();
      this.#failures = 0;
      void this.#checkHistory(cluster, resourceVersion, signal);
    };
    const options = { resourceVersion, timeoutSeconds, silenceMs, signal, onOpen };
    for await (const { type, object } of cluster.watch(this.#query, options)) {
      if (signal.aborted) return;
      if (type !== 'BOOKMARK') this.#handler.event(object, type);
      this.resourceVersion = object.metadata.resourceVersion;
      await this.#handler.room?.(signal);
    }
  }

  /** Returns how long to pause, in milliseconds. */
  #failed(error: unknown): number {
    const { log, metrics, timing } = this.#options;
    const fields = { kind: groupKind(this.#query), error: messageOf(error) };
    const stalled = failedWith(error, 'Timeout') && this.resourceVersion !== undefined;
    if (stalled) metrics.record('WatchStalls', 1);
    // A recreated CRD starts a new history, so the old resourceVersion cannot be resumed from.
    if (stalled || failedWith(error, 'Expired', 'KindNotServed')) this.resourceVersion = undefined;
    if (failedWith(error, 'Expired')) {
      log.debug('a watch expired; listing again', fields);
      return 250;
    }
    if (this.#failures === 0) {
      log.warn('a watch failed; trying again', fields);
      this.#handler.changed?.(error);
    }
    const backOff = Math.min(250 * 2 ** this.#failures++, timing.longestRetrySeconds * 1000);
    const asked = failedWith(error, 'Throttled') ? (error.retryAfterSeconds ?? 0) * 1000 : 0;
    return Math.max(asked, backOff * (0.75 + Math.random() / 4));
  }
}
