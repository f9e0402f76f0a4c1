import { isIP } from 'node:net';
import type { V1NodeStatus } from '@kubernetes/client-node';
import { CONFIG_MAP, type KubeObject } from '../../../api/object.ts';
import { valueAt } from '../../../support/json.ts';
import { NODE } from '../kinds.ts';
import { type Syncer, watchOne } from '../syncer.ts';

const KEY = { namespace: 'kube-system', name: 'coredns' };
const COREDNS = { ...CONFIG_MAP, ...KEY };

/** Empty for a node that cannot give a line of a hosts file. */
function lineOf({ metadata, status }: KubeObject): string {
  const { addresses = [] } = (status ?? {}) as V1NodeStatus;
  const last = (type: string) => addresses.findLast((address) => address.type === type)?.address;
  const [ip = '', name = metadata.name] = [last('InternalIP'), last('Hostname')];
  return isIP(ip) && /^\S+$/.test(name) ? `${ip} ${name}` : '';
}

/** Lets CoreDNS resolve the names of the virtual nodes. */
export const nodeHosts: Syncer = {
  name: 'node-hosts',
  watches: [
    { side: 'virtual', query: NODE, keys: () => [KEY], fingerprint: lineOf },
    watchOne('virtual', COREDNS, KEY),
  ],
  async reconcile({ virtual }) {
    const configMap = await virtual.get(COREDNS);
    if (!configMap) return;
    const lines: string[] = [];
    for await (const { items } of virtual.pages(NODE)) lines.push(...items.map(lineOf).filter(Boolean));
    const NodeHosts = lines.sort().join('\n');
    if (valueAt(configMap, 'data', 'NodeHosts') === NodeHosts) return;
    await virtual.patch(COREDNS, { metadata: { uid: configMap.metadata.uid }, data: { NodeHosts } });
  },
};
