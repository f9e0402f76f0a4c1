import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { eventually } from '../../support/eventually.ts';
import type { Member } from '../../support/member.ts';
import { runProgram } from '../../support/program.ts';
import { useWorld } from '../../support/world.ts';

export const world = useWorld({ targets: { east: {}, oracle: { register: false } } });
export const { hub } = world;
export const { east, oracle } = world.targets;

/** The real helm, as the cluster's administrator. Throws if it fails. */
export async function helm(member: Member, ...args: string[]): Promise<string> {
  const env = { KUBECONFIG: member.kubeconfigPath, HOME: join(world.pool.directory, `home-${member.name}`) };
  const { code, stdout, stderr } = await runProgram('helm', args, { env });
  if (code !== 0) throw new Error(`helm ${args.join(' ')}: ${stderr}`);
  return stdout;
}

export async function storeChart(name: string, archive: Buffer) {
  await hub.put(`ConfigMap/default/${name}`, { binaryData: { 'chart.tgz': archive.toString('base64') } });
  return { configMap: { namespace: 'default', name } };
}

/** An Addon on east whose release and namespace have its name. It goes when the test ends. */
export async function releaseOf(name: string, archive: Buffer, common = {}) {
  const chart = await storeChart(name, archive);
  await east.put(`Namespace/${name}`);
  onTestFinished(() => world.remove('Addon', name));
  const specOf = (values, { source, ...spec } = {}) => ({
    targets: { names: ['east'] },
    namespace: { name },
    resources: [{ helm: { chart, values, ...source } }],
    ...common,
    ...spec,
  });
  const statuses = async () =>
    (await east.list('Secret', name, `owner=helm,name=${name}`)).map(({ metadata }) => metadata.labels.status);
  return {
    specOf,
    file: await world.file(`${name}.tgz`, archive),
    apply: (values = {}, spec = {}) => world.apply('Addon', name, specOf(values, spec)),
    ready: (reason?: string) => world.ready('Addon', name, reason),
    /** Waits until the revisions have these states, oldest first. */
    history: (...expected: string[]) => eventually(async () => expect(await statuses()).toEqual(expected)),
    helm: (...args: string[]) => helm(east, ...args, `--namespace=${name}`),
  };
}

export const messageOf = (policy) => policy.status.conditions.find(({ type }) => type === 'Ready').message;
