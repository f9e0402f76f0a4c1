import { setImmediate } from 'node:timers/promises';

/** Long work that yields wherever it can be paused, and returns its result. */
export type Steps<T> = Generator<undefined, T>;

const TURN_MS = 4;

export function runAtOnce<T>(steps: Steps<T>): T {
  for (;;) {
    const { done, value } = steps.next();
    if (done) return value;
  }
}

/** Lets the other keys of this process run in between. */
export async function runInTurns<T>(steps: Steps<T>): Promise<T> {
  for (let pauseAt = performance.now() + TURN_MS; ; ) {
    const { done, value } = steps.next();
    if (done) return value;
    if (performance.now() < pauseAt) continue;
    await setImmediate();
    pauseAt = performance.now() + TURN_MS;
  }
}
