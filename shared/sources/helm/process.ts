import { execFile } from 'node:child_process';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ProblemError, stalled, waiting } from '../../api/outcome.ts';
import { YAML_LIMITS } from '../../manifests/yaml/limits.ts';

export const HELM_TIMEOUT_SECONDS = 30;

export type HelmOptions = Readonly<{
  /** The program; "helm" on the PATH of `env` if not given. */
  binary?: string;
  /** The entry point's environment. Helm gets only PATH and the proxy and CA settings from it. */
  env?: Readonly<Record<string, string | undefined>>;
  timeoutSeconds?: number;
}>;

/** Both streams can quote values, so neither may be logged or shown as it is. */
export type HelmOutput = Readonly<{ ok: boolean; stdout: string; stderr: string }>;

export type RunOptions = Readonly<{ stdin?: string; timeoutSeconds?: number }>;

const INHERITED = /^(?:PATH|SSL_CERT_FILE|SSL_CERT_DIR|(?:HTTPS?|NO)_PROXY)$/i;

/** A private, empty directory in which helm runs. It sees no plugins, repositories or kubeconfig of this machine. */
export class HelmWorkspace implements AsyncDisposable {
  readonly directory: string;
  readonly #options: HelmOptions;

  private constructor(directory: string, options: HelmOptions) {
    this.directory = directory;
    this.#options = options;
  }

  static async create(options: HelmOptions): Promise<HelmWorkspace> {
    return new HelmWorkspace(await mkdtemp(join(tmpdir(), 'kubeferry-helm-')), options);
  }

  /** Returns the file's path. Helm reads "kubeconfig" and "registry.json" without being told to. */
  async write(name: string, content: string | Uint8Array): Promise<string> {
    const path = join(this.directory, name);
    await writeFile(path, content, { mode: 0o600 });
    return path;
  }

  /** No shell is involved. Give users' text as `--flag=TEXT` or after `--`, and values on `stdin` with `--values=-`. */
  run(args: readonly string[], { stdin = '', timeoutSeconds }: RunOptions = {}): Promise<HelmOutput> {
    const { binary = 'helm' } = this.#options;
    const seconds = timeoutSeconds ?? this.#options.timeoutSeconds ?? HELM_TIMEOUT_SECONDS;
    const limits = { timeout: seconds * 1000, maxBuffer: YAML_LIMITS.bytes, killSignal: 'SIGKILL' } as const;
    return new Promise((resolve, reject) => {
      const child = execFile(
        binary,
        args,
        { ...limits, cwd: this.directory, env: this.#env() },
        (error, stdout, stderr) => {
          if (!error || typeof error.code === 'number') resolve({ ok: !error, stdout, stderr });
          else reject(interruption(error, `helm ${args[0]}`, seconds));
        },
      );
      // Helm may exit before it has read its input, and its exit status then says why.
      child.stdin?.on('error', () => {}).end(stdin);
    });
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await rm(this.directory, { recursive: true, force: true });
  }

  #env(): Record<string, string | undefined> {
    return {
      ...Object.fromEntries(Object.entries(this.#options.env ?? {}).filter(([name]) => INHERITED.test(name))),
      HOME: this.directory,
      TMPDIR: this.directory,
      KUBECONFIG: join(this.directory, 'kubeconfig'),
      HELM_REGISTRY_CONFIG: join(this.directory, 'registry.json'),
      HELM_NO_PLUGINS: '1',
    };
  }
}

function interruption(error: { code?: unknown; killed?: boolean }, command: string, seconds: number): ProblemError {
  if (error.code === 'ERR_CHILD_PROCESS_STDIO_MAXBUFFER') {
    return new ProblemError(stalled('ChartTooLarge', `${command} wrote more than ${YAML_LIMITS.bytes >> 20} MiB`));
  }
  if (error.killed) return new ProblemError(waiting('HelmTimeout', `${command} did not end within ${seconds} s`));
  if (error.code === 'ENOENT') {
    const fix = 'put Helm 4 on the PATH, or on AWS give the construct a helm layer';
    return new ProblemError(stalled('HelmMissing', `helm is not installed where the reconciler runs; ${fix}`));
  }
  return new ProblemError(waiting('HelmFailed', `${command} could not run, or was killed (${error.code ?? 'signal'})`));
}
