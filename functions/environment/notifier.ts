import { Notifier } from '../../shared/notifications/notifier.ts';
import { toEventBridge } from '../../shared/notifications/receivers.ts';
import { within } from '../../shared/support/async.ts';
import { log } from './log.ts';

const FLUSH_MS = 1500;

const { KUBEFERRY_EVENT_BUS: bus, POWERTOOLS_SERVICE_NAME: installation = '' } = process.env;

export const notifier = bus ? new Notifier(toEventBridge(bus, installation), log) : undefined;

/** Lambda freezes a function that has returned. What is not sent by then goes on during its next invocation. */
export async function flushNotifications(): Promise<void> {
  if (notifier) await within(FLUSH_MS, notifier.idle, () => notifier.stopWaiting());
}
