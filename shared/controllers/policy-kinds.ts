import type { DeliveringSpec, PolicyKind } from '../delivery/policy/kind.ts';
import { addonKind } from './addon/index.ts';
import { syncKind } from './sync/index.ts';

export type AnyPolicyKind = PolicyKind<DeliveringSpec>;

/** The kinds that deliver copies, for the commands that work on all of them. */
export const policyKinds: readonly AnyPolicyKind[] = [syncKind, addonKind];
