import { type Definition, parseValid, type Resource } from '../api/schema.ts';
import type { Cluster } from '../kube/cluster.ts';
import { Stream, type StreamOptions } from './stream.ts';

type Objects = Map<string, Resource<unknown, unknown>>;

/** The valid objects of one of our own kinds: the only objects that the watcher holds. */
export class ConfiguredKind {
  readonly stream: Stream;
  /** Resolves after the first list, or the first failure: one missing CRD must not stop the other kinds. */
  readonly settled: Promise<void>;
  #current: Objects = new Map();

  constructor(definition: Definition, options: StreamOptions & { hub: Cluster }, onChange: () => void) {
    const { promise, resolve } = Promise.withResolvers<void>();
    this.settled = promise;
    let filling = this.#current;
    this.stream = new Stream(
      definition,
      {
        cluster: async () => options.hub,
        changed: () => resolve(),
        beginList: () => {
          filling = new Map();
        },
        endList: () => {
          this.#current = filling;
          resolve();
          onChange();
        },
        event: (object, type) => {
          const { managedFields: _unused, ...metadata } = object.metadata;
          const [valid] = type === 'DELETED' ? [] : parseValid(definition, [{ ...object, metadata }]);
          if (valid) filling.set(metadata.name, valid);
          else filling.delete(metadata.name);
          onChange();
        },
      },
      options,
    );
  }

  all(): Resource<unknown, unknown>[] {
    return [...this.#current.values()];
  }
}
