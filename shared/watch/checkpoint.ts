import * as z from 'zod';
import type { Cluster } from '../kube/cluster.ts';
import { readRecord, writeRecord } from './hub-record.ts';

export const CHECKPOINT_NAME = 'kubeferry-checkpoint';
const CHECKPOINT_FORMAT = 1;

const position = z.object({ resourceVersion: z.string(), signature: z.string(), listedAt: z.number() });
const checkpoint = z.object({
  v: z.literal(CHECKPOINT_FORMAT),
  queue: z.string(),
  streams: z.record(z.string(), position),
});

export type Position = z.infer<typeof position>;
export type Positions = Record<string, Position>;

/** A position says that this queue has every earlier event, so a checkpoint saved for another queue is ignored. */
export async function loadCheckpoint(hub: Cluster, queue: string): Promise<Positions | undefined> {
  const saved = await readRecord(hub, CHECKPOINT_NAME, checkpoint);
  return saved?.queue === queue ? saved.streams : undefined;
}

export function saveCheckpoint(hub: Cluster, queue: string, streams: Positions): Promise<void> {
  return writeRecord(hub, CHECKPOINT_NAME, { v: CHECKPOINT_FORMAT, queue, streams });
}
