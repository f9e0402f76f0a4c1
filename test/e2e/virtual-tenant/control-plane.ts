// No container can run here, so the control plane's pod is played by its real programs, with the pod's own arguments.
import { Resolver } from 'node:dns/promises';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { onFreePort } from '../../../infra/local/free-port.ts';
import { answersOk } from '../../../infra/local/health.ts';
import { startServer } from '../../../infra/local/server-process.ts';
import { ensureToolchain, installFromConda, installOnce } from '../../../infra/local/setup/toolchain.js';
import type { Member } from '../../support/member.ts';

/** The only build that conda-forge has. */
const COREDNS = ['coredns=1.8.4'];
export const hasCoreDns = process.platform === 'linux' && process.arch === 'x64';

export const freePort = () => onFreePort(async (port) => port);

async function filesOf(host: Member, namespace: string, { secret, configMap }) {
  if (configMap) return (await host.get(`ConfigMap/${namespace}/${configMap.name}`)).data;
  if (!secret) return {};
  const { data } = await host.get(`Secret/${namespace}/${secret.secretName}`);
  const items = secret.items ?? Object.keys(data).map((key) => ({ key, path: key }));
  return Object.fromEntries(items.map(({ key, path }) => [path, Buffer.from(data[key], 'base64').toString()]));
}

/** Only what a pod's isolation would allow is changed: mount paths, ports, and the address to listen on. */
export async function runPod(host: Member, { metadata, spec }, { directory, apiPort, signal }) {
  const ports = { 6443: apiPort, 2379: await freePort(), 2380: await freePort(), 1053: await freePort() };
  const mounts = spec.containers.flatMap(({ volumeMounts }) => volumeMounts);
  const local = (text) =>
    text
      .replace(
        new RegExp(`(^|[= ])(${mounts.map(({ mountPath }) => mountPath).join('|')})/`, 'gm'),
        `$1${directory}$2/`,
      )
      .replace(/([:=])(6443|2379|2380|1053)\b/g, (_all, before, port) => before + ports[port])
      .replace('0.0.0.0', '127.0.0.1')
      // No query may leave this machine.
      .replace(/forward .*/, '');
  for (const { name, mountPath } of mounts) {
    await mkdir(join(directory, mountPath), { recursive: true });
    const files = await filesOf(
      host,
      metadata.namespace,
      spec.volumes.find((volume) => volume.name === name),
    );
    for (const [file, text] of Object.entries(files)) await writeFile(join(directory, mountPath, file), local(text));
  }

  const { bin } = await ensureToolchain();
  const start = (name, isReady, program = join(bin, name)) => {
    const { command = [name], args = [] } = spec.containers.find((container) => container.name === name);
    const logPath = join(directory, `${name}.log`);
    return startServer({
      program,
      args: [...command.slice(1), ...args].map(local),
      cwd: directory,
      logPath,
      isReady,
      signal,
    });
  };
  const { 'ca.crt': ca } = await filesOf(
    host,
    metadata.namespace,
    spec.volumes.find(({ name }) => name === 'credentials'),
  );
  const { path } = spec.containers.find(({ readinessProbe }) => readinessProbe).readinessProbe.httpGet;
  await start('etcd', () => answersOk({ host: '127.0.0.1', port: ports[2379], path: '/health' }));
  await start('kube-apiserver', () => answersOk({ host: '127.0.0.1', port: apiPort, path, ca }));
  await start('kube-controller-manager', async () => true);
  if (hasCoreDns) {
    const prefix = await installOnce('coredns', COREDNS, (into) => installFromConda(into, COREDNS));
    await start('coredns', async () => true, join(prefix, 'bin', 'coredns'));
  }
  const dns = new Resolver({ timeout: 1000, tries: 1 });
  dns.setServers([`127.0.0.1:${ports[1053]}`]);
  return dns;
}
