import type { Command } from 'commander';
import * as z from 'zod';
import { InputError } from '../shared/support/errors.ts';
import { tryParseJson, valueAt } from '../shared/support/json.ts';
import { countOf } from '../shared/support/text.ts';
import { checked, httpUrl } from './support/arguments.ts';
import { readUserInput } from './support/files.ts';
import { openHub } from './support/hub.ts';
import { createLogger, type LogOptions, logOptions } from './support/log.ts';
import { printJson } from './support/output.ts';

type InvokeOptions = LogOptions & Readonly<{ event: string; deployed?: true; endpoint?: string; timeout: number }>;

async function readEvent(path: string): Promise<unknown> {
  const event = tryParseJson(new TextDecoder().decode(await readUserInput(path)));
  if (event !== undefined) return event;
  throw new InputError('InvalidEvent', `${path} is not JSON; examples/events has events to start from`);
}

async function call(name: string, options: InvokeOptions, command: Command): Promise<unknown> {
  if (options.deployed || options.endpoint) {
    const endpoint =
      options.endpoint ?? (process.env.AWS_ENDPOINT_URL_LAMBDA || process.env.AWS_ENDPOINT_URL || undefined);
    return (await import('./invoke-remote.ts')).invokeRemotely(name, await readEvent(options.event), endpoint);
  }
  const { invokeLocally, localFunctions } = await import('./invoke-local.ts');
  const known = localFunctions();
  if (!known.includes(name.toLowerCase())) {
    command.error(
      `error: "${name}" is none of ${known.join(', ')}; for a function on Lambda, add --deployed or --endpoint`,
    );
  }
  const local = { openHub: () => openHub(command), log: createLogger(options), timeoutSeconds: options.timeout };
  return invokeLocally(name.toLowerCase(), await readEvent(options.event), local);
}

export function addInvoke(program: Command): void {
  const invoke = program
    .command('invoke')
    .summary('call one function with an event')
    .description('Call a handler in this process, or a function through the Lambda API, and print its reply.')
    .argument(
      '<function>',
      'one of reconciler, timer, watcher or a built-in hook; through the Lambda API, a name or an ARN',
    )
    .requiredOption('-e, --event <file>', 'the event as JSON, or - for standard input')
    .option('--deployed', 'call the function on AWS, or at $AWS_ENDPOINT_URL')
    .option('--endpoint <url>', 'call it at "sam local start-lambda", LocalStack or the like', checked(httpUrl))
    .option(
      '--timeout <seconds>',
      'the time-out of a handler in this process',
      checked(z.coerce.number().min(1).max(900)),
      60,
    )
    .action(async (name: string, options: InvokeOptions, command: Command) => {
      const reply = await call(name, options, command);
      printJson(reply ?? null);
      const failures = valueAt(reply, 'batchItemFailures');
      if (Array.isArray(failures) && failures.length > 0) {
        throw new Error(`${countOf(failures.length, 'message')} failed, and SQS would deliver them again`);
      }
    });
  for (const option of logOptions()) invoke.addOption(option);
}
