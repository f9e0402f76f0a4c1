import { SYSTEM_NAMESPACE } from '../api/names.ts';
import type { KubeObject, ObjectRef } from '../api/object.ts';
import type { Cluster } from '../kube/cluster.ts';
import { ignoring } from '../kube/errors.ts';
import { pause } from '../support/async.ts';
import { messageOf } from '../support/errors.ts';
import type { Logger } from '../support/telemetry.ts';

export const LEASE: ObjectRef = {
  apiVersion: 'coordination.k8s.io/v1',
  kind: 'Lease',
  namespace: SYSTEM_NAMESPACE,
  name: 'kubeferry-watcher',
};

export const LEASE_SECONDS = 15;
const POLL_MS = 250;

export type Lease = KubeObject & {
  spec?: { holderIdentity?: string; renewTime?: string; leaseDurationSeconds?: number };
};

export class LeaseHeldError extends Error {
  constructor(holder: string) {
    super(`another pipeline (${holder}) is running on this hub; one hub has one pipeline, so stop that one first`);
    this.name = 'LeaseHeldError';
  }
}

export type LeaseOptions = Readonly<{ hub: Cluster; holder: string; seconds: number; log: Logger }>;

/** Returns false if someone else wrote first. */
async function write(
  { hub, holder, seconds }: LeaseOptions,
  lease: Lease | undefined,
  held: boolean,
): Promise<boolean> {
  const renewTime = new Date().toISOString().replace('Z', '000Z');
  const spec = { holderIdentity: held ? holder : undefined, leaseDurationSeconds: seconds, renewTime };
  const { apiVersion, kind, namespace, name } = LEASE;
  const written = lease
    ? hub.replace({ ...lease, spec })
    : hub.create({ apiVersion, kind, metadata: { namespace, name }, spec });
  return Boolean(await written.catch(ignoring('Conflict', 'AlreadyExists')));
}

/** Clocks differ, so a holder counts as alive if its Lease changes while we wait, whatever its renewTime says. */
export async function acquireLease(
  options: LeaseOptions,
  whenHeld: 'refuse' | 'wait',
  signal?: AbortSignal,
): Promise<void> {
  let seen: { version?: string; at: number } | undefined;
  for (;;) {
    signal?.throwIfAborted();
    const lease = await options.hub.get<Lease>(LEASE);
    const { holderIdentity: other, leaseDurationSeconds = LEASE_SECONDS } = lease?.spec ?? {};
    const version = lease?.metadata.resourceVersion;
    if (other && other !== options.holder && seen?.version !== version) {
      if (seen && whenHeld === 'refuse') throw new LeaseHeldError(other);
      if (!seen) options.log.info(`the Lease is held by ${other}; waiting to see whether it is alive`);
      seen = { version, at: Date.now() };
    }
    const free = !other || other === options.holder || (seen && Date.now() - seen.at > leaseDurationSeconds * 1000);
    if (free && (await write(options, lease, true))) return;
    await pause(POLL_MS, signal);
  }
}

/**
 * Renews until the signal aborts, and throws if another holder takes over. An unreachable hub is not a loss: two
 * watchers only send some keys twice.
 */
export async function keepLease(options: LeaseOptions, signal: AbortSignal): Promise<void> {
  for (let failing = false; ; ) {
    await pause((options.seconds * 1000) / 3, signal);
    if (signal.aborted) return;
    try {
      const lease = await options.hub.get<Lease>(LEASE);
      const holder = lease?.spec?.holderIdentity;
      if (holder && holder !== options.holder) throw new LeaseHeldError(holder);
      await write(options, lease, true);
      failing = false;
    } catch (error) {
      if (error instanceof LeaseHeldError) throw error;
      if (!failing) options.log.warn('cannot renew the Lease', { error: messageOf(error) });
      failing = true;
    }
  }
}

export async function releaseLease(options: LeaseOptions): Promise<void> {
  const lease = await options.hub.get<Lease>(LEASE);
  if (lease?.spec?.holderIdentity === options.holder) await write(options, lease, false);
}

/** Whether a watcher seems to be running, for reports only. Unlike `acquireLease`, it trusts the holder's clock. */
export async function watcherState(hub: Cluster): Promise<{ running: boolean; holder?: string; renewTime?: string }> {
  const {
    holderIdentity: holder,
    renewTime,
    leaseDurationSeconds = LEASE_SECONDS,
  } = (await hub.get<Lease>(LEASE))?.spec ?? {};
  const running = Boolean(holder) && Date.now() - Date.parse(renewTime ?? '') < 2 * leaseDurationSeconds * 1000;
  return { running, holder, renewTime };
}
