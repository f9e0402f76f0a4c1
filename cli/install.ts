import type { Command } from 'commander';
import { Option } from 'commander';
import { install, installedObjects } from '../infra/kubernetes/install.ts';
import { describeRef, refOf } from '../shared/api/object.ts';
import { labelValue } from '../shared/api/selector.ts';
import { checked } from './support/arguments.ts';
import { openCluster } from './support/hub.ts';
import { print } from './support/output.ts';
import { printYaml } from './support/yaml-output.ts';

export function addInstall(program: Command): void {
  program
    .command('install')
    .summary('put the CRDs, namespace and RBAC on the hub')
    .description(
      'Put the CRDs, namespace and RBAC on the hub. Run it again after an upgrade. Nothing is installed in targets.',
    )
    .option('--print', 'print the manifests, for GitOps, and touch no cluster')
    .addOption(
      new Option(
        '--id <id>',
        "the id that marks copies; give a lost hub's id to take its copies over (default: the hub's own)",
      )
        .argParser(checked(labelValue.min(1)))
        .conflicts('print'),
    )
    .action(async (options: { print?: boolean; id?: string }, command: Command) => {
      if (options.print) return printYaml(installedObjects());
      for (const object of await install(await openCluster(command), options.id))
        print(`applied ${describeRef(refOf(object))}`);
      print(
        '\nNext: "kubeferry target add NAME --from KUBECONFIG" for each cluster, then "kubeferry run" or "cdk deploy".',
      );
    });
}
