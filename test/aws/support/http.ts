import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';

export type Reply = { status?: number; headers?: Record<string, string>; body?: unknown };

/** A server on loopback. A body that is not text is sent as JSON. */
export async function serve(answer: (request: IncomingMessage, body: string) => Reply | Promise<Reply>) {
  const server = createServer(async (request, response) => {
    try {
      const { status = 200, headers, body = '' } = await answer(request, await text(request));
      response.writeHead(status, { 'content-type': 'application/json', ...headers });
      response.end(typeof body === 'string' ? body : JSON.stringify(body));
    } catch (error) {
      response.writeHead(500).end(String(error));
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  return {
    host,
    url: `http://${host}`,
    connections: promisify(server.getConnections.bind(server)),
    stop: () => server.close().closeAllConnections(),
  };
}
