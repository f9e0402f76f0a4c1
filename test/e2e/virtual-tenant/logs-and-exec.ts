import { once } from 'node:events';
import { createServer } from 'node:https';
import { delimiter } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { RUNNING } from '../../support/objects.ts';
import { asTenant, host, hub, world } from './setup.ts';

describe('kubeferry virtual', () => {
  const asked: string[] = [];
  let kubelet;
  const virtual = (words, env) => world.cli(['virtual', ...words], { env });

  // A stand-in for the kubelet's own API. It serves a log, and notes an exec without running it.
  beforeAll(async () => {
    kubelet = createServer(host.tls, ({ url }, response) => {
      asked.push(url);
      response.writeHead(url.startsWith('/containerLogs/') ? 200 : 501).end('a line of the log\n');
    });
    await once(kubelet.listen(0, '127.0.0.1'), 'listening');
    const status = {
      addresses: [{ type: 'InternalIP', address: '127.0.0.1' }],
      daemonEndpoints: { kubeletEndpoint: { Port: kubelet.address().port } },
    };
    await host.patch('Node/node-1', { status }, 'status');
    await asTenant('kubectl', 'run web --image=app:1 -n kube-public');
    await host.has('Pod/shop/web-x-kube-public-x-shop', RUNNING);
  });
  afterAll(() => kubelet.close().closeAllConnections());

  test("logs prints the host pod's log", async () => {
    const words = ['logs', 'shop', 'web', '-n', 'kube-public', '--tail', '5', '--host-context', 'east'];
    const KUBECONFIG = [hub.kubeconfigPath, host.kubeconfigPath].join(delimiter);
    expect(await virtual(words, { KUBECONFIG })).toMatchObject({ code: 0, stdout: 'a line of the log\n' });
    expect(asked.at(-1)).toBe('/containerLogs/shop/web-x-kube-public-x-shop/web?tailLines=5');
  });

  test("exec passes the command on as it is, and ends with kubectl's code", async () => {
    const words = ['exec', 'shop', 'web', '-n', 'kube-public', '--host-kubeconfig', host.kubeconfigPath];
    expect((await virtual([...words, '--', 'sh', '-c', 'echo $HOME'])).code).toBe(1);
    const { pathname, searchParams } = new URL(asked.at(-1), 'https://kubelet');
    expect(pathname).toBe('/exec/shop/web-x-kube-public-x-shop/web');
    expect(searchParams.getAll('command')).toEqual(['sh', '-c', 'echo $HOME']);
  });

  test("it uses nobody's access but the caller's, and says what is missing", async () => {
    const logs = (...words) => virtual(['logs', 'shop', ...words]);
    expect((await logs('web')).stderr).toContain('name your own access to shop-host with --host-context');
    expect((await logs('web', '--host-kubeconfig', host.kubeconfigPath)).stderr).toContain(
      'Pod default/web has no copy',
    );
    const narrow = await world.file('narrow', host.kubeconfigFor({ token: await host.tokenThatMay('get', 'pods') }));
    expect(await logs('web', '-n', 'kube-public', '--host-kubeconfig', narrow)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('cannot get resource "pods/log"'),
    });
  });
});
