import * as z from 'zod';
import { describeIssues } from '../../shared/api/schema.ts';
import { DEFAULT_MAX_CONCURRENCY } from '../../shared/queue/limits.ts';
import type { QueueUrls } from '../../shared/queue/queue.ts';
import { tryParseJson } from '../../shared/support/json.ts';

const hub = z.union([
  z.strictObject({ secret: z.string().min(1) }),
  z.strictObject({ eks: z.object({ name: z.string(), region: z.string(), roleArn: z.string().optional() }) }),
]);

export type HubSetting = z.infer<typeof hub>;

// `sam local` passes on only the variables that a template declares, and the template cannot declare
// AWS_ENDPOINT_URL without hiding the value that an emulator gives it.
if (process.env.KUBEFERRY_AWS_ENDPOINT) process.env.AWS_ENDPOINT_URL = process.env.KUBEFERRY_AWS_ENDPOINT;

export function required(name: string): string {
  const value = process.env[name];
  if (value) return value;
  throw new Error(`${name} is not set; see "Environment" in docs/reference/aws-stack.md`);
}

export function queueUrls(): QueueUrls {
  return {
    work: required('KUBEFERRY_WORK_QUEUE_URL'),
    wait: required('KUBEFERRY_WAIT_QUEUE_URL'),
    dead: required('KUBEFERRY_DEAD_QUEUE_URL'),
  };
}

export function maxConcurrency(): number {
  const given = process.env.KUBEFERRY_MAX_CONCURRENCY || DEFAULT_MAX_CONCURRENCY;
  const { data } = z.coerce.number().int().positive().safeParse(given);
  if (data) return data;
  throw new Error(`KUBEFERRY_MAX_CONCURRENCY is "${given}"; set it to the most reconcilers that run at once`);
}

export function hookFunctions(): Record<string, string> {
  const { data } = z.record(z.string(), z.string()).safeParse(tryParseJson(process.env.KUBEFERRY_HOOKS || '{}'));
  if (data) return data;
  throw new Error('KUBEFERRY_HOOKS must be JSON that maps each hook to its function: {"NAME": "ARN"}');
}

export function hubSetting(): HubSetting {
  const json = tryParseJson(required('KUBEFERRY_HUB'));
  const { data, error } = hub.safeParse(json);
  if (data) return data;
  const cause = json === undefined ? 'it is not JSON' : describeIssues(error);
  throw new Error(`KUBEFERRY_HUB must be {"secret": NAME} or {"eks": {"name": NAME, "region": REGION}} (${cause})`);
}

/** A watcher in a pod has no KUBEFERRY_HUB. */
export function hubSecretId(): string | undefined {
  const setting = process.env.KUBEFERRY_HUB ? hubSetting() : undefined;
  return setting && 'secret' in setting ? setting.secret : undefined;
}
