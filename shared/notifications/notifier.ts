import { randomUUID } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { pause } from '../support/async.ts';
import { messageOf } from '../support/errors.ts';
import type { Logger } from '../support/telemetry.ts';
import type { Notification } from './notification.ts';

export type Envelope = Notification & Readonly<{ id: string; time: string }>;

/** Throws unless the receiver has taken it. */
export type Publish = (notification: Envelope) => Promise<unknown>;

const MAX_PENDING = 1000;
const ATTEMPTS = 4;

/** Sends in order and in the background, so that a receiver which fails or hangs holds up no delivery. */
export class Notifier {
  readonly #publish: Publish;
  readonly #log: Logger;
  readonly #recent = new LRUCache<string, true>({ max: 1000, ttl: 60_000 });
  readonly #stopped = new AbortController();
  #sending: Promise<void> = Promise.resolve();
  #pending = 0;
  #isFailing = false;

  constructor(publish: Publish, log: Logger) {
    this.#publish = publish;
    this.#log = log;
  }

  /** Resolves when all that is pending has been sent or given up. A receiver that is failing is not waited for. */
  get idle(): Promise<void> {
    return this.#isFailing ? Promise.resolve() : this.#sending;
  }

  /** @param mergeKey Only the first with this key in a minute is sent. */
  notify(notification: Notification, mergeKey?: string): void {
    if (mergeKey && this.#recent.has(mergeKey)) return;
    if (mergeKey) this.#recent.set(mergeKey, true);
    if (this.#pending === MAX_PENDING)
      this.#log.warn('a notification is dropped, since too many wait', { type: notification.type });
    else this.#enqueue({ ...notification, id: randomUUID(), time: new Date().toISOString() });
  }

  /** For a caller that has waited for `idle` in vain, and must not do so again. */
  stopWaiting(): void {
    this.#isFailing = true;
  }

  close(): void {
    this.#stopped.abort();
  }

  #enqueue(envelope: Envelope): void {
    this.#pending++;
    this.#sending = this.#sending.then(() => this.#send(envelope)).finally(() => this.#pending--);
  }

  async #send(envelope: Envelope): Promise<void> {
    const { signal } = this.#stopped;
    for (let attempt = 1; attempt <= ATTEMPTS && !signal.aborted; attempt++) {
      try {
        await this.#publish(envelope);
        this.#isFailing = false;
        return;
      } catch (error) {
        this.#isFailing = true;
        const { type, subject } = envelope;
        if (attempt === ATTEMPTS)
          this.#log.warn('a notification could not be sent', { type, subject, error: messageOf(error) });
        else await pause(250 * 4 ** (attempt - 1), signal);
      }
    }
  }
}
