import type { Context } from 'aws-lambda';
import { messageOf } from '../../shared/support/errors.ts';
import { hubFromEnvironment } from '../environment/hub.ts';
import { log, logInvocation } from '../environment/log.ts';
import { embeddedMetrics, flushing } from '../environment/metrics.ts';
import { openServices } from '../environment/services.ts';
import { runShift, type ShiftEvent, type ShiftResult } from './shift.ts';

const metrics = embeddedMetrics();

export async function handler(event: ShiftEvent | null, context: Context): Promise<ShiftResult> {
  logInvocation(context);
  await using _ = flushing(metrics);
  using services = openServices(await hubFromEnvironment(), metrics);
  const startSuccessor = async (next: ShiftEvent): Promise<void> => {
    try {
      await (await import('./successor.ts')).invokeLater(context.invokedFunctionArn, next);
    } catch (error) {
      log.warn('could not start the next watcher; the schedule will', { error: messageOf(error) });
    }
  };
  return await runShift(event ?? {}, context, { services, startSuccessor });
}
