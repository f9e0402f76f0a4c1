import type { Message } from '../api/message.ts';
import type { Outcome, Problem } from '../api/outcome.ts';
import { FEW_TARGETS, TARGET_NOT_READY, targetMessage, WAKE_PARKED } from '../api/target.ts';
import type { Queue } from './queue.ts';

export const FIRST_WAIT_SECONDS = 10;
const LONGEST_WAIT_SECONDS = 300;
const LONGEST_PARK_SECONDS = 64;

/** One call to the queue. `seconds` is a delay for `later`, and an epoch time for `at`. */
export type Effect =
  | Readonly<{ action: 'send' | 'deadLetter'; message: Message }>
  | Readonly<{ action: 'later' | 'at'; message: Message; seconds: number }>;

type Options = Readonly<{ firstWaitSeconds: number; redelivered: boolean }>;

/** Doubles with the problem's age, in steps, so that timers set by different reconciles fall due together and merge. */
function backOffSeconds({ since }: Problem, first: number, longest: number, now: number): number {
  const age = (now - (since ?? now)) / 1000;
  return Math.min(first * 2 ** Math.floor(Math.log2(Math.max(age / first / 2, 1))), longest);
}

/** What a retry must repeat of its message. Drift events become checks of their targets, so that timers can merge. */
function askedBy({ resync, check = [], seen = [], hints }: Message): Partial<Message> {
  const targets = new Set([...check, ...seen.map(({ target }) => target)]);
  return { resync, check: targets.size > 0 ? [...targets] : undefined, hints };
}

/**
 * A probe finds out that a Target is down, and wakes a key that was parked just as it came back. Targets that are known
 * not to be ready need only the second, so a key that is parked on many of them sets one timer.
 */
function timersForParked(parked: readonly Problem[], now: number): Effect[] {
  const isKnown = ({ reason }: Problem): boolean => reason === TARGET_NOT_READY;
  const onMany = new Set(parked.filter(isKnown).map(({ target }) => target)).size > FEW_TARGETS;
  const byTimer = Map.groupBy(parked, (problem) => (onMany && isKnown(problem) ? WAKE_PARKED : problem.target));
  return [...byTimer].flatMap(([timer, problems]): Effect[] => {
    const seconds = Math.min(...problems.map((problem) => backOffSeconds(problem, 1, LONGEST_PARK_SECONDS, now)));
    const message = typeof timer === 'string' ? targetMessage(timer) : timer;
    return message ? [{ action: 'later', message, seconds }] : [];
  });
}

/** Decides, with no I/O, what an outcome asks of the queues, apart from redelivery. */
export function effectsOf(message: Message, outcome: Outcome, options: Options, now: number): Effect[] {
  const { controller, key } = message;
  const { waiting = [], parked = [], stalled = [], error = [] } = Object.groupBy(outcome, ({ kind }) => kind);
  const effects: Effect[] = [];

  const asked = waiting.some(({ unfinished }) => unfinished) && { ...askedBy(message), replay: message.replay };
  const again = { controller, key, ...asked };
  const exact = Math.min(
    ...waiting.map(
      ({ recheckSeconds, deadlineSeconds }) => recheckSeconds ?? deadlineSeconds ?? Number.POSITIVE_INFINITY,
    ),
  );
  const backOffs = waiting
    .filter(({ recheckSeconds }) => recheckSeconds === undefined)
    .map((problem) => backOffSeconds(problem, problem.eager ? 1 : options.firstWaitSeconds, LONGEST_WAIT_SECONDS, now));
  const backOff = Math.min(...backOffs);
  if (exact === 0) effects.push({ action: 'send', message: again });
  else if (exact < backOff) effects.push({ action: 'at', message: again, seconds: now / 1000 + exact });
  else if (Number.isFinite(backOff)) effects.push({ action: 'later', message: again, seconds: backOff });

  effects.push(...timersForParked(parked, now));

  // A redelivery may follow a crash between recording a stall and sending its dead letter.
  const repeat = message.replay || (options.redelivered && error.length === 0);
  if (stalled.some(({ known }) => repeat || !known)) {
    const reasons = [...new Set(stalled.map(({ reason }) => reason))];
    const targets = [...new Set(stalled.flatMap(({ target }) => target ?? []))];
    const letter = { controller, key, ...askedBy(message), replay: true, stalled: { reasons, targets } } as const;
    effects.push({ action: 'deadLetter', message: letter });
  }
  return effects;
}

export async function applyEffects(
  message: Message,
  outcome: Outcome,
  options: Options & { queue: Queue },
): Promise<void> {
  const { queue } = options;
  const perform = (effect: Effect): Promise<void> => {
    if ('seconds' in effect) return queue[effect.action](effect.message, effect.seconds);
    return effect.action === 'send' ? queue.send([effect.message]) : queue.deadLetter(effect.message);
  };
  await Promise.all(effectsOf(message, outcome, options, Date.now()).map(perform));
}
