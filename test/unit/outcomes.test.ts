import { describe, expect, test } from 'vitest';
import { stalled, waiting } from '../../shared/api/outcome.ts';
import { effectsOf } from '../../shared/queue/effects.ts';
import { reportOf } from '../../shared/runtime/resource-status.ts';
import { NOW } from '../support/builders.ts';
import { statusesOf } from '../support/objects.ts';

const wait = waiting('NamespaceMissing', 'create it');
const stall = stalled('Forbidden', 'allow it');
const parked = { kind: 'parked', reason: 'Unreachable', message: '', target: 'east' };
const error = { kind: 'error', reason: 'ServerError', message: '' };

describe("a resource's status", () => {
  const fresh = { metadata: { name: 'app', generation: 3 } };
  const after = (result) => ({ ...fresh, status: reportOf(fresh, result, NOW).status });
  const notReady = (fields) => ({ ready: { ok: false, reason: 'Held', message: '', ...fields } });
  const LATER = NOW + 60_000;

  test.each([
    ['is Ready alone when all is done', {}, { Ready: 'True' }],
    ['is Reconciling during a wait', { problems: [wait] }, { Ready: 'False', Reconciling: 'True' }],
    ['is Reconciling during an outage', { problems: [parked, error] }, { Ready: 'False', Reconciling: 'True' }],
    ['is Stalled when any problem needs a person', { problems: [wait, stall] }, { Ready: 'False', Stalled: 'True' }],
    ['is Stalled when the controller says so', notReady({ stalled: true }), { Ready: 'False', Stalled: 'True' }],
    ['is neither while it is suspended', notReady({ suspended: true }), { Ready: 'False' }],
  ])('%s', (_name, result, expected) => {
    for (const object of [fresh, after({ problems: [wait] }), after({ problems: [stall] })]) {
      const { status } = reportOf(object, result, LATER);
      expect(statusesOf(status.conditions)).toEqual(expected);
      for (const part of [status, ...status.conditions]) expect(part.observedGeneration).toBe(3);
    }
  });

  test('gives Stalled the reason of the stall, not that of an earlier wait', () => {
    const { conditions } = after({ problems: [wait, stall] }).status;
    expect(conditions.map(({ reason }) => reason)).toEqual(['NamespaceMissing', 'Forbidden']);
  });

  test('is the same when the same result comes later, and the problem keeps its age', () => {
    const object = after({ problems: [stall] });
    const { status, problems } = reportOf(object, { problems: [stall] }, LATER);
    expect([status, problems[0].since]).toEqual([object.status, NOW]);
  });

  test("keeps the controller's fields and conditions when a reconcile gives none", () => {
    const object = after({ status: { targets: 2 }, conditions: [{ type: 'Available', status: 'True' }] });
    const { status } = reportOf(object, { problems: [error] }, LATER);
    expect([status.targets, statusesOf(status.conditions).Available]).toEqual([2, 'True']);
    expect(statusesOf(reportOf(object, { status: {} }, LATER).status.conditions)).toEqual({ Ready: 'True' });
  });

  test.each([
    ['reports a first stall', fresh, true],
    ['does not report the same stall twice', after({ problems: [stall] }), false],
    [
      'does not report a stall that status.problems lists',
      after({ problems: [wait, stall], status: { problems: [wait, stall] } }),
      false,
    ],
    ['reports a stall with another reason', after({ problems: [stalled('Invalid', '')] }), true],
    [
      'reports a stall again when it outlasts an edit',
      { ...after({ problems: [stall] }), metadata: { generation: 4 } },
      true,
    ],
  ])('%s', (_name, object, isNew) => {
    const { problems, warning } = reportOf(object, { problems: [stall] }, LATER);
    expect([problems[0].known, warning?.reason]).toEqual([!isNew, isNew ? 'Forbidden' : undefined]);
  });

  test('does not report a stall twice when a wait comes before it', () => {
    const result = { problems: [wait, stall] };
    expect(reportOf(after(result), result, LATER)).toMatchObject({
      warning: undefined,
      problems: [{}, { known: true }],
    });
  });

  test('does not report a second stall at every reconcile when the status cannot list it', () => {
    const result = { problems: [stall, stalled('Invalid', '')] };
    expect(reportOf(after(result), result, LATER).problems.map(({ known }) => known)).toEqual([true, true]);
  });

  test('reports a second stall once when the status lists it', () => {
    const problems = [stall, stalled('Invalid', '')];
    const result = { problems, status: { problems } };
    expect(reportOf(after({ problems: [stall] }), result, LATER).warning.reason).toBe('Invalid');
    expect(reportOf(after(result), result, LATER).warning).toBeUndefined();
  });

  test('warns of a wait only when asked to, and only once', () => {
    const result = notReady({ warn: true });
    expect(reportOf(fresh, { problems: [wait] }, NOW).warning).toBeUndefined();
    expect(reportOf(fresh, result, NOW).warning.reason).toBe('Held');
    expect(reportOf(after(result), result, LATER).warning).toBeUndefined();
  });
});

describe('an outcome', () => {
  const key = { controller: 'sync', key: 'app' };
  const effects = (outcome, { redelivered = false, ...message } = {}) =>
    effectsOf({ ...key, ...message }, outcome, { firstWaitSeconds: 10, redelivered }, NOW);
  const aged = (problem, seconds) => ({ ...problem, since: NOW - seconds * 1000 });
  const recheck = (seconds) => waiting('Held', '', seconds);
  const later = (seconds, message = key) => ({ action: 'later', message, seconds });
  const probe = (seconds) => later(seconds, { controller: 'target', key: 'east' });

  test.each([
    ['that is done asks for nothing', [], []],
    ['with an error leaves the retry to SQS', [error], []],
    ['with a new wait sets the first timer', [wait], [later(10)]],
    ['with an older wait doubles the timer in steps', [aged(wait, 79)], [later(20)]],
    ['with a long wait looks again every five minutes', [aged(wait, 86_400)], [later(300)]],
    ['with an eager wait starts at one second', [{ ...wait, eager: true }], [later(1)]],
    ['with several waits sets only the earliest timer', [aged(wait, 86_400), wait, recheck(60)], [later(10)]],
    [
      'with a known end sets a timer for that time',
      [wait, recheck(4)],
      [{ action: 'at', message: key, seconds: NOW / 1000 + 4 }],
    ],
    ['with work left queues the key at once', [wait, recheck(0)], [{ action: 'send', message: key }]],
    ['with a wait that a watch ends sets no timer', [recheck(Number.POSITIVE_INFINITY)], []],
    ['that is parked asks for one probe, and no timer of its own', [parked, parked], [probe(1)]],
    ['that is long parked asks for a probe about once a minute', [aged(parked, 86_400)], [probe(64)]],
  ])('%s', (_name, outcome, expected) => {
    expect(effects(outcome)).toEqual(expected);
  });

  test('that is parked on many Targets which are not ready sets one timer for them, and still probes the others', () => {
    const unready = (count) =>
      Array.from({ length: count }, (_, index) => ({ ...parked, reason: 'TargetNotReady', target: `new-${index}` }));
    expect(effects([...unready(400), parked])).toEqual([later(1, { controller: 'parked', key: 'all' }), probe(1)]);
    expect(effects(unready(4)).map(({ message }) => message.controller)).toEqual(Array(4).fill('target'));
  });

  test('that is unfinished repeats what its message asked for, with drift events as checks', () => {
    const asked = { resync: true, check: ['east'], seen: [{ target: 'west', uid: 'uid' }] };
    expect(effects([{ ...wait, unfinished: true }], asked)[0].message).toEqual({
      ...key,
      resync: true,
      check: ['east', 'west'],
    });
    expect(effects([wait], asked)[0].message).toEqual(key);
  });

  const known = { ...stall, known: true };
  test.each([
    ['with new stalls sends one dead letter', [stall, stall], {}, 1],
    ['with a known stall sends none', [known], {}, 0],
    ['of a replay sends the dead letter again', [known], { replay: true }, 1],
    ['of a redelivery sends it again, in case a crash lost it', [known], { redelivered: true }, 1],
    ['of a redelivery that an error explains sends none', [known, error], { redelivered: true }, 0],
  ])('%s', (_name, outcome, message, count) => {
    const letter = { action: 'deadLetter', message: { ...key, replay: true, stalled: { reasons: ['Forbidden'] } } };
    expect(effects(outcome, message)).toMatchObject(Array(count).fill(letter));
  });
});
