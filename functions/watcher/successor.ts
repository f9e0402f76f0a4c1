import { InvokeCommand, LambdaClient } from '@aws-sdk/client-lambda';
import { awsClientSettings } from '../../shared/support/aws.ts';

/** Returns once Lambda has queued the event. */
export async function invokeLater(FunctionName: string, event: unknown): Promise<void> {
  // The time-out is short, because the final checkpoint has yet to be saved.
  const client = new LambdaClient({ ...awsClientSettings({}, 3_000), maxAttempts: 2 });
  await client
    .send(new InvokeCommand({ FunctionName, InvocationType: 'Event', Payload: JSON.stringify(event) }))
    .finally(() => client.destroy());
}
