import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { connect } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { addTarget } from '../../infra/kubernetes/targets.ts';
import { NAMESPACE } from '../../shared/api/object.ts';
import { Fleet } from '../../shared/fleet/fleet.ts';
import { clusterIdOf } from '../../shared/fleet/installation.ts';
import { endpointFromKubeconfig } from '../../shared/fleet/kubeconfig.ts';
import { Cluster } from '../../shared/kube/cluster.ts';
import { eventually } from '../support/eventually.ts';
import { useWorld } from '../support/world.ts';

const world = useWorld({ pipeline: false });

async function listen(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return server.address().port;
}

async function listsAndWatches(endpoint, name) {
  const cluster = new Cluster(endpoint, 'far');
  onTestFinished(() => cluster.close());
  const { value } = await cluster.pages(NAMESPACE).next();
  await cluster.create({ ...NAMESPACE, metadata: { name } });
  const options = {
    ...value,
    timeoutSeconds: 60,
    silenceMs: 60_000,
    signal: new AbortController().signal,
    onOpen() {},
  };
  for await (const { object } of cluster.watch(NAMESPACE, options))
    if (object.metadata.name === name) return object.kind;
}

test('a server behind an HTTP/1.1 gateway with a path prefix works', async () => {
  const { hub } = world;
  const gateway = https.createServer(hub.tls, (request, response) => {
    const { method, headers } = request;
    const upstream = https.request(hub.url + request.url.replace('/k8s/east', ''), { method, headers, ca: hub.ca });
    upstream
      .on('response', (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers)))
      .on('error', () => response.destroy());
    response.once('close', () => upstream.destroy());
    request.pipe(upstream);
  });
  const url = `https://127.0.0.1:${await listen(gateway)}/k8s/east`;
  expect(await listsAndWatches(endpointFromKubeconfig(hub.kubeconfigFor({ url }), 'far'), 'gateway')).toBe('Namespace');
});

test("a kubeconfig's proxy-url is used", async () => {
  const tunnels = [];
  const proxy = http.createServer().on('connect', (request, client) => {
    tunnels.push(request.url);
    const upstream = connect(Number(new URL(world.hub.url).port), '127.0.0.1', () =>
      client.write('HTTP/1.1 200 OK\r\n\r\n'),
    );
    client
      .on('error', () => {})
      .pipe(upstream.on('error', () => {}))
      .pipe(client);
  });
  const kubeconfig = world.hub.kubeconfig.replace(
    /( +)server:/,
    `$1proxy-url: http://127.0.0.1:${await listen(proxy)}\n$1server:`,
  );
  expect(await listsAndWatches(endpointFromKubeconfig(kubeconfig, 'far'), 'tunnelled')).toBe('Namespace');
  expect(tunnels).toEqual([new URL(world.hub.url).host]);
});

test('a server with another certificate is refused', async () => {
  const cluster = new Cluster({ ...endpointFromKubeconfig(world.hub.kubeconfig, 'far'), ca: undefined }, 'far');
  await expect(cluster.version()).rejects.toMatchObject({
    failure: 'Unreachable',
    message: expect.stringContaining('certificate'),
  });
});

test('requests to one target share a connection, and connections to many are bounded', async () => {
  const { api, proxy } = world.hub;
  const fleet = new Fleet({ hub: api, maxConnections: 3 });
  onTestFinished(() => fleet.close());
  for (let index = 0; index < 12; index++) {
    const { cluster } = await fleet.current(await addTarget(api, { name: `t${index}`, kubeconfig: proxy.kubeconfig }));
    await Promise.all(Array.from({ length: 10 }, () => clusterIdOf(cluster)));
  }
  expect(proxy.connections.total).toBe(12);
  await eventually(() => expect(proxy.connections.open).toBeLessThanOrEqual(3));
});
