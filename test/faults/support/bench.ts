import { once } from 'node:events';
import { createServer, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json, text } from 'node:stream/consumers';
import { SQSClient } from '@aws-sdk/client-sqs';
import { install } from '../../../infra/kubernetes/install.ts';
import { startClusters } from '../../../infra/local/clusters.ts';
import { startSqsServer } from '../../../infra/local/sqs-server.ts';
import { endpointFromKubeconfig } from '../../../shared/fleet/kubeconfig.ts';
import { Cluster } from '../../../shared/kube/cluster.ts';
import { Transport } from '../../../shared/kube/transport.ts';
import { Hooks } from '../../../shared/runtime/hooks.ts';

export const SIDES = ['hub', 'east', 'west'] as const;
export type Side = (typeof SIDES)[number];
export type Kubeconfigs = readonly string[];

/** Wide, so that the virtual Services of different runs do not want one address. */
const SERVICE_RANGE = '10.96.0.0/12';

/** Three API servers that all runs share. */
export async function startServers() {
  const pool = await startClusters();
  try {
    const clusters = await Promise.all(
      ['one', 'two', 'three'].map(async (name) => {
        // Fair queuing would throttle one run for the load of the others.
        const apiServerArgs = ['--enable-priority-and-fairness=false'];
        const cluster = await pool.add(name, { serviceRange: SERVICE_RANGE, apiServerArgs });
        const api = new Cluster(endpointFromKubeconfig(cluster.kubeconfig, name));
        await install(api).finally(() => api.close());
        return cluster;
      }),
    );
    return {
      kubeconfigs: clusters.map(({ kubeconfig }) => kubeconfig),
      restart: (index: number) => clusters[index].stop().then(() => clusters[index].start()),
      [Symbol.asyncDispose]: () => pool.stop(),
    };
  } catch (error) {
    await pool.stop();
    throw error;
  }
}

export type Servers = Awaited<ReturnType<typeof startServers>>;

/** A hook behind Lambda's Invoke API. It keeps the names of the namespaces that are registered with it. */
async function startRegistry(client: object) {
  const registered = new Set<string>();
  const server = createServer(async (invocation, response) => {
    const { action, namespace } = await json(invocation);
    if (action === 'register') registered.add(namespace.name);
    else registered.delete(namespace.name);
    response.end(JSON.stringify({ version: 1, result: 'Done', id: `id-${namespace.name}` }));
  });
  server.keepAliveTimeout = 0;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const endpoint = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const hooks = new Hooks({ functions: { registry: 'registry' }, client: { ...client, endpoint } });
  return { registered, hooks, stop: () => server.close().closeAllConnections() };
}

/** What the runs of one process share: a connection to each API server, an SQS server and a hook. */
export async function openBench(kubeconfigs: Kubeconfigs) {
  const aws = { region: 'us-east-1', credentials: { accessKeyId: 'test', secretAccessKey: 'test' } };
  const sqsServer = await startSqsServer();
  const sqs = new SQSClient({ ...aws, endpoint: sqsServer.endpoint, useQueueUrlAsEndpoint: false });
  const { registered, hooks, stop } = await startRegistry(aws);
  const servers = kubeconfigs.map((kubeconfig) => {
    const endpoint = endpointFromKubeconfig(kubeconfig, 'a test server');
    return { endpoint, transport: new Transport(endpoint), kubeconfig };
  });
  let turn = 0;
  return {
    /** The servers take turns as the hub, because a list there costs more with each run that shares it. */
    nextSides() {
      turn++;
      return Object.fromEntries(SIDES.map((side, index) => [side, servers[(turn + index) % servers.length]]));
    },
    sqs,
    /** For the harness's own calls, which would otherwise spend most of a run's time in the SDK. */
    async callSqs(action: string, input: object) {
      const headers = { 'content-type': 'application/x-amz-json-1.0', 'x-amz-target': `AmazonSQS.${action}` };
      const [reply] = await once(
        request(sqsServer.endpoint, { method: 'POST', headers }).end(JSON.stringify(input)),
        'response',
      );
      const body = await text(reply);
      if (reply.statusCode !== 200) throw new Error(`${action} failed: ${body}`);
      return JSON.parse(body || '{}');
    },
    hooks,
    registered,
    /** One for each restart of a server so far. It resolves when the server is back. */
    restarts: [] as Promise<unknown>[],
    async [Symbol.asyncDispose]() {
      for (const { transport } of servers) transport.close();
      hooks.close();
      stop();
      sqs.destroy();
      await sqsServer.stop();
    },
  };
}

export type Bench = Awaited<ReturnType<typeof openBench>>;
