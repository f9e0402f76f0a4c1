import { expect } from 'vitest';
import { apiPath } from '../../shared/kube/discovery.ts';
import type { StreamProgress } from '../../shared/watch/stream.ts';
import type { Member } from './member.ts';
import type { World } from './world.ts';

const METADATA_ONLY = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1';

/**
 * Fails unless the pipeline has finished with everything that has happened on the clusters. The order of the steps is
 * the proof: whatever the watches had seen at the first is handled by the second, and the third finds nothing newer.
 */
export async function expectSettled(world: World): Promise<void> {
  const { watcher } = world.pipeline;
  const { deriving, streams } = watcher.progress();
  expect(deriving, 'the watcher has yet to act on a changed policy').toBe(false);
  expect(watcher.pending(), 'keys that are debounced or unsent').toBe(0);

  expect(world.pipeline.busy(), 'batches being handled').toBe(0);
  expect(await world.queueDepth('work'), 'messages that are queued or in flight').toBe(0);

  await Promise.all(
    streams.map(({ clusterId, ...stream }) => {
      const member = clusterId ? world.members.find(({ id }) => id === clusterId) : world.hub;
      // A watch that fails, or that the test has silenced, cannot catch up.
      return stream.failing || member.proxy.silenced ? undefined : expectCaughtUp(member, stream);
    }),
  );
}

/** Compares the objects as they were at the watch's resourceVersion with those of now, which shows deletions too. */
async function expectCaughtUp({ name, api }: Member, { query, resourceVersion }: StreamProgress): Promise<void> {
  const watch = `the watch of ${query.kind} on ${name}`;
  expect(resourceVersion, `${watch} is still listing`).toBeDefined();
  const { plural, namespaced } = await api.discovery.resource(query);
  const scope = namespaced && query.namespace ? `/namespaces/${query.namespace}` : '';
  const { labelSelector = '', fieldSelector = '' } = query;

  async function versions(at = {}): Promise<string[]> {
    const parameters = new URLSearchParams({ labelSelector, fieldSelector, ...at });
    const path = `${apiPath(query.apiVersion)}${scope}/${plural}?${parameters}`;
    const call = { method: 'GET', verb: 'list', resource: plural, path, accept: METADATA_ONLY };
    const { items } = await api.connection.json(call);
    return (items ?? []).map(({ metadata }) => `${metadata.name}@${metadata.resourceVersion}`).sort();
  }

  const [seen, now] = await Promise.all([versions({ resourceVersion, resourceVersionMatch: 'Exact' }), versions()]);
  expect(seen, `${watch} is behind`).toEqual(now);
}
