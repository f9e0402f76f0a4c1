import { setTimeout as sleep } from 'node:timers/promises';
import { refOf } from '../../../shared/api/object.ts';
import { SIDES } from './bench.ts';
import type { Call, OpenWatch } from './process.ts';
import { REPLIES } from './replies.ts';
import type { Interceptor, Run } from './run.ts';
import { base64 } from './secret.ts';

/** What a mishap has to work with. */
export type Stage = Readonly<{
  run: Run;
  between(low: number, high: number): number;
  pick<T>(items: readonly T[]): T;
  /** Counts it as having happened. */
  struck(): void;
  /** Runs, and is waited for, when the faults stop. */
  atEnd(ending: () => unknown): void;
  /** Explains one more create and delete of the objects with this in their path. */
  allow(object: string): void;
  /** Something is lost that only the periodic resync can find. */
  needResync(): void;
}>;

type Mishap = (stage: Stage) => void;

const toCluster = ({ to }: Call): boolean => SIDES.includes(to);
const isWrite = ({ kind, labels }: Call): boolean => kind === 'write' && !labels[0].includes('checkpoint');
const toSqs = ({ to }: Call): boolean => to === 'sqs';

/** Lets some matching calls pass, then strikes the next few. */
function strike(matches: (call: Call) => boolean, fault: Interceptor, { skip = 12, most = 3 } = {}): Mishap {
  return ({ run, between, struck }) => {
    const [first, count] = [between(0, skip), between(1, most)];
    let seen = 0;
    run.interceptors.add((call) => {
      if (!matches(call) || seen++ < first || seen > first + count) return undefined;
      if (seen === first + 1) struck();
      return fault(call);
    });
  };
}

function answer(code: number): Mishap {
  return (stage) => {
    const side = stage.pick(['hub', 'target']);
    const matches = (call: Call): boolean =>
      toCluster(call) && (call.to === 'hub') === (side === 'hub') && (isWrite(call) || ![403, 409].includes(code));
    strike(matches, REPLIES[code], { skip: side === 'hub' && ![403, 409].includes(code) ? 12 : 1 })(stage);
  };
}

function watchesOf({ watchers }: Run): OpenWatch[] {
  return [...watchers.keys()].flatMap(({ watches }) => [...watches]);
}

/** Starts `action` a little into the step. */
function meanwhile(action: (stage: Stage) => Promise<unknown>): Mishap {
  return (stage) => {
    const done = sleep(stage.between(0, 500)).then(() => action(stage));
    done.catch(() => {});
    stage.atEnd(() => done);
  };
}

function outage(places: readonly string[], hangMs?: number): Mishap {
  return meanwhile(async ({ run, pick, between, struck }) => {
    const place = pick(places);
    const over = sleep(hangMs ?? between(300, 1500));
    const interceptor: Interceptor = ({ to }) =>
      to !== place ? undefined : hangMs ? over.then(() => 'reset') : 'reset';
    const watches = watchesOf(run).filter(({ side }) => side === place);
    struck();
    run.interceptors.add(interceptor);
    for (const watch of watches) watch.dropping = true;
    if (hangMs) await over;
    for (const watch of watches) watch.reset();
    await over;
    run.interceptors.delete(interceptor);
  });
}

function dropEvents(end: (watch: OpenWatch) => void): Mishap {
  return ({ run, between, struck, atEnd }) => {
    const watches = watchesOf(run).filter(() => between(0, 3) > 0);
    for (const watch of watches) watch.dropping = true;
    struck();
    const over = sleep(between(200, 1200)).then(() => watches.forEach(end));
    atEnd(() => over);
  };
}

/** Takes over some of the next batches. */
function divert(take: (stage: Stage) => Run['queues']['divert']): Mishap {
  return (stage) => {
    const { queues } = stage.run;
    const earlier = queues.divert ?? ((_messages, deliver) => deliver());
    let skip = stage.between(0, 3);
    let left = stage.between(1, 3);
    queues.divert = (messages, deliver) => {
      if (skip-- > 0 || left-- <= 0) return earlier(messages, deliver);
      stage.struck();
      return take(stage)(messages, deliver);
    };
  };
}

const drift = meanwhile(async ({ run, between, pick, struck, allow }) => {
  const copies = run.found.filter(({ id }) => run.story.repairs?.(id));
  if (copies.length === 0) return;
  const { side, object } = pick(copies);
  // An edited key is its editor's, so it would rightly stay if the source dropped it before the repair.
  const key = Object.keys(object.data ?? {}).find((name) => name !== 'dropped');
  struck();
  allow(run.journal.describe(`/${object.metadata.name}`));
  run.journal.note(`drift on ${side} ${object.kind} ${object.metadata.name}`);
  if (!key || object.immutable || between(0, 1)) return run.user.delete(side, refOf(object));
  // Only a key that is still there: one that is added is someone else's, and stays.
  const patch = [
    { op: 'test', path: `/data/${key}`, value: object.data[key] },
    { op: 'replace', path: `/data/${key}`, value: base64('drift') },
  ];
  await run.user.api[side].patch(refOf(object), patch, { type: 'json', fieldManager: 'someone' }).catch(() => {});
});

export const REFUSALS = ['403', 'a refusal that echoes the Secret'];

export const MISHAPS: Record<string, Mishap> = {
  '401': answer(401),
  '403': answer(403),
  'a refusal that echoes the Secret': (stage) =>
    strike((call) => isWrite(call) && /secrets/.test(call.labels[0]), REPLIES[stage.pick([403, 500])], { skip: 0 })(
      stage,
    ),
  '404 for the whole API': answer(404),
  '409': answer(409),
  '429 with Retry-After': answer(429),
  '500': answer(500),
  'connection reset': strike(toCluster, () => 'reset', { skip: 12 }),
  'reply lost': strike(isWrite, () => 'lose-reply', { skip: 3 }),
  'slow write': strike(isWrite, () => sleep(800), { skip: 3, most: 1 }),
  'handler crash': (stage) => {
    const fault = stage.pick(['crash-before', 'crash-after']);
    strike(
      (call) => call.by.role === 'handler' && isWrite(call),
      () => fault,
      { skip: 3, most: 2 },
    )(stage);
  },
  'watcher crash': meanwhile(async ({ run, struck }) => {
    struck();
    for (const process of [...run.watchers.keys()]) process.crash();
  }),
  'everything down for a while': ({ run, between, struck, atEnd }) => {
    const over = sleep(between(300, 1000));
    run.watcherMayStart = over;
    struck();
    for (const process of [run.handler.process, ...run.watchers.keys()]) process.crash();
    atEnd(() => over);
  },
  'two watchers': ({ run, struck, atEnd }) => {
    const second = run.addWatcher(false);
    struck();
    atEnd(() => second.crash());
  },
  'hub cut off': outage(['hub']),
  'target cut off': outage(['east', 'west']),
  'target hangs': outage(['east', 'west'], 4500),
  'SQS down': outage(['sqs']),
  'SQS refuses part of a batch': strike(toSqs, () => 'refuse-part', { skip: 3, most: 5 }),
  'events dropped, then 410': dropEvents((watch) => watch.expire()),
  'events dropped in silence': (stage) => {
    stage.needResync();
    dropEvents((watch) => Object.assign(watch, { dropping: false }))(stage);
  },
  'messages repeated': divert(({ run }) => async (messages, deliver) => {
    for (const message of messages) await run.queues.repeat(message);
    return deliver();
  }),
  'messages reordered': divert(({ run, between, atEnd }) => async (messages) => {
    const late = messages.map((message) => sleep(between(100, 900)).then(() => run.queues.repeat(message)));
    run.journal.open++;
    const sent = Promise.all(late).finally(() => run.journal.open--);
    atEnd(() => sent);
    return messages;
  }),
  'old messages replayed': meanwhile(async ({ run: { queues }, pick, struck }) => {
    struck();
    for (const { MessageBody, MessageGroupId } of Array.from({ length: 6 }, () => pick(queues.history)).filter(Boolean))
      await queues.repeat({ Body: MessageBody, Attributes: { MessageGroupId } });
  }),
  // As when a handler outlives its message's visibility: one of its writes arrives late, among those of others.
  'two handlers on one key': divert(({ run, between, allow }) => (_messages, deliver) => {
    const twin = run.newHandler();
    let early = between(0, 2);
    const delay = between(0, 900);
    run.interceptors.add((call) =>
      call.by === twin.process && isWrite(call) && early-- === 0 ? sleep(delay) : undefined,
    );
    allow('');
    run.journal.open++;
    deliver(twin).finally(() => run.journal.open--);
    return deliver();
  }),
  drift,
};
