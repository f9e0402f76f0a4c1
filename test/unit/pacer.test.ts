import { expect, test } from 'vitest';
import { Pacer } from '../../shared/watch/pacer.ts';

const WINDOW = 120;

function afterBurst() {
  const pacer = new Pacer(100);
  const admitted = Array.from({ length: WINDOW + 3 }, (_, index) => pacer.admits('Sync/bulk', `key-${index}`, 0));
  expect(admitted.filter(Boolean)).toHaveLength(WINDOW);
  return pacer;
}

test("one policy's burst does not hold up another's key", () => {
  expect(afterBurst().admits('Sync/urgent', 'key', 0)).toBe(true);
});

test('each key that is handled makes room for the next, in order', () => {
  const pacer = afterBurst();
  expect(pacer.next(1)).toEqual([]);
  pacer.handled('key-7');
  expect(pacer.admits('Sync/bulk', 'late', 2)).toBe(false);
  expect(pacer.next(2)).toEqual([`key-${WINDOW}`]);
});

test('keys that give no sign are not waited for for ever', () => {
  const pacer = afterBurst();
  expect(pacer.next(5000)).toHaveLength(3);
  expect([pacer.next(10_000), pacer.isIdle]).toEqual([[], true]);
});
