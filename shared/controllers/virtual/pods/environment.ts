import type { V1Container, V1EnvVar, V1ObjectFieldSelector, V1PodSpec, V1ServicePort } from '@kubernetes/client-node';
import { objectsAt } from '../maps.ts';
import type { Names } from '../names.ts';
import { FIELD_ANNOTATIONS } from './metadata.ts';
import { allContainers } from './references.ts';

export type Link = Readonly<{ name: string; address: string; ports: readonly V1ServicePort[] }>;

function linkVariables({ name, address, ports }: Link): [string, string][] {
  const variableName = (text: string): string => text.toUpperCase().replaceAll('-', '_');
  const prefix = variableName(name);
  const host = address.includes(':') ? `[${address}]` : address;
  const variables: [string, string][] = [[`${prefix}_SERVICE_HOST`, address]];
  for (const [index, { name: portName, port, protocol = 'TCP' }] of ports.entries()) {
    const url = `${protocol.toLowerCase()}://${host}:${port}`;
    const stem = `${prefix}_PORT_${port}_${protocol}`;
    if (index === 0) variables.push([`${prefix}_SERVICE_PORT`, String(port)], [`${prefix}_PORT`, url]);
    if (portName) variables.push([`${prefix}_SERVICE_PORT_${variableName(portName)}`, String(port)]);
    variables.push(
      [stem, url],
      [`${stem}_PROTO`, protocol.toLowerCase()],
      [`${stem}_PORT`, String(port)],
      [`${stem}_ADDR`, address],
    );
  }
  return variables;
}

/** What a kubelet would set for these Services. A later one wins. */
export function serviceVariables(links: readonly Link[]): V1EnvVar[] {
  return [...new Map(links.flatMap(linkVariables))]
    .map(([name, value]) => ({ name, value }))
    .sort((a, b) => (a.name < b.name ? -1 : 1));
}

/** They go first, so that the container's own can refer to them. */
export function prependVariables(container: V1Container, variables: readonly V1EnvVar[]): void {
  const own = container.env ?? [];
  const defined = new Set(own.map(({ name }) => name));
  container.env = [...variables.filter(({ name }) => !defined.has(name)), ...own];
}

/** Makes the downward API describe the virtual pod. */
export function translateFieldRefs(spec: V1PodSpec, names: Names): void {
  const holders = [
    ...allContainers(spec).flatMap((container) => objectsAt(container, 'env.valueFrom')),
    ...['volumes', 'volumes.projected.sources'].flatMap((path) => objectsAt(spec, `${path}.downwardAPI.items`)),
  ];
  for (const selector of holders.flatMap((holder) => objectsAt<V1ObjectFieldSelector>(holder, 'fieldRef'))) {
    const annotation = FIELD_ANNOTATIONS.get(selector.fieldPath);
    const label = /^metadata\.labels\['(.+)'\]$/.exec(selector.fieldPath)?.[1];
    if (annotation) selector.fieldPath = `metadata.annotations['${annotation}']`;
    else if (label) selector.fieldPath = `metadata.labels['${names.labelKey(label)}']`;
  }
}
