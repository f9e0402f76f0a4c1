import { spawn } from 'node:child_process';
import type { Command } from 'commander';
import * as z from 'zod';
import type { Cluster } from '../../shared/kube/cluster.ts';
import { checked } from '../support/arguments.ts';
import { openHub } from '../support/hub.ts';
import { interrupted, interruption } from '../support/interrupt.ts';
import { isInteractive, print } from '../support/output.ts';
import { hookOption } from '../support/read-only-context.ts';
import type { UiOptions } from './server.ts';

/** Serves the web view until the signal comes. */
export async function showUi(hub: Cluster, options: UiOptions & { open: boolean }, signal: AbortSignal): Promise<void> {
  using ui = await (await import('./server.ts')).startUi(hub, options);
  print(`The web view is at ${ui.url}\nWhoever has that address acts with your rights. Ctrl-C stops it.`);
  // If no browser opens, the address has been printed.
  if (options.open && isInteractive())
    spawn(process.platform === 'darwin' ? 'open' : 'xdg-open', [ui.url], { stdio: 'ignore' })
      .on('error', () => {})
      .unref();
  await interrupted(signal);
}

export function addUi(program: Command): void {
  program
    .command('ui')
    .summary('open a web view of the fleet')
    .description('Serve a live view of the fleet on this machine, with the rights of your kubeconfig, until Ctrl-C.')
    .option(
      '--port <number>',
      'the port on 127.0.0.1 (default: any that is free)',
      checked(z.coerce.number().int().min(0).max(65_535)),
    )
    .option('--no-open', 'only print the address')
    .option('--read-only', 'turn the actions off')
    .addOption(hookOption())
    .action(async (options: UiOptions & { open: boolean }, command: Command) =>
      showUi(await openHub(command), options, interruption()),
    );
}
