import type { EventBridgeClient } from '@aws-sdk/client-eventbridge';
import { awsClientSettings } from '../support/aws.ts';
import type { Publish } from './notifier.ts';

export const EVENT_SOURCE = 'kubeferry';

const SCHEMA_VERSION = 1;
const TIMEOUT_MS = 5000;

/** Posts CloudEvents 1.0 in structured mode. */
export function toWebhook(url: string, installation: string): Publish {
  return async ({ id, time, ...data }) => {
    const event = {
      specversion: '1.0',
      id,
      time,
      source: `/${EVENT_SOURCE}/${installation}`,
      type: `dev.kubeferry.${data.type}`,
      subject: data.subject,
      datacontenttype: 'application/json',
      data: { version: SCHEMA_VERSION, installation, id, ...data },
    };
    const headers = { 'content-type': 'application/cloudevents+json' };
    const response = await fetch(url, {
      method: 'POST',
      headers,
      body: JSON.stringify(event),
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    await response.body?.cancel();
    if (!response.ok) throw new Error(`the receiver answered ${response.status}`);
  };
}

export function toEventBridge(EventBusName: string, installation: string): Publish {
  let client: EventBridgeClient | undefined;
  return async ({ time, ...data }) => {
    const { EventBridgeClient, PutEventsCommand } = await import('@aws-sdk/client-eventbridge');
    client ??= new EventBridgeClient({ ...awsClientSettings({}, TIMEOUT_MS), maxAttempts: 1 });
    const Detail = JSON.stringify({ version: SCHEMA_VERSION, installation, ...data });
    const entry = { EventBusName, Source: EVENT_SOURCE, DetailType: data.type, Time: new Date(time), Detail };
    const { FailedEntryCount, Entries } = await client.send(new PutEventsCommand({ Entries: [entry] }));
    if (FailedEntryCount) throw new Error(`EventBridge refused it: ${Entries?.[0]?.ErrorCode}`);
  };
}
