import { InvokeCommand, LambdaClient } from '@aws-sdk/client-lambda';
import { clientSettings } from '../infra/local/sqs-client.ts';
import { awsClientSettings } from '../shared/support/aws.ts';
import { messageOf } from '../shared/support/errors.ts';
import { tryParseJson } from '../shared/support/json.ts';
import { plain } from './support/output.ts';

/** A little over the longest that Lambda lets a function run. */
const TIMEOUT_MS = 910_000;

/** The reply, as JSON if it is that. Throws if the function did. */
export async function invokeRemotely(name: string, event: unknown, endpoint?: string): Promise<unknown> {
  const region = name.startsWith('arn:') ? name.split(':')[3] : undefined;
  // A retry would run the function twice.
  const client = new LambdaClient({
    ...awsClientSettings(clientSettings({ endpoint, region }), TIMEOUT_MS),
    maxAttempts: 1,
  });
  // `sam local start-lambda` refuses a request for the log.
  const command = new InvokeCommand({
    FunctionName: name,
    Payload: JSON.stringify(event),
    LogType: endpoint ? 'None' : 'Tail',
  });
  const {
    Payload = [],
    FunctionError,
    LogResult = '',
  } = await client.send(command).catch((error) => {
    const missing = error.name === 'ResourceNotFoundException';
    const fix = missing ? "; give a name from the stack's outputs, or under SAM a logical id such as Reconciler" : '';
    throw new Error(`could not invoke ${name}${endpoint ? ` at ${endpoint}` : ''}: ${messageOf(error)}${fix}`);
  });
  const log = Buffer.from(LogResult, 'base64').toString();
  for (const line of log.split('\n').filter(Boolean)) process.stderr.write(`${plain(line)}\n`);
  const reply = Buffer.from(Payload).toString();
  if (FunctionError) throw new Error(`${name} failed: ${reply}`);
  const json = tryParseJson(reply || 'null');
  return json === undefined ? reply : json;
}
