import * as z from 'zod';
import { CLAIM_PREFIX } from '../../api/namespace-policy.ts';
import type { ObjectMeta } from '../../api/object.ts';
import { shortHash } from '../../support/hash.ts';
import { tryParseJson } from '../../support/json.ts';

/** Written as `v`. Later formats keep these fields, so a claim is read whatever it says. */
export const CLAIM_FORMAT = 1;

const claim = z.object({
  installation: z.string(),
  finalizer: z.string().optional(),
  /** The uid of the owner that we bound. */
  owner: z.string().optional(),
  hook: z
    .object({
      name: z.string(),
      id: z.string().optional(),
      /** The keys of the annotations that it returned. */
      annotations: z.array(z.string()),
      digest: z.string(),
    })
    .optional(),
});

/** What a policy has put on a namespace. It is an annotation, written in the same request as what it describes. */
export type Claim = z.infer<typeof claim>;

/** Who claims: one policy of one installation. */
export type Claimant = Readonly<{ policy: string; installation: string }>;

/** The annotation's key, and the policy's own finalizer. */
export function claimKey(policy: string): string {
  return CLAIM_PREFIX + (policy.length <= 63 ? policy : `${policy.slice(0, 46)}-${shortHash(policy)}`);
}

function parseClaim(text = ''): Claim | undefined {
  return claim.safeParse(tryParseJson(text)).data;
}

/** The claim under the policy's name, whichever installation made it. */
export function anyClaim({ annotations }: ObjectMeta, policy: string): Claim | undefined {
  return parseClaim(annotations?.[claimKey(policy)]);
}

export function ownClaim(namespace: ObjectMeta, { policy, installation }: Claimant): Claim | undefined {
  const found = anyClaim(namespace, policy);
  return found?.installation === installation ? found : undefined;
}

export function otherClaims({ annotations = {} }: ObjectMeta, policy: string): Claim[] {
  return Object.entries(annotations).flatMap(([key, text]) =>
    key.startsWith(CLAIM_PREFIX) && key !== claimKey(policy) ? (parseClaim(text) ?? []) : [],
  );
}
