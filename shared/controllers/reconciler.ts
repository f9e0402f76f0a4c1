import type { Context as LambdaContext, SQSBatchResponse, SQSEvent } from 'aws-lambda';
import type { Message } from '../api/message.ts';
import { type Outcome, stalled } from '../api/outcome.ts';
import { problemOf } from '../kube/problem.ts';
import { consumeBatch } from '../queue/consumer.ts';
import { FIRST_WAIT_SECONDS } from '../queue/effects.ts';
import { type Context, createContextFactory, type Services } from '../runtime/context.ts';
import { reconcilerNamed } from './table.ts';

export type Reconciler = (
  event: SQSEvent,
  invocation: Pick<LambdaContext, 'getRemainingTimeInMillis'>,
) => Promise<SQSBatchResponse>;

/** The handler of the work queue. */
export function createReconciler(services: Services, { firstWaitSeconds = FIRST_WAIT_SECONDS } = {}): Reconciler {
  const newContext = createContextFactory(services);
  return (event, invocation) => {
    const remaining = invocation.getRemainingTimeInMillis();
    // New work stops early enough to save progress, and the batch ends early enough to report.
    const batch = newContext(Date.now() + remaining * 0.6);
    return consumeBatch(event, {
      ...services,
      firstWaitSeconds,
      deadline: Date.now() + remaining * 0.95,
      handle: (message, log) => reconcile(message, { ...batch, log }),
    });
  };
}

async function reconcile(message: Message, context: Context): Promise<Outcome> {
  const run = await reconcilerNamed(message.controller);
  if (!run) return [stalled('UnknownController', `no controller is named ${message.controller}; upgrade, then replay`)];
  try {
    return await run(message, context);
  } catch (error) {
    const problem = problemOf(error);
    if (problem.kind !== 'error') context.log.warn(problem.message, { reason: problem.reason });
    // Nothing has recorded this key as parked, so no probe would bring it back.
    const again = { ...problem, kind: 'waiting', unfinished: true } as const;
    if (problem.kind === 'parked') return [problem, again];
    return problem.kind === 'waiting' ? [again] : [problem];
  }
}
