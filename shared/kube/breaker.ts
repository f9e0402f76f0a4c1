import { waitAtMost } from '../support/async.ts';

/** Together these three stay under 5 s, the longest that a hanging target may delay the others. */
const SILENCE_MS = 1500;
const PROBE_MS = 2500;
const TICK_MS = 250;

/** While a cluster is known to hang, the callers that start a new probe wait this long for it. Later ones do not. */
const PATIENCE_MS = 1000;
const STARTING_MS = 100;
const COOL_DOWN_MS = 2000;

/** A cluster that answers probes but has this many overdue requests is sent no more until one ends. */
const MAX_OVERDUE = 4;
const OVERDUE_MS = 4000;

type Call = { startedAt: number; cancel(reason: Error): void };

/**
 * Tells a hanging cluster from a slow request. A plain time-out cannot: short, it fails on every slow admission
 * webhook; long, it lets one dead cluster hold every worker. So silence only starts a probe, and the probe decides.
 */
export class Breaker {
  readonly #ping: (timeoutMs: number) => Promise<unknown>;
  readonly #onHang: () => void;
  readonly #calls = new Set<Call>();
  #ticker: NodeJS.Timeout | undefined;
  #probe: { startedAt: number; done: Promise<void> } | undefined;
  #answeredAt = 0;
  #hangingAt: number | undefined;

  constructor(ping: (timeoutMs: number) => Promise<unknown>, onHang: () => void) {
    this.#ping = ping;
    this.#onHang = onHang;
  }

  /** Whether a new request is worth making. */
  async admits(): Promise<'yes' | 'hanging' | 'overloaded'> {
    if (this.#hangingAt !== undefined && Date.now() - this.#hangingAt > COOL_DOWN_MS) {
      const { startedAt, done } = this.#startProbe();
      if (Date.now() - startedAt < STARTING_MS) await waitAtMost(startedAt + PATIENCE_MS - Date.now(), done);
    }
    if (this.#hangingAt !== undefined) return 'hanging';
    const late = this.#calls
      .values()
      .drop(MAX_OVERDUE - 1)
      .next().value;
    return late && Date.now() - late.startedAt > OVERDUE_MS ? 'overloaded' : 'yes';
  }

  /** Tracks a request, so that it is cancelled if the cluster hangs. Call the result when the request ends. */
  track(cancel: (reason: Error) => void): (answered: boolean) => void {
    const call = { startedAt: Date.now(), cancel };
    this.#calls.add(call);
    this.#ticker ??= setInterval(() => this.#tick(), TICK_MS).unref();
    return (answered) => {
      this.#calls.delete(call);
      if (answered) this.#answeredAt = Date.now();
    };
  }

  #tick(): void {
    const oldest = this.#calls.values().next().value;
    if (!oldest) {
      clearInterval(this.#ticker);
      this.#ticker = undefined;
    } else if (Date.now() - Math.max(oldest.startedAt, this.#answeredAt) > SILENCE_MS) {
      this.#startProbe();
    }
  }

  #startProbe(): { startedAt: number; done: Promise<void> } {
    const startedAt = Date.now();
    this.#probe ??= {
      startedAt,
      done: this.#ping(PROBE_MS)
        .then(
          () => {
            this.#answeredAt = Date.now();
            this.#hangingAt = undefined;
          },
          () => {
            if (this.#answeredAt <= startedAt) this.#trip();
          },
        )
        .finally(() => {
          this.#probe = undefined;
        }),
    };
    return this.#probe;
  }

  #trip(): void {
    this.#hangingAt = Date.now();
    for (const call of this.#calls) call.cancel(new Error('it does not answer'));
    this.#onHang();
  }
}
