import type { V1Container, V1PodSpec } from '@kubernetes/client-node';
import { GROUP } from '../../../api/names.ts';
import type { Labels } from '../../../api/object.ts';
import { canonicalJson, tryParseJson } from '../../../support/json.ts';
import type { Pod } from '../kinds.ts';
import { pickKeys } from '../maps.ts';
import type { Plan } from '../plan.ts';
import { hostImage } from './translate.ts';

/** On a host pod: what we last asked for. What the host's admission changed in it is then left alone. */
const SENT = `${GROUP}/sent`;

type Amounts = Readonly<{ requests?: Labels; limits?: Labels }>;

/** Both maps are keyed by container name. */
export type Sent = Readonly<{ images: Partial<Labels>; resources: Partial<Record<string, Amounts>> }>;

function valuesOf({ containers, initContainers = [] }: V1PodSpec, imageOf: (own: V1Container) => string | undefined) {
  return {
    images: Object.fromEntries([...initContainers, ...containers].map((own) => [own.name, imageOf(own)])),
    resources: Object.fromEntries(
      containers.map(({ name, resources }) => [name, { requests: resources?.requests, limits: resources?.limits }]),
    ),
  };
}

/** What the virtual pod asks for now. */
export function sentValues(virtual: Pod, plan: Plan): Sent {
  return valuesOf(virtual.spec, ({ image }) => hostImage(image, plan));
}

export function sentAnnotation(sent: Sent): Labels {
  return { [SENT]: canonicalJson(sent) };
}

/** Without a readable record, the host pod's own values are used. */
export function lastSent(host: Pod): Sent {
  const { images, resources }: Partial<Sent> = tryParseJson(host.metadata.annotations?.[SENT] ?? '') ?? {};
  return images && resources ? { images, resources } : valuesOf(host.spec, ({ image }) => image);
}

/** The amounts that differ from those last sent, as a patch for `containers`. */
export function changedAmounts(desired: Sent, sent: Sent): { name: string; resources: Amounts }[] {
  return Object.entries(desired.resources).flatMap(([name, amounts]) => {
    const bounds = (['requests', 'limits'] as const).flatMap((bound) => {
      const asked = amounts?.[bound] ?? {};
      const changed = pickKeys(asked, (resource) => asked[resource] !== sent.resources[name]?.[bound]?.[resource]);
      return Object.keys(changed).length > 0 ? [[bound, changed] as const] : [];
    });
    return bounds.length > 0 ? [{ name, resources: Object.fromEntries(bounds) }] : [];
  });
}
