import { type KubeObject, refOf } from '../api/object.ts';
import { messageOf } from '../support/errors.ts';
import { shortHash } from '../support/hash.ts';
import type { Logger } from '../support/telemetry.ts';
import { slug, truncate } from '../support/text.ts';
import type { Cluster } from './cluster.ts';

export type Notice = Readonly<{
  reason: string;
  message: string;
  type?: 'Normal' | 'Warning';
  /** A repeat writes nothing while the first Event still exists. */
  once?: boolean;
}>;

const EVENT = { apiVersion: 'v1', kind: 'Event' };

function eventKey({ metadata: { name, namespace, uid } }: KubeObject, { reason, message }: Notice) {
  const prefix = slug(name, 100) || 'object';
  return { name: `${prefix}.${shortHash([uid, reason, message])}`, namespace: namespace ?? 'default' };
}

/** Whether this notice was recorded, and its Event has not expired yet. */
export async function hasEvent(cluster: Cluster, about: KubeObject, notice: Notice): Promise<boolean> {
  return Boolean(await cluster.get({ ...EVENT, ...eventKey(about, notice) }, { metadataOnly: true }));
}

/** Records an Event about an object. A repeat updates the first one. A failure is only logged. */
export async function recordEvent(cluster: Cluster, about: KubeObject, notice: Notice, log: Logger): Promise<void> {
  const { reason, message, type = 'Warning' } = notice;
  const now = new Date().toISOString();
  try {
    if (notice.once && (await hasEvent(cluster, about, notice))) return;
    await cluster.apply({
      ...EVENT,
      metadata: eventKey(about, notice),
      involvedObject: { ...refOf(about), uid: about.metadata.uid },
      type,
      reason,
      message: truncate(message, 1024),
      source: { component: 'kubeferry' },
      firstTimestamp: now,
      lastTimestamp: now,
      count: 1,
    });
  } catch (error) {
    log.warn('could not record an Event', { reason, error: messageOf(error) });
  }
}
