import { expect, test } from 'vitest';
import { OwnWrites } from '../../shared/runtime/own-writes.ts';

const key = { controller: 'sync-source', key: 'tls/Secret/default/tls' };
const east = { target: 'east', uid: 'a', resourceVersion: '10' };
const west = { target: 'west', uid: 'b', resourceVersion: '20' };
const synced = (copy) => ({ ...copy, state: 'synced' });
const echo = (seen, more = {}) => ({ ...key, driftOnly: true, seen, ...more });

test.each([
  ['the echo of both writes', echo([east, west]), true],
  ['the echo of one', echo([west]), true],
  ['a later version', echo([east, { ...west, resourceVersion: '21' }]), false],
  ['a deletion', echo([{ ...east, resourceVersion: undefined }]), false],
  ['the deletion of a copy that another process made', echo([{ target: 'east', uid: 'c' }]), false],
  ['the same version on another target', echo([{ ...east, target: 'north' }]), false],
  ['an echo merged with an edit of the source', echo([east], { driftOnly: undefined }), false],
  ['an echo merged with a target to check', echo([east], { check: ['west'] }), false],
  ['another key', echo([east], { key: 'other' }), false],
])('%s', (_behaviour, message, explained) => {
  const writes = new OwnWrites();
  writes.remember(key, [east, west].map(synced));
  expect(writes.explains(message)).toBe(explained);
});

test('an echo is not dropped while a place waits for a retry', () => {
  const writes = new OwnWrites();
  writes.remember(key, [east, west].map(synced));
  writes.remember(key, [synced(east), { ...west, state: 'error' }]);
  expect(writes.explains(echo([east]))).toBe(false);
});

test('the oldest keys are forgotten first', () => {
  const writes = new OwnWrites();
  for (let index = 0; index < 30_000; index++) writes.remember({ ...key, key: `${index}` }, [synced(east)]);
  expect(['0', '29999'].map((name) => writes.explains(echo([east], { key: name })))).toEqual([false, true]);
});
