import * as z from 'zod';
import { HookFailure } from '../../../shared/api/define-hook.ts';
import { valueAt } from '../../../shared/support/json.ts';

export type Login = Readonly<{ client_id: string; client_secret: string; username?: string; password?: string }>;

type Request = Readonly<{ method: string; path: string; query?: Record<string, string>; body?: object }>;

const PAGE = 200;
const MAX_PAGES = 50;

/** Below the caller's time-out, so that nothing is still under way here when the call is repeated. */
const TIMEOUT_MS = 15_000;

const refusal = z.object({ details: z.array(z.object({ error_name: z.string().optional() })) });
const token = z.object({ access_token: z.string().regex(/^[\w.~+/=-]+$/) });

/** A refusal by the gateway. Its error texts are localised and can quote a kubeconfig, so only the name is used. */
class Refused extends HookFailure {
  readonly errorName: string | undefined;

  constructor({ method, path }: Request, status: number, body: unknown) {
    const names = refusal.safeParse(body).data?.details.map(({ error_name }) => error_name ?? '');
    const errorName = names?.find((name) => /^[a-z_]{1,64}$/.test(name));
    const reason = status >= 500 ? 'OpenPitrixUnavailable' : 'OpenPitrixRefused';
    super(reason, `OpenPitrix answered ${method} ${path} with HTTP ${status}${errorName ? ` (${errorName})` : ''}`);
    this.errorName = errorName;
  }
}

/** For `.catch`: turns refusals with these names into undefined, and throws anything else. */
export function tolerating(...names: string[]): (error: unknown) => undefined {
  return (error) => {
    if (error instanceof Refused && names.includes(error.errorName ?? '')) return undefined;
    throw error;
  };
}

/** An authenticated session with OpenPitrix's REST gateway. */
export class Gateway {
  readonly #url: string;
  readonly #signal = AbortSignal.timeout(TIMEOUT_MS);
  #headers: Record<string, string> = { 'content-type': 'application/json' };

  private constructor(url: string) {
    this.#url = url.replace(/\/$/, '');
  }

  static async logIn(url: string, login: Login): Promise<Gateway> {
    const gateway = new Gateway(url);
    const body = { grant_type: login.username ? 'password' : 'client_credentials', scope: '', ...login };
    const { access_token } = await gateway.call({ method: 'POST', path: '/v1/oauth2/token', body }, token);
    gateway.#headers = { ...gateway.#headers, authorization: `Bearer ${access_token}` };
    return gateway;
  }

  async call<T>(request: Request, reply: z.ZodType<T>): Promise<T> {
    const { method, path, query, body } = request;
    const url = this.#url + path + (query ? `?${new URLSearchParams(query)}` : '');
    const init = { method, headers: this.#headers, body: body && JSON.stringify(body), signal: this.#signal };
    // A redirect would carry the login or the kubeconfig to another host.
    const response = await fetch(url, { ...init, redirect: 'manual' }).catch((error) => {
      const cause = valueAt(error, 'cause', 'code') ?? error.name;
      throw new HookFailure('OpenPitrixUnavailable', `OpenPitrix did not answer at ${this.#url} (${cause})`);
    });
    const json: unknown = await response.json().catch(() => undefined);
    if (!response.ok) throw new Refused(request, response.status, json);
    const { data } = reply.safeParse(json);
    if (data !== undefined) return data;
    throw new HookFailure(
      'OpenPitrixUnavailable',
      `the answer to ${method} ${path} is not OpenPitrix's; check the url`,
    );
  }

  /** Every row of a search. It matches substrings and includes deleted rows, so callers filter the result. */
  async search<T>(path: string, word: string, set: string, row: z.ZodType<T>): Promise<T[]> {
    // Protobuf's JSON leaves out an empty list.
    const page = z.object({ [set]: z.array(row).default([]) });
    const rows: T[] = [];
    while (rows.length < PAGE * MAX_PAGES) {
      const query = { search_word: word, provider: 'kubernetes', limit: String(PAGE), offset: String(rows.length) };
      const found = (await this.call({ method: 'GET', path, query }, page))[set] ?? [];
      rows.push(...found);
      if (found.length < PAGE) return rows;
    }
    throw new HookFailure('OpenPitrixUnavailable', `the search at ${path} has more than ${rows.length} rows`);
  }
}
