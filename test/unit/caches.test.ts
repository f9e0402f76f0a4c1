import { afterEach, expect, test, vi } from 'vitest';
import { cached, cachedByKey } from '../../shared/support/async.ts';

afterEach(() => void vi.useRealTimers());

test('a result is shared until its time is up, and a failure is not kept', async () => {
  vi.useFakeTimers({ toFake: ['Date'] });
  let loads = 0;
  const read = cached(1000, async () => (++loads === 2 ? Promise.reject(new Error('down')) : loads));
  expect(await Promise.all([read(), read()])).toEqual([1, 1]);
  vi.setSystemTime(Date.now() + 999);
  expect(await read()).toBe(1);
  vi.setSystemTime(Date.now() + 2);
  await expect(read()).rejects.toThrow('down');
  expect(await Promise.all([read(), read()])).toEqual([3, 3]);
});

test('the least recently used result makes room', async () => {
  const read = cachedByKey<string>(10, ({ length }) => length);
  for (const key of ['a', 'b', 'a', 'c']) await read(key, async () => 'old!');
  expect(await read('a', async () => 'new!')).toBe('old!');
  expect(await read('b', async () => 'new!')).toBe('new!');
});

test('a result that is too large, or evicted while it loads, still reaches its callers', async () => {
  const read = cachedByKey<string>(10, ({ length }) => length);
  const slow = Promise.withResolvers<string>();
  const callers = [read('slow', () => slow.promise), read('slow', async () => 'not shared')];
  expect(await read('large', async () => 'x'.repeat(11))).toHaveLength(11);
  for (const key of ['a', 'b']) await read(key, async () => 'x'.repeat(10));
  slow.resolve('late');
  expect(await Promise.all(callers)).toEqual(['late', 'late']);
});

test('a failed load is tried again', async () => {
  const read = cachedByKey<string>(10, ({ length }) => length);
  await expect(read('a', () => Promise.reject(new Error('down')))).rejects.toThrow('down');
  expect(await read('a', async () => 'up')).toBe('up');
});
