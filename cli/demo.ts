import type { Command } from 'commander';
import { addSamplePolicies } from '../infra/local/sample-fleet.ts';
import { SAMPLE_TARGETS, startSandbox } from '../infra/local/sandbox.ts';
import { ensureToolchain } from '../infra/local/setup/toolchain.js';
import { tourOf } from '../infra/local/tour.ts';
import { messageOf } from '../shared/support/errors.ts';
import { interrupted, interruption } from './support/interrupt.ts';
import { createLogger } from './support/log.ts';
import { print } from './support/output.ts';

function printStep(startedAt: number, text: string): void {
  const elapsed = performance.now() - startedAt;
  const time = elapsed < 1000 ? `${Math.round(elapsed)} ms` : `${(elapsed / 1000).toFixed(1)} s`;
  print(`  ok ${time.padStart(7)}  ${text}`);
}

export function addDemo(program: Command): void {
  program
    .command('demo')
    .summary('take the tour on throwaway clusters')
    .description(
      'Start real API servers, sync a Secret, break things, watch them mend, and clean up. Needs no Docker and no AWS account.',
    )
    .option('-v, --verbose', "show the pipeline's log too")
    .option('--ui', 'in place of the tour, leave the clusters up with sample policies, and open the web view')
    .option('--no-open', "with --ui, only print the view's address")
    .action(async (options: { verbose?: boolean; ui?: boolean; open: boolean }) => {
      const signal = interruption();
      await ensureToolchain();
      print(
        'kubeferry demo: real Kubernetes API servers, a real SQS endpoint, and each step read back from the clusters.\n',
      );
      let startedAt = performance.now();
      const log = createLogger({ logLevel: options.verbose ? 'info' : 'error' });
      await using sandbox = await startSandbox({ targets: SAMPLE_TARGETS, log, signal });
      printStep(startedAt, 'A hub and three targets are up: east and west (env=prod), lab (env=dev)');
      if (options.ui) {
        await addSamplePolicies(sandbox.hub.api);
        print(`\nFor kubectl and kubeferry: export KUBECONFIG=${sandbox.hub.kubeconfigPath}`);
        return await (await import('./ui/command.ts')).showUi(sandbox.hub.api, options, signal);
      }
      for (const step of tourOf(sandbox)) {
        startedAt = performance.now();
        await Promise.race([step.run(), interrupted(signal)]).catch((error) => {
          throw new Error(`this step did not hold: ${step.title} (${messageOf(error)})`);
        });
        signal.throwIfAborted();
        printStep(startedAt, step.title);
      }
      print('\nEvery step held. To try it yourself: kubeferry sandbox (in a checkout, npm run -s cli -- sandbox)');
    });
}
