import type * as z from 'zod';
import { SYSTEM_NAMESPACE } from '../api/names.ts';
import { CONFIG_MAP } from '../api/object.ts';
import type { Cluster } from '../kube/cluster.ts';
import { tryParseJson, valueAt } from '../support/json.ts';

/** A small JSON value in a ConfigMap on the hub. Undefined when there is none, or none that we can read. */
export async function readRecord<T>(hub: Cluster, name: string, schema: z.ZodType<T>): Promise<T | undefined> {
  const text = valueAt(await hub.get({ ...CONFIG_MAP, namespace: SYSTEM_NAMESPACE, name }), 'data', 'json');
  return schema.safeParse(tryParseJson(String(text))).data;
}

export async function writeRecord(hub: Cluster, name: string, value: unknown): Promise<void> {
  await hub.apply({
    ...CONFIG_MAP,
    metadata: { namespace: SYSTEM_NAMESPACE, name },
    data: { json: JSON.stringify(value) },
  });
}
