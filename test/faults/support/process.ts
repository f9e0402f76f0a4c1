import { PassThrough, Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { Fleet } from '../../../shared/fleet/fleet.ts';
import { Cluster } from '../../../shared/kube/cluster.ts';
import type { Endpoint, Exchange, HttpRequest, HttpResponse } from '../../../shared/kube/endpoint.ts';
import { Queue } from '../../../shared/queue/queue.ts';
import type { Services } from '../../../shared/runtime/context.ts';
import { SIDES, type Side } from './bench.ts';
import type { Run } from './run.ts';
import { inView } from './view.ts';

/** One call from a pipeline to the outside. */
export type Call = Readonly<{
  by: Process;
  to: Side | 'sqs' | 'hook';
  kind: 'read' | 'watch' | 'write';
  /** What it does, in words that are the same in every run. A batch of messages has one for each controller. */
  labels: readonly string[];
  request?: HttpRequest;
  body?: string;
}>;

export type Reply = Readonly<{ status: number; body: unknown; headers?: Record<string, string> }>;

export type Fault =
  /** The call fails without having arrived. */
  | 'reset'
  /** The call takes effect, and then fails. */
  | 'lose-reply'
  | 'crash-before'
  | 'crash-after'
  /** SQS takes all of a batch but its first message. */
  | 'refuse-part'
  /** An API server answers this. Any other service just fails. */
  | Reply;

export type OpenWatch = { side: Side; dropping: boolean; expire(): void; reset(): void };

const GONE = { kind: 'Status', code: 410, reason: 'Expired', message: 'too old resource version' };

function responseOf(status: number, bytes: Buffer, headers = {}): HttpResponse {
  return { status, headers, body: Readable.from([bytes]).on('error', () => {}) };
}

/** The memory of one watcher or handler. Once it has crashed, none of its calls reaches anything. */
export class Process {
  readonly role: 'watcher' | 'handler';
  readonly services: Services;
  readonly watches = new Set<OpenWatch>();
  crashed = false;
  onCrash = (): void => {};
  readonly #run: Run;

  constructor(run: Run, role: Process['role']) {
    this.#run = run;
    this.role = role;
    const hub = new Cluster(this.#reach(run.user.sides.hub.endpoint));
    const client = { config: run.bench.sqs.config, send: (command) => this.#sqs(command) };
    const at = (level: string) => (message: string, fields?: object) =>
      run.journal.logged(`${role} ${level}: ${message} ${JSON.stringify(fields ?? {})}`, this.crashed);
    const { hooks } = run.bench;
    this.services = {
      hub,
      fleet: new Fleet({ hub, reach: (endpoint) => this.#reach(endpoint) }),
      queue: new Queue(client, run.urls),
      hooks: {
        require: (name) => hooks.require(name),
        call: (name, action, request) =>
          this.#call({ to: 'hook', kind: 'write', labels: [`hook ${action}`] }, () =>
            hooks.call(name, action, request),
          ),
      },
      programs: { env: process.env },
      log: { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') },
      metrics: { record() {} },
    };
  }

  crash(): void {
    if (this.crashed) return;
    this.crashed = true;
    for (const watch of this.watches) watch.reset();
    this.onCrash();
  }

  #requireAlive(): void {
    if (this.crashed) throw new Error('the process has crashed');
  }

  async #call<T>(
    what: Omit<Call, 'by'>,
    perform: (call: Call, fault?: Fault) => Promise<T>,
    answer?: (reply: Reply) => T,
  ): Promise<T> {
    this.#requireAlive();
    const call = { ...what, by: this };
    const ended = this.#run.journal.began(call);
    try {
      const fault = await this.#run.faultFor(call);
      // A request that was held up on its way arrives even if its sender has crashed since.
      if (fault === 'crash-before') this.crash();
      if (typeof fault === 'object' && answer) return answer(fault);
      if (fault === 'crash-before' || fault === 'reset' || typeof fault === 'object') throw new Error('ECONNRESET');
      const performing = perform(call, fault);
      if (fault === 'crash-after') this.crash();
      const result = await performing;
      if (fault === 'lose-reply') throw new Error('ECONNRESET');
      this.#requireAlive();
      return result;
    } finally {
      ended();
    }
  }

  #sqs(command): Promise<unknown> {
    const { sqs } = this.#run.bench;
    const { QueueUrl, Entries, VisibilityTimeout } = command.input;
    // The run ends a message's back-off itself, and sooner.
    if (VisibilityTimeout !== undefined) return Promise.resolve({});
    if (!Entries) return this.#call({ to: 'sqs', kind: 'read', labels: ['sqs attributes'] }, () => sqs.send(command));
    const queue = Object.entries(this.#run.urls).find(([, url]) => url === QueueUrl)[0];
    const labels = [
      ...new Set(Entries.map(({ MessageBody }) => `send ${queue} ${JSON.parse(MessageBody).controller}`)),
    ];
    return this.#call({ to: 'sqs', kind: 'write', labels, body: JSON.stringify(Entries) }, async (_call, fault) => {
      const refused = fault === 'refuse-part' ? 1 : 0;
      const { Successful } = await this.#run.queues.send(queue, Entries.slice(refused));
      return { Successful, Failed: Entries.slice(0, refused).map(({ Id }) => ({ Id, Code: 'InternalError' })) };
    });
  }

  #reach(endpoint: Endpoint): Endpoint {
    const side = SIDES.find((name) => this.#run.user.sides[name].endpoint.server === endpoint.server);
    return { ...endpoint, carrier: { busy: false, close() {}, send: (request) => this.#exchange(side, request) } };
  }

  #exchange(side: Side, asked: HttpRequest): Exchange {
    const { id, journal, user } = this.#run;
    const request = inView(id, asked);
    const [path, query = ''] = request.path.split('?');
    const dryRun = query.includes('dryRun=') || request.body?.includes('"dryRun"');
    const kind = query.includes('watch=1') ? 'watch' : request.method === 'GET' || dryRun ? 'read' : 'write';
    const labels = [`${dryRun ? 'dry-run ' : ''}${request.method} ${side} ${journal.describe(path)}`];
    const { promise: response, resolve, reject } = Promise.withResolvers<HttpResponse>();
    const perform = async (call: Call): Promise<HttpResponse> => {
      // The probe that tells a hanging cluster from a slow one. A busy test machine must not pass for a hanging cluster.
      if (!request.headers.authorization) return responseOf(200, Buffer.from('{}'));
      const upstream = user.sides[side].transport.send(request);
      const { status, headers, body } = await upstream.response;
      if (kind === 'watch' && status === 200) return { status, headers, body: this.#relay(side, upstream, body) };
      const bytes = await buffer(body);
      journal.answered(call, status);
      return responseOf(status, bytes, headers);
    };
    const answer = ({ status, body, headers }: Reply): HttpResponse =>
      responseOf(status, Buffer.from(typeof body === 'string' ? body : JSON.stringify(body)), headers);
    const calling = this.#call({ to: side, kind, labels, request, body: request.body }, perform, answer);
    calling.then(resolve, reject);
    return {
      response,
      cancel(reason) {
        reject(reason);
        calling.then(
          ({ body }) => body.destroy(reason),
          () => {},
        );
      },
    };
  }

  /** Passes a watch on in whole lines, so that events can be dropped. */
  #relay(side: Side, upstream: Exchange, source: Readable): Readable {
    const body = new PassThrough().on('error', () => {});
    const watch: OpenWatch = {
      side,
      dropping: false,
      expire() {
        if (body.writable) body.end(`${JSON.stringify({ type: 'ERROR', object: GONE })}\n`);
      },
      reset: () => void body.destroy(new Error('ECONNRESET')),
    };
    let rest = '';
    source.setEncoding('utf8').on('data', (chunk: string) => {
      const lines = (rest + chunk).split('\n');
      rest = lines.pop();
      if (watch.dropping || !body.writable || lines.length === 0) return;
      if (!lines.every((line) => line.startsWith('{"type":"BOOKMARK"'))) this.#run.journal.stir();
      body.write(`${lines.join('\n')}\n`);
    });
    source.once('close', () => body.writable && body.end());
    body.once('close', () => {
      this.watches.delete(watch);
      upstream.cancel(new Error('closed'));
    });
    this.watches.add(watch);
    if (this.crashed) watch.reset();
    return body;
  }
}
