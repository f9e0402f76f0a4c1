// Makes a namespace of a real API server look like a whole cluster, behind a TLS endpoint of its own. Every request
// is answered by the real server, with its own token in place of the caller's, which may be one for EKS.
import { once } from 'node:events';
import { createSecureServer, type IncomingHttpHeaders, type ServerHttp2Stream } from 'node:http2';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { Transport } from '../../../shared/kube/transport.ts';
import { NAMESPACE } from '../workload.ts';
import { answer } from './answer.js';

type Backend = { url: string; ca: string; authorization: string; tls: { cert: string; key: string } };

/** A cluster's identity is the uid of its kube-system, so that must differ too. */
const STANDS_FOR = new RegExp(`/namespaces/(${NAMESPACE}|kube-system)\\b`);
const FORWARDED = ['authorization', 'accept', 'content-type'];

const transports = new Map<string, Transport>();
let openWatches = 0;

function renamed(json: string, from: string, to: string): string {
  return json.replaceAll(`"namespace":"${from}"`, `"namespace":"${to}"`);
}

async function relay(transport: Transport, namespace: string, stream: ServerHttp2Stream, asked: IncomingHttpHeaders) {
  const path = asked[':path']
    .replace(STANDS_FOR, `/namespaces/${namespace}`)
    // A list of the whole cluster must not show its neighbours' copies.
    .replace(/^\/api\/v1\/secrets/, `/api/v1/namespaces/${namespace}/secrets`);
  const headers = Object.fromEntries(FORWARDED.flatMap((name) => (asked[name] ? [[name, asked[name]]] : [])));
  const body = stream.endAfterHeaders ? undefined : renamed(await text(stream), NAMESPACE, namespace);
  const exchange = transport.send({ method: asked[':method'], path, headers, body });
  stream.once('close', () => exchange.cancel(new Error('the client has left')));
  const response = await exchange.response;
  stream.respond({ ':status': response.status, 'content-type': response.headers['content-type'] });
  if (path.includes('watch=')) {
    openWatches++;
    stream.once('close', () => openWatches--);
  }
  for await (const line of createInterface(response.body)) stream.write(`${renamed(line, namespace, NAMESPACE)}\n`);
  stream.end();
}

answer({
  /** Returns the port of a new simulated cluster. */
  async add({ url, ca, tls, authorization }: Backend, namespace: string) {
    if (!transports.has(url)) transports.set(url, new Transport({ server: url, ca, headers: () => ({}) }));
    const server = createSecureServer({ ...tls, noDelay: true }).on('stream', (stream, headers) => {
      stream.on('error', () => {});
      relay(transports.get(url), namespace, stream, { ...headers, authorization }).catch(() => stream.destroy());
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    return server.address().port;
  },
  openWatches: () => openWatches,
});
