/** What one target's watches may deliver: this many events at once, and then this many each second. */
export const BURST_EVENTS = 10_000;
export const EVENTS_PER_SECOND = 500;

/** This much text counts as one more event. */
const EVENT_BYTES = 16 << 10;

/** Rate-limits the watch events read from one cluster, so that a noisy cluster cannot starve the others. */
export class Pace {
  #credit = BURST_EVENTS;
  #at = Date.now();

  /** Returns how many milliseconds to wait before reading more. */
  spend(events: number, bytes: number): number {
    const now = Date.now();
    const earned = (Math.max(0, now - this.#at) * EVENTS_PER_SECOND) / 1000;
    this.#credit = Math.min(this.#credit + earned, BURST_EVENTS) - events - bytes / EVENT_BYTES;
    this.#at = now;
    return Math.max(0, (-this.#credit * 1000) / EVENTS_PER_SECOND);
  }
}
