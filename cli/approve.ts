import type { Command } from 'commander';
import { APPROVAL_ANNOTATION } from '../shared/api/names.ts';
import { describeRef, refOf } from '../shared/api/object.ts';
import { policyId } from '../shared/delivery/policy/kind.ts';
import { countOf } from '../shared/support/text.ts';
import { copyRows } from '../shared/views/overview.ts';
import { openHub } from './support/hub.ts';
import { confirm, isInteractive, print, table } from './support/output.ts';
import { findPolicy } from './support/policies.ts';

export function addApprove(program: Command): void {
  program
    .command('approve')
    .summary('let a removal that the brake holds go ahead')
    .description(
      'List the copies that the removal brake holds, and let exactly those be removed. A later removal is held again.',
    )
    .argument('<policy>', 'a Sync by name, or KIND/NAME')
    .option('-y, --yes', 'do not ask first on a terminal')
    .action(async (name: string, options: { yes?: boolean }, command: Command) => {
      const hub = await openHub(command);
      const policy = await findPolicy(hub, name);
      const held = policy.status?.heldRemoval;
      if (!held) throw new Error(`${describeRef(refOf(policy))} holds no removal, so there is nothing to approve`);
      const copies = (await copyRows(hub, policyId(policy))).filter(({ reason }) => reason === 'RemovalHeld');
      print(
        table(
          ['TO REMOVE', 'TARGET'],
          copies.map(({ object, target }) => [object && describeRef(object), target]),
        ),
      );
      const count = countOf(held.count, 'copy', 'copies');
      if (!options.yes && isInteractive() && !(await confirm(`Remove ${count}?`)))
        throw new Error('nothing was approved');
      // The id is a digest of exactly these copies, so the approval matches nothing if the set has changed since.
      await hub.patch(
        refOf(policy),
        { metadata: { annotations: { [APPROVAL_ANNOTATION]: held.id } } },
        { fieldManager: 'kubeferry-cli' },
      );
      print(`\nApproved the removal of ${count}.`);
    });
}
