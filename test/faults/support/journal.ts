import type { Call } from './process.ts';
import { holdsMarkedValue } from './secret.ts';

/** What the watcher writes whether or not anything has changed. */
const ROUTINE = /kubeferry-(checkpoint|watcher|pipeline)|leases$/;

/** Records, as opposed to the objects that users care about. */
const BOOKKEEPING = /deliveries|events|leases|token$|configmaps\/kubeferry-|secrets\/revision-/;

const KEPT_LINES = 400;

/** All that a run's pipeline did, and the promises that it broke on the way. */
export class Journal {
  readonly violations: string[] = [];
  /** Calls since `beginStep`. */
  calls: Call[] = [];
  /** How often each object was created or deleted, over the whole run. */
  readonly births = new Map<string, number>();
  /** Calls under way. */
  open = 0;
  /** Grows with every sign of life. */
  activity = 0;
  readonly #id: string;
  /** A resync tries a stalled copy again, and is refused again. */
  readonly #refused = new WeakSet<Call>();
  readonly #lines: string[] = [];

  constructor(id: string) {
    this.#id = id;
  }

  beginStep(name: string): void {
    this.calls = [];
    this.note(`--- ${name}`);
  }

  note(line: string): void {
    this.#lines.push(`${new Date().toISOString().slice(17, 23)} ${line}`);
    if (this.#lines.length > 2 * KEPT_LINES) this.#lines.splice(0, KEPT_LINES);
  }

  tail(count = KEPT_LINES): string {
    return this.#lines.slice(-count).join('\n');
  }

  /** A path, less what differs between runs. */
  describe(path: string): string {
    return path
      .replace(/^\/(api\/v1|apis\/[^/]+\/[^/]+)\/(namespaces\/[^/]+-system\/)?/, '')
      .replaceAll(this.#id, 'RUN')
      .replace(/[-.][0-9a-f]{10,}/g, '');
  }

  stir(): void {
    this.activity++;
  }

  search(where: string, text: string | undefined): void {
    if (text && holdsMarkedValue(text)) this.violations.push(`the marked Secret value is in ${where}`);
  }

  logged(line: string, crashed: boolean): void {
    this.search(`a log line: ${line.slice(0, 80)}`, line);
    if (!crashed) this.note(line);
  }

  /** Call the result when the call has ended. */
  began(call: Call): () => void {
    const { labels, request, body, kind } = call;
    const label = labels.join(', ');
    this.calls.push(call);
    if (!/secrets(\/|$)/.test(label)) this.search(label, body);
    if (request?.method === 'DELETE' && !JSON.parse(body).preconditions?.uid)
      this.violations.push(`${label} has no uid precondition`);
    if (
      kind === 'write' &&
      label.includes('stranger') &&
      !BOOKKEEPING.test(label) &&
      !body?.includes('"resourceVersion"')
    )
      this.violations.push(`${label} is unconditional`);
    if (ROUTINE.test(label)) return () => {};
    if (call.to === 'sqs' && body) {
      for (const { MessageBody } of JSON.parse(body))
        this.note(`${call.by.role} ${label.split(' ')[1]} <- ${MessageBody}`);
    }
    this.open++;
    this.stir();
    return () => {
      this.open--;
      this.stir();
    };
  }

  answered(call: Call, status: number): void {
    const { kind, labels, request, by } = call;
    const [label] = labels;
    if (status === 422) this.#refused.add(call);
    if (kind !== 'write' || ROUTINE.test(label)) return;
    this.note(`${by.role} ${label}: ${status}`);
    if (BOOKKEEPING.test(label)) return;
    const object = label.replace(/^\w+ /, '');
    const name = request.method === 'POST' ? `/${JSON.parse(request.body).metadata?.name}` : '';
    const deleted = request.method === 'DELETE' && status < 300;
    if (status !== 201 && !deleted) return;
    const birth = `${deleted ? 'delete' : 'create'} ${object}${this.describe(name)}`;
    this.births.set(birth, (this.births.get(birth) ?? 0) + 1);
  }

  /** Writes to any cluster, and calls of hooks, among the calls from this index on. */
  changesSince(index: number): string[] {
    return this.calls
      .slice(index)
      .filter((call) => call.kind === 'write' && call.to !== 'sqs' && !this.#refused.has(call))
      .flatMap(({ labels }) => labels)
      .filter((label) => !ROUTINE.test(label));
  }
}
