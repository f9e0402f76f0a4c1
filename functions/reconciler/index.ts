import type { Context, SQSBatchResponse, SQSEvent } from 'aws-lambda';
import { createReconciler } from '../../shared/controllers/table.ts';
import { logInvocation } from '../environment/log.ts';
import { embeddedMetrics } from '../environment/metrics.ts';
import { flushNotifications } from '../environment/notifier.ts';
import { keptWarm } from '../environment/warm.ts';

const metrics = embeddedMetrics();
const reconciler = keptWarm(metrics, createReconciler);

export async function handler(event: SQSEvent, context: Context): Promise<SQSBatchResponse> {
  logInvocation(context);
  try {
    return await (await reconciler())(event, context);
  } finally {
    metrics.flush();
    await flushNotifications();
  }
}
