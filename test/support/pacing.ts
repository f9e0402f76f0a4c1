import { expect } from 'vitest';
import { decodeMessage } from '../../shared/api/message.ts';
import type { World } from './world.ts';

/** Fails unless `act` brings up at least this many keys at once, and those that the queue has no room for are kept off it. */
export async function expectPaced(
  world: World,
  keys: { controller: string; count: number },
  act: () => Promise<unknown>,
) {
  const { client, keysAtOnce } = world.pipeline.services.queue;
  const sent = [];
  const record = (next) => (args) => {
    const bodies = (args.input.Entries ?? []).flatMap(({ MessageBody }) => MessageBody ?? []);
    sent.push(...bodies.map((body) => decodeMessage(body)));
    return next(args);
  };
  client.middlewareStack.add(record, { step: 'initialize' });
  await act().finally(() => client.middlewareStack.remove(record));
  // Other messages may take some of the room, so the first page can be shorter than it, but never longer.
  const heldBack = sent.flatMap(({ rest }) => (rest?.controller === keys.controller ? rest.keys.length : []));
  expect(keys.count).toBeGreaterThan(keysAtOnce);
  expect(heldBack[0]).toBeGreaterThanOrEqual(keys.count - keysAtOnce);
}
