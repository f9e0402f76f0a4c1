import type { Message } from '../api/message.ts';
import type { Outcome } from '../api/outcome.ts';
import type { WatchSource } from '../watch/watch.ts';
import type { Context } from './context.ts';

/** May be cut off after any write and run again. A thrown error becomes the outcome that `problemOf` gives. */
export type Reconcile = (message: Message, context: Context) => Promise<Outcome>;

export type Controller = WatchSource &
  Readonly<{
    /** By the `controller` field of a message. The names are stored in queues, so they never change. */
    reconcilers: Readonly<Record<string, Reconcile>>;
  }>;
