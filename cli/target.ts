import { type Command, InvalidArgumentError, Option } from 'commander';
import { addTarget as register, removeTarget } from '../infra/kubernetes/targets.ts';
import type { Labels } from '../shared/api/object.ts';
import { dnsName } from '../shared/api/schema.ts';
import { labelKey, labelValue } from '../shared/api/selector.ts';
import { clusterIdOf } from '../shared/fleet/installation.ts';
import { endpointFromKubeconfig } from '../shared/fleet/kubeconfig.ts';
import { Cluster } from '../shared/kube/cluster.ts';
import { targetRows } from '../shared/views/overview.ts';
import { type CheckResult, connectionFault, warning } from './doctor-check.ts';
import { checked } from './support/arguments.ts';
import { openHub } from './support/hub.ts';
import { loadKubeconfig, selfContained } from './support/kubeconfig.ts';
import { type OutputOptions, outputOption, plain, print, printJson } from './support/output.ts';
import { targetTable } from './support/overview-text.ts';

type AddOptions = Readonly<{ from?: string; fromContext?: string; hub?: true; label?: Labels; explicitOnly?: boolean }>;

function addLabels(text: string, earlier: Labels = {}): Labels {
  const pairs = text.split(',').map((pair) => {
    const [, key, value] = /^([^=]*)=(.*)$/s.exec(pair) ?? [];
    if (key === undefined || value === undefined) throw new InvalidArgumentError('write it as KEY=VALUE');
    return [checked(labelKey)(key), checked(labelValue)(value)];
  });
  return { ...earlier, ...Object.fromEntries(pairs) };
}

async function checkCredentials(cluster: Cluster, namespace: string): Promise<CheckResult | undefined> {
  try {
    await clusterIdOf(cluster);
    if (await mayWriteAnything(cluster, namespace)) return undefined;
    const fix =
      'unless they are meant for other namespaces, grant them what your policies deliver; "kubeferry doctor" checks that';
    return warning(
      'permissions',
      `the credentials work, but may not write anything cluster-wide or in ${namespace}`,
      fix,
    );
  } catch (error) {
    return connectionFault(error, 'add the Target again with credentials that work');
  }
}

async function mayWriteAnything(cluster: Cluster, namespace: string): Promise<boolean> {
  const review = {
    apiVersion: 'authorization.k8s.io/v1',
    kind: 'SelfSubjectRulesReview',
    metadata: { name: '' },
    spec: { namespace },
  };
  const { status } = await cluster.create<{ status: { incomplete: boolean; resourceRules: { verbs: string[] }[] } }>(
    review,
  );
  // An authoriser other than RBAC, as on EKS, cannot list its rules.
  return status.incomplete || status.resourceRules.some(({ verbs }) => verbs.includes('*') || verbs.includes('patch'));
}

async function add(name: string, options: AddOptions, command: Command): Promise<void> {
  const { from, fromContext, label: labels, explicitOnly } = options;
  if (!from && !options.hub) command.error('error: say where the cluster is, with --from FILE or --hub');
  const config = from ? await loadKubeconfig({ kubeconfig: from, context: fromContext }) : undefined;
  const kubeconfig = config && selfContained(config);
  const endpoint = from && kubeconfig && endpointFromKubeconfig(kubeconfig, from);
  await register(await openHub(command), {
    name,
    labels,
    explicitOnly,
    ...(kubeconfig ? { kubeconfig } : { hub: true }),
  });
  print(`Target ${name} is registered.`);
  if (!endpoint) return;
  // This is only a warning, because the pipeline may have a network path that this machine lacks.
  const namespace = config?.getContextObject(config.currentContext)?.namespace || 'default';
  const fault = await checkCredentials(new Cluster(endpoint, name), namespace);
  if (fault)
    process.stderr.write(`warning: from this machine, ${plain(fault.message)}\n  fix: ${plain(fault.fix ?? '')}\n`);
}

export function addTarget(program: Command): void {
  const target = program
    .command('target')
    .summary('register, list and remove clusters')
    .description('Register, list and remove clusters.');
  target
    .command('add')
    .summary('register a cluster, or replace its credentials')
    .description(
      'Register a cluster, or replace its credentials. One context is stored in a Secret on the hub, with its files embedded.',
    )
    .argument('<name>', 'the name of the Target', checked(dnsName))
    .option('--from <file>', "the cluster's kubeconfig, or - for standard input")
    .option('--from-context <name>', 'the context in that file (default: its current one)')
    .addOption(new Option('--hub', 'register the hub itself').conflicts(['from', 'fromContext']))
    .option('-l, --label <key=value>', 'a label for selectors; repeat for more', addLabels)
    .option('--explicit-only', 'let only policies that name this Target choose it')
    .addHelpText('after', '\nExample:\n  kubeferry target add east --from east.kubeconfig --label env=prod')
    .action(add);
  target
    .command('list')
    .description('list the Targets and whether they are reachable')
    .addOption(outputOption())
    .action(async ({ output }: OutputOptions, command: Command) => {
      const rows = await targetRows(await openHub(command));
      if (output === 'json') printJson(rows);
      else print(targetTable(rows));
    });
  target
    .command('remove')
    .description('forget a cluster and its stored credentials; its copies stay')
    .argument('<name>', 'the name of the Target', checked(dnsName))
    .action(async (name: string, _options: object, command: Command) => {
      if (!(await removeTarget(await openHub(command), name)))
        throw new Error(`there is no Target named "${name}"; see "kubeferry target list"`);
      print(`Target ${name} is removed. Its copies stay in that cluster, and are no longer managed.`);
    });
}
