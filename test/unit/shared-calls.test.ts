import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { batched, gathered } from '../../shared/support/async.ts';

test('a caller of a batched function never joins a run that has begun, and a failed run stops no later one', async () => {
  const first = Promise.withResolvers();
  const add = batched(async (items) => (items.includes('a') ? first.promise : items));
  const early = add('a');
  await setImmediate();
  const late = [add('b'), add('c')];
  first.reject(new Error('refused'));
  await expect(early).rejects.toThrow('refused');
  expect(await Promise.all(late)).toEqual([
    ['b', 'c'],
    ['b', 'c'],
  ]);
});

test('callers are gathered until the wait ends, and a later one does not wait for their run', async () => {
  const [wait, run] = [Promise.withResolvers(), Promise.withResolvers()];
  const add = gathered(
    () => wait.promise,
    async (items) => (items.includes('a') ? run.promise.then(() => items) : items),
  );
  const early = [add('a')];
  await setImmediate();
  early.push(add('b'));
  wait.resolve();
  await setImmediate();
  expect(await add('c')).toEqual(['c']);
  run.resolve();
  expect(await Promise.all(early)).toEqual([
    ['a', 'b'],
    ['a', 'b'],
  ]);
});
