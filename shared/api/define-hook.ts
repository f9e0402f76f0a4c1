import { HOOK_VERSION, type HookAction, type HookReply, type HookRequest, hookRequest } from './hook.ts';
import { dataOf, type KubeObject } from './object.ts';
import { describeIssues } from './schema.ts';

export type { HookAction, HookReply, HookRequest, KubeObject };
export { dataOf, HOOK_VERSION };

export type NotApplicable = Readonly<{ result: 'NotApplicable'; reason: string; message: string }>;

/** What a hook's function returns when it has done its work. */
export type HookResult<A extends HookAction> = Omit<Extract<HookReply<A>, { result: 'Done' }>, 'version' | 'result'>;

type Awaitable<T> = T | Promise<T>;

export type HookFunctions = Readonly<{
  /** For an Addon: the objects, variables and conditions for one target. It must change nothing itself. */
  render?(request: HookRequest<'render'>): Awaitable<HookResult<'render'> | NotApplicable>;
  /** For a NamespacePolicy. It may be called again for a namespace that it has registered. */
  register?(request: HookRequest<'register'>): Awaitable<HookResult<'register'> | NotApplicable | undefined>;
  /** It may be called twice, and for a namespace whose registration never happened or was never recorded. */
  deregister?(request: HookRequest<'deregister'>): Awaitable<unknown>;
}>;

/** A failure whose reason and message are meant for the policy's status. Any other error stays in the hook's log. */
export class HookFailure extends Error {
  readonly reason: string;
  /** Trying again cannot help until someone changes something. */
  readonly permanent: boolean;

  constructor(reason: string, message: string, { permanent = false } = {}) {
    super(message);
    this.name = 'HookFailure';
    this.reason = reason;
    this.permanent = permanent;
  }
}

/** Answers that the hook does not apply to this target. Throw instead if it could not find out. */
export function notApplicable(reason: string, message: string): NotApplicable {
  return { result: 'NotApplicable', reason, message };
}

/** Makes a Lambda handler that checks the request and puts the answer in the contract's form. */
export function defineHook(functions: HookFunctions): (event: unknown) => Promise<HookReply> {
  return async (event) => {
    try {
      return { version: HOOK_VERSION, result: 'Done', ...(await dispatch(functions, event)) };
    } catch (error) {
      if (!(error instanceof HookFailure)) throw error;
      const { reason, message, permanent } = error;
      return { version: HOOK_VERSION, result: 'Failed', reason, message, permanent };
    }
  };
}

async function dispatch(functions: HookFunctions, event: unknown): Promise<object | undefined> {
  const { data: request, error } = hookRequest.safeParse(event);
  if (!request) throw new HookFailure('InvalidRequest', describeIssues(error), { permanent: true });
  if (request.action === 'render' && functions.render) return functions.render(request);
  if (request.action === 'register' && functions.register) return functions.register(request);
  if (request.action === 'deregister' && functions.deregister) {
    await functions.deregister(request);
    return undefined;
  }
  throw new HookFailure('UnsupportedAction', `this hook has no ${request.action} function`, { permanent: true });
}
