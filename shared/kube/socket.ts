import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import net from 'node:net';
import tls from 'node:tls';
import { CONNECT_OPTIONS } from '../support/network.ts';
import type { Endpoint } from './endpoint.ts';

const CONNECT_TIMEOUT_MS = 10_000;

/** NAT gateways drop flows that are idle for 350 s. */
const KEEP_ALIVE_MS = 30_000;

/** Opens a connection to the API server, through its proxy if it has one, offering these protocols. */
export async function openSocket(endpoint: Endpoint, protocols: string[]): Promise<net.Socket> {
  const url = new URL(endpoint.server);
  const host = url.hostname.replace(/^\[|\]$/g, '');
  const secure = url.protocol === 'https:';
  const port = Number(url.port) || (secure ? 443 : 80);
  const signal = AbortSignal.timeout(CONNECT_TIMEOUT_MS);
  const plain = endpoint.proxyUrl
    ? await tunnel(new URL(endpoint.proxyUrl), `${url.hostname}:${port}`, signal)
    : await established(net.connect({ host, port, ...CONNECT_OPTIONS }), 'connect', signal);
  plain.setNoDelay(true).setKeepAlive(true, KEEP_ALIVE_MS);
  if (!secure) return plain;
  try {
    const socket = tls.connect({
      socket: plain,
      host,
      servername: endpoint.serverName ?? (net.isIP(host) ? undefined : host),
      ca: endpoint.ca,
      cert: endpoint.cert,
      key: endpoint.key,
      rejectUnauthorized: !endpoint.insecure,
      ALPNProtocols: protocols,
    });
    return await established(socket, 'secureConnect', signal);
  } catch (error) {
    plain.destroy();
    throw error;
  }
}

async function established<S extends net.Socket>(socket: S, event: string, signal: AbortSignal): Promise<S> {
  // Errors reach the caller through its requests. This listener only keeps them from crashing the process.
  socket.on('error', () => {});
  try {
    await once(socket, event, { signal });
    return socket;
  } catch (error) {
    socket.destroy();
    throw signal.aborted ? new Error('the connection timed out') : error;
  }
}

async function tunnel(proxy: URL, authority: string, signal: AbortSignal): Promise<net.Socket> {
  const credentials = `${decodeURIComponent(proxy.username)}:${decodeURIComponent(proxy.password)}`;
  const request = (proxy.protocol === 'https:' ? https : http).request(proxy.origin, {
    method: 'CONNECT',
    path: authority,
    agent: false,
    ...CONNECT_OPTIONS,
    signal,
    headers: {
      host: authority,
      ...(proxy.username && { 'proxy-authorization': `Basic ${Buffer.from(credentials).toString('base64')}` }),
    },
  });
  const [response, socket] = (await once(request.end(), 'connect')) as [http.IncomingMessage, net.Socket];
  if (response.statusCode === 200) return socket;
  socket.destroy();
  throw new Error(`the proxy answered ${response.statusCode}`);
}
