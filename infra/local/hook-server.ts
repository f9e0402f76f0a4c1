import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { HOOK_TIMEOUT_SECONDS } from '../../shared/api/hook.ts';
import { Hooks } from '../../shared/runtime/hooks.ts';
import type { Logger } from '../../shared/support/telemetry.ts';
import { builtInHooks } from './hook-files.ts';
import { type HookError, type HookOutput, HookRunner } from './hook-runner.ts';

export type HookServerOptions = Readonly<{
  /** Modules that export `handler`, by hook name. They come on top of the built-in hooks. */
  files?: Readonly<Record<string, string>>;
  /** The hooks' environment; this process's if not given. */
  env?: NodeJS.ProcessEnv;
  timeoutSeconds?: number;
  log: Logger;
}>;

export interface HookServer extends AsyncDisposable {
  readonly endpoint: string;
  /** Calls these hooks through the AWS SDK, as the deployed reconciler calls its own. */
  readonly hooks: Hooks;
  stop(): Promise<void>;
}

/** Lambda's limit, each way. */
const MAX_PAYLOAD_BYTES = 6 << 20;

/** Serves hooks on loopback over Lambda's Invoke API. */
export async function startHookServer(options: HookServerOptions): Promise<HookServer> {
  const { env, log, timeoutSeconds = HOOK_TIMEOUT_SECONDS } = options;
  const files = Object.entries({ ...builtInHooks(), ...options.files });
  const runners = new Map(files.map(([name, file]) => [name, new HookRunner({ name, file, timeoutSeconds, env })]));
  // Hooks act with this process's credentials, so other programs on the machine must not be able to call them.
  const accessKeyId = randomUUID();

  async function serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (!request.headers.authorization?.includes(`Credential=${accessKeyId}/`)) {
      return refuse(response, 403, 'AccessDeniedException');
    }
    const [, name = ''] = /^\/2015-03-31\/functions\/([^/]+)\/invocations$/.exec(request.url ?? '') ?? [];
    const runner = runners.get(name);
    if (!runner || request.method !== 'POST') return refuse(response, 404, 'ResourceNotFoundException');
    if (!(Number(request.headers['content-length']) <= MAX_PAYLOAD_BYTES)) {
      return refuse(response, 413, 'RequestTooLargeException');
    }
    const output = withinLimit(await runner.run(await text(request)));
    if ('payload' in output) return void response.end(output.payload);
    logFailure(log, name, output);
    response.writeHead(200, { 'x-amz-function-error': 'Unhandled' }).end(JSON.stringify(output));
  }

  const server = createServer((request, response) => serve(request, response).catch(() => response.destroy()));
  // A connection that the server closes as it is reused would look like a failed hook.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const endpoint = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const hooks = new Hooks({
    functions: Object.fromEntries(files.map(([name]) => [name, name])),
    client: { endpoint, region: 'local', credentials: { accessKeyId, secretAccessKey: 'local' } },
    timeoutSeconds,
  });
  const stop = async (): Promise<void> => {
    hooks.close();
    server.close().closeAllConnections();
    await Promise.all(runners.values().map((runner) => runner.stop()));
  };
  return { endpoint, hooks, stop, [Symbol.asyncDispose]: stop };
}

/** These errors come from the runtime, or from before the hook saw its input. Any other could quote a Secret. */
const SAFE_TO_QUOTE = /^(Runtime|Sandbox|Function)\.[A-Za-z]+$/;

function logFailure(log: Logger, hook: string, { errorType, errorMessage, at }: HookError): void {
  if (SAFE_TO_QUOTE.test(errorType)) log.warn('a hook failed', { hook, errorType, error: errorMessage });
  else log.warn('a hook threw; to see the text, catch the error in the hook and log it', { hook, errorType, at });
}

function withinLimit(output: HookOutput): HookOutput {
  if (!('payload' in output) || Buffer.byteLength(output.payload) <= MAX_PAYLOAD_BYTES) return output;
  return { errorType: 'Function.ResponseSizeTooLarge', errorMessage: 'the reply is larger than 6 MiB' };
}

function refuse(response: ServerResponse, status: number, type: string): void {
  response.writeHead(status, { 'x-amzn-errortype': type, connection: 'close' }).end(JSON.stringify({ message: type }));
}
