import type { V1NodeAddress } from '@kubernetes/client-node';
import { ProblemError, waiting } from '../../../api/outcome.ts';
import { updateIfChanged } from '../../../kube/writes.ts';
import { SERVICE, type Service } from '../kinds.ts';
import { vcluster } from '../marks.ts';
import { joinName } from '../names.ts';
import { controlService, createOnHost, deleteOnHost, hostOwners } from '../scope.ts';
import type { Scope } from '../syncer.ts';

export const KUBELET_PORT = 10250;

/** On a node Service, as a label cut to fit and as an annotation in full. */
export const NODE_LABEL = vcluster('node');

/** Node addresses that reach the virtual control plane or nothing, so that the host's kubelet stays hidden. */
export async function fakeAddresses(node: string, scope: Scope): Promise<V1NodeAddress[]> {
  const hostname = { type: 'Hostname', address: `${node.replaceAll('.', '-')}.nodes.vcluster.com` };
  if (!scope.spec.nodes?.fakeKubeletIPs) return [hostname];
  return [hostname, { type: 'InternalIP', address: (await ensureNodeService(node, scope)).spec.clusterIP ?? '' }];
}

async function readNodeService(node: string, { host, spec, translate }: Scope) {
  const ref = { namespace: spec.namespace, name: translate.nodeService(node) };
  const service = await host.get<Service>({ ...SERVICE, ...ref });
  return {
    ref,
    service,
    ours: service && translate.isMarked(service) && service.metadata.annotations?.[NODE_LABEL] === node,
  };
}

async function ensureNodeService(node: string, scope: Scope): Promise<Service> {
  const { ref, service, ours } = await readNodeService(node, scope);
  if (service && !ours) {
    throw new ProblemError(
      waiting('NameTaken', `node ${node} needs the host Service ${ref.name}, which is not ours; remove it`),
    );
  }
  const { selector } = (await controlService<Service>(scope))?.spec ?? {};
  if (service) return updateIfChanged(scope.host, service, { spec: { ...service.spec, selector } });
  const { labels, annotations } = scope.translate.ownerMarks();
  const metadata = {
    ...ref,
    labels: { ...labels, [vcluster('belongs-to')]: scope.name, [NODE_LABEL]: joinName(node) },
    annotations: { ...annotations, [NODE_LABEL]: node },
    ownerReferences: await hostOwners(scope),
  };
  const ports = [{ name: 'kubelet', port: KUBELET_PORT, targetPort: 8443 }];
  return createOnHost<Service>(scope, { ...SERVICE, metadata, spec: { selector, ports } });
}

export async function removeNodeService(node: string, scope: Scope): Promise<void> {
  if (!scope.spec.nodes?.fakeKubeletIPs) return;
  const { service, ours } = await readNodeService(node, scope);
  if (service && ours) await deleteOnHost(scope, service);
}
