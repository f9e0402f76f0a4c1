import { Logger as PowertoolsLogger } from '@aws-lambda-powertools/logger';
import type { Context } from 'aws-lambda';
import { type Logger, loggerFrom } from '../../shared/support/telemetry.ts';

const logger = new PowertoolsLogger();

/** One JSON line for each entry. */
export const log: Logger = loggerFrom((level, message, fields) => logger[level](message, fields));

/** Later entries carry this invocation's request id. */
export function logInvocation(context: Context): void {
  logger.addContext(context);
}
