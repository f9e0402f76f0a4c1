import * as z from 'zod';

const LONGEST_WINDOW_SECONDS = 30 * 86_400;

/** For the spec of every kind that removes copies. */
export const removalBudgetField = z
  .object({
    copies: z.int().min(0).describe('How many copies may be removed without approval.'),
    perSeconds: z.int().min(1).max(LONGEST_WINDOW_SECONDS).describe('How long a removal counts against the budget.'),
  })
  .optional()
  .describe('Removals beyond this wait for "kubeferry approve", whatever their cause. Unset: no budget.');

/** For the status of the same kinds. */
export const removalStatusFields = {
  heldRemoval: z
    .object({
      id: z.string(),
      count: z.int(),
      examples: z.array(z.string()),
      overBudget: z.boolean().optional().describe('It is removalBudget that holds it.'),
    })
    .optional()
    .describe('The removal that the brake holds.'),
  recentRemovals: z
    .array(z.object({ at: z.int().describe('In epoch seconds, rounded up.'), count: z.int() }))
    .optional()
    .describe('The removals that count against removalBudget.'),
};

export type RemovalBudget = NonNullable<z.infer<typeof removalBudgetField>>;
export type RemovalStatus = z.infer<z.ZodObject<typeof removalStatusFields>>;
export type HeldRemoval = NonNullable<RemovalStatus['heldRemoval']>;
export type RecentRemovals = NonNullable<RemovalStatus['recentRemovals']>;
