import type { Command } from 'commander';
import { setSuspended } from './actions/suspend.ts';
import { openHub } from './support/hub.ts';
import { type OutputOptions, outputOption, print, printJson } from './support/output.ts';
import { findPolicyWithKind } from './support/policies.ts';
import { openReadOnlyContext } from './support/read-only-context.ts';

function add(program: Command, name: 'suspend' | 'resume', summary: string): void {
  program
    .command(name)
    .summary(summary)
    .description(`Set a policy's spec.suspend, or an Addon's spec.managementState, to ${summary}.`)
    .argument('<policy>', 'a Sync by name, or KIND/NAME')
    .addOption(outputOption())
    .action(async (policy: string, { output }: OutputOptions, command: Command) => {
      const hub = await openHub(command);
      await using context = await openReadOnlyContext(hub, {});
      const { perform, result } = setSuspended(await findPolicyWithKind(hub, policy), name === 'suspend', context);
      await perform();
      if (output === 'json') printJson(result);
      else print(`${result.policy} is ${result.suspended ? 'suspended' : 'resumed'}.`);
    });
}

export const addSuspend = (program: Command): void => add(program, 'suspend', 'stop its writes and removals');
export const addResume = (program: Command): void => add(program, 'resume', 'let it write again');
