import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';

/** A loopback port that forwards to a local server, and can be shut to play an outage. */
export async function startGate(endpoint: string) {
  const sockets = new Set<Socket>();
  const server = createServer((client) => {
    if (gate.shut) return void client.resetAndDestroy();
    const upstream = connect(Number(new URL(endpoint).port), '127.0.0.1');
    sockets.add(client);
    gate.connections++;
    client.pipe(upstream).pipe(client);
    client.on('error', () => {}).once('close', () => sockets.delete(client) && upstream.destroy());
    upstream.on('error', () => client.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const gate = {
    endpoint: `http://127.0.0.1:${server.address().port}`,
    shut: false,
    /** How many have been forwarded so far. */
    connections: 0,
    close() {
      gate.shut = true;
      for (const socket of sockets) socket.destroy();
    },
    open() {
      gate.shut = false;
    },
    [Symbol.dispose]() {
      gate.close();
      server.close();
    },
  };
  return gate;
}
