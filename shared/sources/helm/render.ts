import { releaseName } from '../../api/chart.ts';
import { describeRef, type KubeObject, refOf } from '../../api/object.ts';
import { describeIssues, namespaceName } from '../../api/schema.ts';
import { readManifests } from '../../manifests/read.ts';
import { InputError } from '../../support/errors.ts';
import { canonicalJson, isObject, type JsonObject, yamlSafeJson } from '../../support/json.ts';
import { listSome, truncate } from '../../support/text.ts';
import type { Chart } from './chart.ts';
import type { HelmOutput, HelmWorkspace } from './process.ts';

export type Release = Readonly<{
  name: string;
  namespace: string;
  values?: JsonObject;
  /** What templates see in `.Capabilities`. Helm's defaults if not given. */
  kubeVersion?: string;
  apiVersions?: readonly string[];
}>;

/** Renders twice. Each process has its own cache, so output that varies would be rewritten on the targets for ever. */
export async function repeatableObjects(
  workspace: HelmWorkspace,
  chart: Chart,
  release: Release,
): Promise<KubeObject[]> {
  const text = await renderChart(workspace, chart, release);
  const again = await renderChart(workspace, chart, release);
  const objects = objectsOfRendering(text, chart);
  if (again === text) return objects;
  const others = objectsOfRendering(again, chart);
  const differing = [...missingFrom(others, objects), ...missingFrom(objects, others)];
  if (differing.length === 0) return objects;
  const names = listSome([...new Set(differing.map((object) => describeRef(refOf(object))))]);
  const fix =
    'set what it generates (passwords, certificates, random names) in the values, or point it at an existing Secret';
  throw new InputError('ChartNotRepeatable', `${chart.label} renders differently each time, in ${names}; ${fix}`);
}

function missingFrom(these: readonly KubeObject[], objects: readonly KubeObject[]): KubeObject[] {
  const known = new Set(these.map((object) => canonicalJson(object)));
  return objects.filter((object) => !known.has(canonicalJson(object)));
}

/** What `helm template` prints, with the chart's CRDs. */
async function renderChart(workspace: HelmWorkspace, chart: Chart, release: Release): Promise<string> {
  const { values = {}, kubeVersion, apiVersions = [] } = release;
  const flags = [
    '--include-crds',
    '--skip-tests',
    ...(kubeVersion ? [`--kube-version=${kubeVersion}`] : []),
    ...apiVersions.map((version) => `--api-versions=${version}`),
  ];
  const args = ['template', ...flags, ...(await releaseArguments(workspace, chart, release))];
  const run = (given: unknown): Promise<HelmOutput> => workspace.run(args, { stdin: yamlSafeJson(given) });
  const output = await run(values);
  if (output.ok) return output.stdout;
  // A template can put a value into its error in any encoding. If other values give the same error, it quotes none.
  const control = await run(disguised(values));
  const cause = control.stderr === output.stderr ? ownWords(output.stderr, workspace) : withheldCause(output.stderr);
  throw new InputError('ChartNotRendered', `${chart.label} could not be rendered: ${cause}`);
}

/** The last arguments of `template`, `install` and `upgrade`. The values go to standard input. */
export async function releaseArguments(workspace: HelmWorkspace, chart: Chart, release: Release): Promise<string[]> {
  const name = releaseName.safeParse(release.name).error;
  const namespace = namespaceName.safeParse(release.namespace).error;
  const error = name ?? namespace;
  if (error) throw new InputError('InvalidRelease', describeIssues(error, name ? 'releaseName' : 'namespace'));
  const path = await workspace.write('chart.tgz', chart.archive);
  return [`--namespace=${release.namespace}`, '--values=-', '--', release.name, path];
}

/** The same structure with every string and number changed, each keeping its truthiness for the templates. */
function disguised(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(disguised);
  if (isObject(value)) return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, disguised(item)]));
  if (!value || value === true) return value;
  if (typeof value !== 'string') return value === 1 ? 2 : 1;
  return value.startsWith('x') || value.endsWith('x') ? 'q' : 'x';
}

function ownWords(stderr: string, { directory }: HelmWorkspace): string {
  const words = stderr.slice(Math.max(stderr.indexOf('Error: '), 0)).replace(/^Error: |Use --debug flag.*/g, '');
  return truncate(words.replaceAll(`${directory}/`, '').replace(/\s+/g, ' ').trim(), 600);
}

/** Where a failed run of helm went wrong, without anything that it may have quoted. */
export function withheldCause(stderr: string): string {
  const [, template] =
    /^Error: (?:[A-Z ]+: )?(?:execution error at \(|template: |YAML parse error on )?([-\w./]+\/templates\/[-\w./]+(?::\d+)?)/m.exec(
      stderr.slice(0, stderr.indexOf('\n', stderr.indexOf('Error: '))),
    ) ?? [];
  const schema = /^Error: .*values don't meet the specifications/.test(stderr);
  const where = schema ? "the values do not fit the chart's schema" : `it failed${template ? ` in ${template}` : ''}`;
  return `${where}; helm's own words are withheld because they may quote a value, so run helm with these values to see them`;
}

/** Hooks of an install become ordinary objects, before or after the rest. Those of other events are left out. */
function objectsOfRendering(text: string, chart: Chart): KubeObject[] {
  const phases = Object.groupBy(readManifests(text, `the output of ${chart.label}`), ({ metadata }) => {
    const events = metadata.annotations?.['helm.sh/hook'];
    if (!events) return 'main';
    if (events.includes('pre-install')) return 'before';
    return events.includes('post-install') ? 'after' : 'never';
  });
  const weight = ({ metadata }: KubeObject): number => Number(metadata.annotations?.['helm.sh/hook-weight']) || 0;
  const inOrder = (hooks: KubeObject[] = []): KubeObject[] => hooks.toSorted((a, b) => weight(a) - weight(b));
  const { crds = [], rest = [] } = Object.groupBy(phases.main ?? [], ({ kind }) =>
    kind === 'CustomResourceDefinition' ? 'crds' : 'rest',
  );
  return [...crds, ...inOrder(phases.before), ...rest, ...inOrder(phases.after)];
}
