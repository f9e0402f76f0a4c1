import type { Kind } from '../../../shared/api/object.ts';
import type { Side } from './bench.ts';
import type { User } from './user.ts';

/** One thing that a user does, and what must come of it. */
export type Step = Readonly<{
  name: string;
  act(user: User): Promise<unknown>;
  /**
   * By "SIDE KIND NAME", with RUN for the run's name: a part of the object, or undefined if it must not exist. It
   * tells a run without faults when the step is over, and keeps a wrong result from becoming the reference.
   */
  expect: Readonly<Record<string, object | undefined>>;
  /** It makes sense only once the step before is over, so a seeded run never lets the two overlap. */
  waits?: boolean;
  /** The mishaps that would rightly change this step's result, which a seeded run leaves out. */
  without?: readonly string[];
  /** Copies are outside any inventory by design, because their Target was deleted. */
  leavesCopies?: boolean;
}>;

/** Steps that follow one another in the life of one controller. */
export type Story = Readonly<{
  name: string;
  /** The kind of its policy. */
  kind: string;
  /** Runs before the pipeline starts. Objects with "stranger" in their name must never change. */
  setUp(user: User): Promise<unknown>;
  /** What makes up the state, apart from our own kinds. */
  observed: readonly (readonly [Side, Kind])[];
  /** Whether an object is one that someone else may edit or delete, and that is then put back. */
  repairs?(id: string): boolean;
  /** Whether the rollout stage of a target has been opened for this object. It is asked at every write. */
  mayWrite?(user: User, side: Side, object: object): boolean;
  /** The reconciler that leaves its retries to the watcher's round each minute. A run that is stuck gets that round early. */
  everyMinute?: string;
  steps: readonly Step[];
}>;

export const READY = { status: { conditions: { Ready: { status: 'True', current: true } } } };

export function notReady(reason: string): object {
  return { status: { conditions: { Ready: { status: 'False', reason, current: true } } } };
}
