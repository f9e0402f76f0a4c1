import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { connect } from 'node:net';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { expect, onTestFinished, test } from 'vitest';
import { endpointOf, loadKubeconfig } from '../../cli/support/kubeconfig.ts';
import { addTarget } from '../../infra/kubernetes/targets.ts';
import { ensureToolchain } from '../../infra/local/setup/toolchain.js';
import { NAMESPACE } from '../../shared/api/object.ts';
import { Fleet } from '../../shared/fleet/fleet.ts';
import { clusterIdOf } from '../../shared/fleet/installation.ts';
import { endpointFromKubeconfig } from '../../shared/fleet/kubeconfig.ts';
import { kubeconfigDocument } from '../../shared/fleet/kubeconfig-text.ts';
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

test("an exec plugin's client certificate is renewed once it is no longer accepted", async () => {
  const { pool } = world;
  const openssl = join((await ensureToolchain()).bin, 'openssl');
  const issue = (name) => {
    const args = [
      'req',
      '-x509',
      '-newkey',
      'ec',
      '-pkeyopt',
      'ec_paramgen_curve:P-256',
      '-nodes',
      '-config',
      '/dev/null',
    ];
    const [key, cert] = ['key', 'crt'].map((ending) => join(pool.directory, `${name}.${ending}`));
    execFileSync(openssl, [...args, '-subj', `/CN=${name}/O=system:masters`, '-keyout', key, '-out', cert], {
      stdio: 'ignore',
    });
    const status = { clientKeyData: readFileSync(key, 'utf8'), clientCertificateData: readFileSync(cert, 'utf8') };
    return {
      cert,
      credential: JSON.stringify({ apiVersion: 'client.authentication.k8s.io/v1', kind: 'ExecCredential', status }),
    };
  };
  const [expired, renewed] = [issue('expired'), issue('renewed')];
  const server = await pool.add('certificates', { apiServerArgs: [`--client-ca-file=${renewed.cert}`] });
  const output = await world.file('credential.json', expired.credential);
  const exec = { apiVersion: 'client.authentication.k8s.io/v1', command: 'cat', args: [output] };
  const document = kubeconfigDocument({ name: 'exec', server: server.url, caData: btoa(server.ca), exec });
  const cluster = new Cluster(
    await endpointOf(await loadKubeconfig({ kubeconfig: await world.file('exec', JSON.stringify(document)) })),
  );
  onTestFinished(() => cluster.close());

  await expect(clusterIdOf(cluster)).rejects.toThrow();
  await world.file('credential.json', renewed.credential);
  await eventually(() => clusterIdOf(cluster));
});

test('requests that a GOAWAY refuses are sent again, and each write happens once', async () => {
  const server = await world.pool.add('goaway', { apiServerArgs: ['--goaway-chance=0.02'] });
  const cluster = new Cluster(endpointFromKubeconfig(server.kubeconfig, 'goaway'), 'goaway');
  onTestFinished(() => cluster.close());
  const connections = new Set();
  for (let round = 0; round < 40; round++) {
    const create = (_, index) =>
      cluster.create({
        apiVersion: 'v1',
        kind: 'ConfigMap',
        metadata: { namespace: 'default', name: `c-${round}-${index}` },
      });
    await pLimit(8).map(Array(20).fill(0), create);
    connections.add(cluster.connection.identity);
  }
  expect(connections.size).toBeGreaterThan(2);
  expect(await cluster.list({ apiVersion: 'v1', kind: 'ConfigMap', namespace: 'default' })).toHaveLength(800);
});

test('a process that is short of CPU does not take a healthy cluster for one that hangs', async () => {
  const cluster = new Cluster(endpointFromKubeconfig(world.hub.kubeconfig, 'busy'), 'busy');
  onTestFinished(() => cluster.close());
  let isDone = false;
  const reading = clusterIdOf(cluster).finally(() => (isDone = true));
  // A connection takes several turns of the event loop, and each of these lasts as long as a probe may.
  for (let turn = 0; turn < 3 && !isDone; turn++) {
    await new Promise(setImmediate);
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2600);
  }
  expect(await reading).toBe(world.hub.id);
});
