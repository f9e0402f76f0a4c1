import { hash } from 'node:crypto';
import type { Kind } from '../../api/object.ts';
import { vcluster } from './marks.ts';

export const ROOT_CA = 'kube-root-ca.crt';

/** Kubernetes does not validate every reference, so text that cannot be a name is never looked up. */
export function isName(text: string | undefined): text is string {
  return /^[a-z0-9][-a-z0-9.]{0,252}$/.test(text ?? '');
}

function hex(text: string, digits: number): string {
  return hash('sha256', text).slice(0, digits);
}

/** Joins with "-", and hashes the tail of what would pass 63 bytes. Kubernetes names are ASCII. */
export function joinName(...parts: readonly string[]): string {
  const whole = parts.join('-');
  return whole.length <= 63 ? whole : `${whole.slice(0, 52)}-${hex(whole, 10)}`.replaceAll('.-', '-');
}

/** Whether `Names.clusterScoped` or `Names.classless` can give this name, for any virtual cluster. */
export function isTranslatedClass(name: string): boolean {
  return name.startsWith('vcluster-') && /-x-|-[0-9a-f]{10}$/.test(name);
}

/** What virtual names and label keys are called on the host. They cannot be parsed back. */
export class Names {
  readonly cluster: string;
  readonly hostNamespace: string;
  readonly multiNamespace: boolean;

  constructor(cluster: string, hostNamespace: string, multiNamespace: boolean) {
    this.cluster = cluster;
    this.hostNamespace = hostNamespace;
    this.multiNamespace = multiNamespace;
  }

  name(name: string, namespace: string, kind?: Kind): string {
    if (!this.multiNamespace) return name && joinName(name, 'x', namespace, 'x', this.cluster);
    // The host publishes its own under this name in every namespace.
    return kind?.kind === 'ConfigMap' && name === ROOT_CA ? joinName('vcluster', name, 'x', this.cluster) : name;
  }

  namespace(namespace: string): string {
    return this.multiNamespace ? `vcluster-${hex(namespace, 8)}-${this.#namespaceSuffix}` : this.hostNamespace;
  }

  /** Whether `namespace` can give this host namespace. */
  coversNamespace(hostNamespace = ''): boolean {
    if (!this.multiNamespace) return hostNamespace === this.hostNamespace;
    return hostNamespace.startsWith('vcluster-') && hostNamespace.endsWith(`-${this.#namespaceSuffix}`);
  }

  /** Whether `name` can give this host name. It spares a read; only marks prove ownership. */
  coversName(hostName: string): boolean {
    return this.multiNamespace || hostName.endsWith(`-x-${this.cluster}`) || /^.{51,52}-[0-9a-f]{10}$/.test(hostName);
  }

  clusterScoped(name: string): string {
    return name && joinName('vcluster', name, 'x', this.hostNamespace, 'x', this.cluster);
  }

  /** The host class of a tenant's volumes that have none, which any classless claim could otherwise bind. */
  get classless(): string {
    return joinName('vcluster', 'x', this.hostNamespace, 'x', this.cluster);
  }

  labelKey(key: string): string {
    return this.multiNamespace ? key : joinName(vcluster('label'), this.cluster, 'x', hex(key, 10));
  }

  clusterLabelKey(key: string): string {
    return joinName(vcluster('label'), this.hostNamespace, 'x', this.cluster, 'x', hex(key, 10));
  }

  /** A label of a virtual Namespace, as its pods carry it. */
  namespaceLabelKey(key: string): string {
    return joinName(vcluster('ns-label'), this.cluster, 'x', hex(key, 10));
  }

  get clusterMarker(): string {
    return joinName(this.hostNamespace, 'x', this.cluster);
  }

  nodeService(node: string): string {
    return joinName(this.cluster, 'node', node.replaceAll('.', '-'));
  }

  get #namespaceSuffix(): string {
    return hex(`${this.hostNamespace}x${this.cluster}`, 8);
  }
}
