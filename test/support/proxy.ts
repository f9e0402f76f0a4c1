import { once } from 'node:events';
import http2, { type Http2ServerRequest, type Http2ServerResponse } from 'node:http2';
import type { AddressInfo, Socket } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import type { LocalCluster } from '../../infra/local/clusters.ts';
import { Exchange, type ProxiedRequest, type Reply } from './proxy-exchange.ts';

export type { ProxiedRequest };

export type ProxyAction =
  /** Answer in the server's place. */
  | { readonly respond: Reply }
  /** Fail the request without forwarding it. Under HTTP/2 this resets its stream, and the connection stays. */
  | 'reset'
  /** Forward the request, wait for the server's answer, then reset. */
  | 'lose-reply'
  /** Neither forward nor answer. */
  | 'hang'
  /** Answer 200 with a JSON body that never ends, as fast as the client reads it. */
  | 'endless';

export type Interceptor = (request: ProxiedRequest) => ProxyAction | undefined | Promise<ProxyAction | undefined>;

/** A TLS reverse proxy in front of a real API server, which records requests and injects faults. */
export interface ClusterProxy extends AsyncDisposable {
  readonly url: string;
  /** The administrator's kubeconfig, through this proxy. */
  readonly kubeconfig: string;
  kubeconfigFor(overrides: Readonly<{ token?: string }>): string;
  /** In order of arrival. Tests may empty it. */
  readonly requests: ProxiedRequest[];
  /** TCP connections from clients. */
  readonly connections: { open: number; peak: number; total: number };
  /** Added to each request's round trip. */
  delayMs: number;
  /** Whether `cut`, `hang` or `muteWatches` is keeping events from a client. */
  readonly silenced: boolean;
  /** Resets every connection, and each new one at once. */
  cut(): void;
  /** Accepts connections and requests but answers nothing. Open watches go mute. */
  hang(): void;
  /** Ends `cut` and `hang`. Requests caught by `hang` have lost data, so they are reset. Interceptors stay. */
  restore(): void;
  /** Interceptors are asked in order of registration, and the first action wins. Returns a function that removes it. */
  intercept(interceptor: Interceptor): () => void;
  /** The watches open now stay open and deliver nothing more, not even their end. */
  muteWatches(): void;
  /** Ends the open watches cleanly, as the server does on their time-out. */
  closeWatches(): void;
  /** Leads to another cluster from now on, as a load balancer would: connections end cleanly, and no request fails. */
  moveTo(cluster: LocalCluster): void;
  close(): Promise<void>;
}

/** The default of 10 MB would refuse streams while a few large Secrets are in flight. */
const SESSION_MEMORY_MB = 1024;

export async function startProxy(cluster: LocalCluster): Promise<ClusterProxy> {
  const sockets = new Set<Socket>();
  const exchanges = new Set<Exchange>();
  const hung = new WeakSet<Exchange>();
  const interceptors = new Set<Interceptor>();
  const clients = new Set<http2.ServerHttp2Session>();
  let behind = cluster;
  let credentials = {};
  let mode: 'pass' | 'cut' | 'hang' = 'pass';
  let session: http2.ClientHttp2Session | undefined;

  function upstream(): http2.ClientHttp2Session {
    if (!session || session.closed || session.destroyed) {
      session = http2.connect(behind.url, { ca: behind.ca, maxSessionMemory: SESSION_MEMORY_MB });
      // Each stream reports the failure to its own client.
      session.on('error', () => {});
    }
    return session;
  }

  function accept(socket: Socket): void {
    const { connections } = proxy;
    connections.total++;
    if (mode === 'cut') {
      socket.resetAndDestroy();
      return;
    }
    sockets.add(socket);
    connections.open++;
    connections.peak = Math.max(connections.peak, connections.open);
    socket.once('close', () => {
      sockets.delete(socket);
      connections.open--;
    });
  }

  function hold(exchange: Exchange): void {
    hung.add(exchange);
    exchange.mute();
  }

  async function decide(request: ProxiedRequest): Promise<ProxyAction | undefined> {
    for (const interceptor of [...interceptors]) {
      const action = await interceptor(request);
      if (action) return action;
    }
    return undefined;
  }

  async function serve(request: Http2ServerRequest, response: Http2ServerResponse): Promise<void> {
    const body = await buffer(request).catch(() => undefined);
    if (!body || request.aborted) return;
    Object.assign(request.headers, credentials);
    const exchange = new Exchange(request, body, response);
    proxy.requests.push(exchange.record);
    exchanges.add(exchange);
    response.once('close', () => exchanges.delete(exchange));
    if (mode === 'hang') return hold(exchange);

    if (proxy.delayMs > 0) await sleep(proxy.delayMs);
    const action = await decide(exchange.record);
    if (!exchange.live || action === 'hang') return;
    if (action === undefined) exchange.forward(upstream());
    else if (action === 'lose-reply') exchange.forwardAndLoseReply(upstream());
    else if (action === 'reset') exchange.reset();
    else if (action === 'endless') exchange.respondEndlessly();
    else exchange.respond(action.respond);
  }

  function cut(): void {
    mode = 'cut';
    for (const exchange of exchanges) exchange.mute();
    for (const socket of sockets) if (!socket.destroyed) socket.resetAndDestroy();
  }

  async function close(): Promise<void> {
    cut();
    session?.destroy();
    await new Promise((resolve) => server.close(resolve));
  }

  const options = { ...cluster.tls, allowHTTP1: true, noDelay: true, maxSessionMemory: SESSION_MEMORY_MB };
  // An interceptor that throws is a bug in the test, and is left to surface as an unhandled rejection.
  const server = http2.createSecureServer(options, serve).on('connection', accept);
  server.on('session', (client) => clients.add(client.once('close', () => clients.delete(client))));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `https://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const watches = () => [...exchanges].filter(({ record }) => record.watch && record.status === 200);

  const proxy: ClusterProxy = {
    url,
    kubeconfig: cluster.kubeconfigFor({ url }),
    kubeconfigFor: ({ token }) => cluster.kubeconfigFor({ url, token }),
    requests: [],
    connections: { open: 0, peak: 0, total: 0 },
    delayMs: 0,
    get silenced() {
      return mode !== 'pass' || watches().some((watch) => !watch.live);
    },
    cut,
    hang() {
      mode = 'hang';
      for (const exchange of exchanges) hold(exchange);
    },
    restore() {
      mode = 'pass';
      for (const exchange of exchanges) if (hung.has(exchange)) exchange.reset();
    },
    intercept(interceptor) {
      interceptors.add(interceptor);
      return () => void interceptors.delete(interceptor);
    },
    muteWatches() {
      for (const watch of watches()) watch.mute();
    },
    closeWatches() {
      for (const watch of watches()) watch.end();
    },
    moveTo(other) {
      behind = other;
      credentials = other.url === cluster.url ? {} : { authorization: `Bearer ${other.token}` };
      session?.close();
      for (const client of clients) client.close();
      proxy.closeWatches();
    },
    close,
    [Symbol.asyncDispose]: close,
  };
  return proxy;
}
