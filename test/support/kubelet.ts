// No kubelet runs here, so tests report in its place.
import { afterAll, beforeAll } from 'vitest';
import { startPretendKubelet } from '../../infra/local/pretend-kubelet.ts';
import type { ObjectRef } from '../../shared/api/object.ts';
import type { Member } from './member.ts';

/** A pod with this annotation is left alone by the pretend kubelet. */
export const MANUAL = { 'test/manual': 'true' };

/** Gives the host a Node whose pods are reported as running. */
export function useKubelet(host: Member, node: string, labels = {}): void {
  let kubelet: Disposable;
  const quiet = () => {};
  beforeAll(async () => {
    kubelet = await startPretendKubelet(host.api, {
      node,
      labels,
      log: { debug: quiet, info: quiet, warn: quiet, error: quiet },
      ignores: ({ metadata }) => metadata.annotations?.['test/manual'] === 'true',
    });
  });
  afterAll(() => kubelet?.[Symbol.dispose]());
}

/** Writes the status that a workload has once its pods run, or fail to. */
export async function reportPods(member: Member, ref: ObjectRef, { available = true } = {}): Promise<void> {
  const { metadata, spec } = await member.has(ref);
  const [desired, ready] = [spec.replicas ?? 1, available ? (spec.replicas ?? 1) : 0];
  const counts =
    ref.kind === 'DaemonSet'
      ? { desiredNumberScheduled: desired, updatedNumberScheduled: desired, numberAvailable: ready }
      : { replicas: desired, updatedReplicas: desired, readyReplicas: ready, availableReplicas: ready };
  const status = { observedGeneration: metadata.generation, ...counts };
  await member.api.patch(ref, { status }, { subresource: 'status', fieldManager: 'test' });
}
