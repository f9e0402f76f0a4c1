import { describeRef, type KubeObject, type ObjectRef } from '../api/object.ts';
import { parseValid } from '../api/schema.ts';
import { TARGET, type Target } from '../api/target.ts';
import type { Fleet } from '../fleet/fleet.ts';
import { ensureInstallation, type Installation } from '../fleet/installation.ts';
import type { Cluster } from '../kube/cluster.ts';
import type { Queue } from '../queue/queue.ts';
import { cached, coalesced } from '../support/async.ts';
import type { Logger, Metrics } from '../support/telemetry.ts';
import type { Hooks } from './hooks.ts';
import { OwnWrites } from './own-writes.ts';
import type { Programs } from './programs.ts';

/** The world outside the process. Entry points build it from their environment. */
export type Services = Readonly<{
  hub: Cluster;
  fleet: Fleet;
  queue: Queue;
  hooks: Hooks;
  programs: Programs;
  log: Logger;
  metrics: Metrics;
}>;

/** What a controller has while it works on one key. */
export type Context = Services &
  Readonly<{
    /** Epoch milliseconds after which no new work should start. */
    deadline: number;
    installation(): Promise<Installation>;
    ownWrites: OwnWrites;
    /** Every valid Target by name, read after this batch arrived. */
    targets(): Promise<ReadonlyMap<string, Target>>;
    /** Shares a read among the keys of one batch. It is never older than their messages. */
    once<T>(name: string, read: () => Promise<T>): Promise<T>;
    /** A hub object's metadata, from a read that starts after this call. Keys that ask together share it. */
    freshMetadata(ref: ObjectRef): Promise<KubeObject | undefined>;
  }>;

/** Holds what a warm process may keep. Call the result once for each batch. */
export function createContextFactory(services: Services): (deadline: number) => Context {
  const installation = cached(60_000, () => ensureInstallation(services.hub));
  const ownWrites = new OwnWrites();
  return (deadline) => {
    const reads = new Map<string, Promise<unknown>>();
    const once = <T>(name: string, read: () => Promise<T>): Promise<T> => {
      if (!reads.has(name)) reads.set(name, read());
      return reads.get(name) as Promise<T>;
    };
    const targets = (): Promise<Map<string, Target>> =>
      once('targets', async () => {
        const valid = parseValid(TARGET, await services.hub.list(TARGET));
        return new Map(valid.map((target) => [target.metadata.name, target]));
      });
    const freshMetadata = async (ref: ObjectRef): Promise<KubeObject | undefined> => {
      const reader = async () => coalesced(() => services.hub.get(ref, { metadataOnly: true }));
      return (await once(`fresh/${describeRef(ref)}`, reader))();
    };
    return { ...services, deadline, installation, ownWrites, targets, once, freshMetadata };
  };
}
