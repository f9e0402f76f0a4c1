import { GROUP } from '../../../../api/names.ts';
import { SECRET } from '../../../../api/object.ts';
import { ProblemError, stalled, waiting } from '../../../../api/outcome.ts';
import { kubeconfigOf } from '../../../../fleet/kubeconfig-text.ts';
import { problemOf } from '../../../../kube/problem.ts';
import { type Chart, pullChart } from '../../../../sources/helm/chart.ts';
import { helmOf } from '../../../../sources/helm/helm.ts';
import { HELM_TIMEOUT_SECONDS, type HelmWorkspace } from '../../../../sources/helm/process.ts';
import { releaseArguments, withheldCause } from '../../../../sources/helm/render.ts';
import { yamlSafeJson } from '../../../../support/json.ts';
import type { Scope } from '../../scope.ts';
import type { ChartEntry } from './input.ts';
import { continueLater } from './progress.ts';

/** Helm stores it on each revision's Secret in the same write, so no crash can part the two. */
const ENTRY_LABEL = `${GROUP}/init-chart`;

const HISTORY = '--history-max=5';
const SHORTEST_RUN_SECONDS = 5;

/** Helm gets this long to record that it timed out, before it is killed. */
const GRACE_SECONDS = 5;

const PASSING =
  /dial tcp|connection (refused|reset)|\bEOF\b|http2:|timeout|deadline exceeded|server is currently|webhook/i;

/** Helm's own words can quote a value, so these stand in for them. */
const LASTING: readonly (readonly [RegExp, string?])[] = [
  [/execution error|parse error|template: |meet the specifications|nil pointer/],
  [/invalid ownership metadata/, 'one of its objects exists and is not part of it; delete that object'],
  [/no matches for kind/, 'the virtual cluster does not serve one of its kinds; install the CRD first'],
  [/ is invalid|typed patch object|error validating/, 'the API server found one of its objects invalid'],
  [/gzip|Chart\.yaml|chart\.metadata/, 'the archive is not a chart; use the output of "helm package"'],
  [/requires kubeVersion/, "the chart does not support the virtual cluster's version"],
];

export type Revision = Readonly<{ version: number; status: string; hash?: string }>;

export type ReleaseName = Readonly<{ namespace: string; name: string }>;

/** One Helm release in the virtual cluster. */
export class Release {
  readonly #scope: Scope;
  readonly #namespace: string;
  readonly #name: string;

  constructor(scope: Scope, { namespace, name }: ReleaseName) {
    this.#scope = scope;
    this.#namespace = namespace;
    this.#name = name;
  }

  /** Newest first. Read from Helm's Secrets, which spares a process and cannot mistake an error for absence. */
  async history(): Promise<Revision[]> {
    const query = { ...SECRET, namespace: this.#namespace, labelSelector: 'owner=helm', metadataOnly: true };
    return (await this.#scope.virtual.list(query))
      .flatMap(({ metadata: { labels = {} } }) => (labels.name === this.#name ? [labels] : []))
      .map((labels) => ({ version: Number(labels.version), status: labels.status ?? '', hash: labels[ENTRY_LABEL] }))
      .sort((one, other) => other.version - one.version);
  }

  /** Installs or upgrades. A failed download has the reason ChartPullFailed. */
  deploy(entry: ChartEntry, hash: string): Promise<void> {
    return helmOf(this.#scope.context).inWorkspace(async (workspace) => {
      const target = await releaseArguments(workspace, await this.#chart(workspace, entry), entry);
      const flags = ['--install', '--create-namespace', '--reset-values', '--force-conflicts', HISTORY];
      await this.#run(workspace, ['upgrade', ...flags, `--labels=${ENTRY_LABEL}=${hash}`, ...target], entry);
    });
  }

  /** Goes back to the last revision that worked, or uninstalls if there is none. */
  undo(history: readonly Revision[]): Promise<void> {
    const [good] = ['deployed', 'superseded'].flatMap((wanted) => history.filter(({ status }) => status === wanted));
    if (!good || history[0]?.status === 'uninstalling') return this.uninstall();
    return this.#command(['rollback', '--force-conflicts', HISTORY], String(good.version));
  }

  uninstall(): Promise<void> {
    return this.#command(['uninstall']);
  }

  #command(start: readonly string[], ...rest: readonly string[]): Promise<void> {
    const args = [...start, `--namespace=${this.#namespace}`, '--', this.#name, ...rest];
    return helmOf(this.#scope.context).inWorkspace((workspace) => this.#run(workspace, args));
  }

  async #chart(workspace: HelmWorkspace, { settings }: ChartEntry): Promise<Chart> {
    const {
      bundle,
      repo: repository = '',
      name = '',
      version = '',
      username,
      password = '',
      insecure,
      plainHttp,
    } = settings;
    if (bundle) return { label: 'the bundle', archive: Buffer.from(bundle, 'base64') };
    if (this.#secondsLeft() < 2 * SHORTEST_RUN_SECONDS) throw continueLater();
    const credentials = username ? { username, password } : undefined;
    const remote = { repository, name, version, credentials, insecure, plainHttp };
    const chart = await pullChart(workspace, remote).catch((error) => {
      const problem = problemOf(error);
      const message = problem.message.replace('credentialsSecret', 'username and password');
      throw new ProblemError({ ...problem, reason: 'ChartPullFailed', message });
    });
    if (this.#secondsLeft() >= SHORTEST_RUN_SECONDS) return chart;
    // Trying again at once would download it again, perhaps for ever.
    const message = `downloading ${chart.label} left no time to install it; use a nearer repository, or bundle`;
    throw new ProblemError(waiting('ChartPullFailed', message));
  }

  #secondsLeft(): number {
    return Math.floor((this.#scope.context.deadline - Date.now()) / 1000);
  }

  async #run(workspace: HelmWorkspace, [command = '', ...args]: readonly string[], entry?: ChartEntry): Promise<void> {
    const { virtual } = this.#scope;
    const left = this.#secondsLeft();
    if (left < SHORTEST_RUN_SECONDS) throw continueLater();
    const seconds = Math.min(left, entry?.timeoutSeconds ?? HELM_TIMEOUT_SECONDS);
    await workspace.write('kubeconfig', await kubeconfigOf(virtual.connection.endpoint));
    const { ok, stderr } = await workspace.run([command, `--timeout=${seconds}s`, ...args], {
      stdin: yamlSafeJson(entry?.values ?? {}),
      timeoutSeconds: seconds + GRACE_SECONDS,
    });
    if (ok) return;
    // Throws if the cluster is the cause.
    await virtual.version();
    const lasting = PASSING.test(stderr) ? undefined : LASTING.find(([pattern]) => pattern.test(stderr));
    const late = /deadline exceeded|timed out/.test(stderr) ? `it did not end within ${seconds} s` : undefined;
    const cause = lasting?.[1] ?? late ?? withheldCause(stderr);
    const message = `helm ${command} of release ${this.#namespace}/${this.#name}: ${cause}`;
    throw new ProblemError((lasting ? stalled : waiting)('HelmFailed', message));
  }
}
