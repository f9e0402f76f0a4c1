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

/** The status that the Job controller writes when a Job has ended. */
export function endedJobStatus(succeeded = true) {
  const now = new Date().toISOString();
  const types = succeeded ? ['SuccessCriteriaMet', 'Complete'] : ['FailureTarget', 'Failed'];
  const cause = succeeded
    ? {}
    : { reason: 'BackoffLimitExceeded', message: 'Job has reached the specified backoff limit' };
  const conditions = types.map((type) => ({ type, status: 'True', ...cause }));
  return { startTime: now, conditions, ...(succeeded ? { succeeded: 1, completionTime: now } : { failed: 1 }) };
}

export async function endJob(member: Member, address, succeeded = true) {
  const job = await member.has(address);
  await member.patch(address, { status: endedJobStatus(succeeded) }, 'status');
  return job;
}

/** Completes every Job in a namespace as soon as it is created. `names` lists them in that order. */
export async function completeJobs(member: Member, namespace: string) {
  const query = { apiVersion: 'batch/v1', kind: 'Job', namespace };
  const { resourceVersion } = (await member.api.pages(query).next()).value;
  const stop = new AbortController();
  const names: string[] = [];
  const options = {
    resourceVersion,
    timeoutSeconds: 3600,
    silenceMs: 3_600_000,
    signal: stop.signal,
    onOpen() {},
  };
  const watching = (async () => {
    for await (const { type, object } of member.api.watch(query, options)) {
      if (type !== 'ADDED' || object.status?.conditions) continue;
      names.push(object.metadata.name);
      await member.patch(object, { status: endedJobStatus() }, 'status');
    }
  })().catch((error) => stop.signal.aborted || Promise.reject(error));
  return {
    names,
    async [Symbol.asyncDispose]() {
      stop.abort();
      await watching;
    },
  };
}
