import type { Message } from '../../api/message.ts';
import { SECRET_SOURCE_LABEL } from '../../api/names.ts';
import { SECRET } from '../../api/object.ts';
import type { Outcome } from '../../api/outcome.ts';
import { parseValid } from '../../api/schema.ts';
import { AWS_CHANGE_CONTROLLER, SECRET_SOURCE, type SecretSourceSpec } from '../../api/secret-source.ts';
import { specHashOf } from '../../kube/version.ts';
import type { Context } from '../../runtime/context.ts';
import type { Watch } from '../../watch/watch.ts';
import { defineController } from '../define-controller.ts';
import { finalize, reconcile } from './reconcile.ts';

const CONTROLLER = 'secret-source';

/** An ARN holds the name and a suffix, so this may say yes too often. That costs only a read. */
function mayRead({ secretsManager, parameterStore }: SecretSourceSpec, name: string): boolean {
  const { path } = parameterStore ?? {};
  return path ? name.includes(path) : Boolean((secretsManager?.secretId ?? parameterStore?.name)?.includes(name));
}

async function queueReaders({ key }: Message, { hub, queue, once }: Context): Promise<Outcome> {
  const sources = parseValid(SECRET_SOURCE, await once(SECRET_SOURCE.plural, () => hub.list(SECRET_SOURCE)));
  await queue.send(
    sources
      .filter(({ spec }) => mayRead(spec, key))
      .map(({ metadata }) => ({ controller: CONTROLLER, key: metadata.name })),
  );
  return [];
}

const ownWatch: Watch = {
  id: CONTROLLER,
  query: { apiVersion: SECRET_SOURCE.apiVersion, kind: SECRET_SOURCE.kind, metadataOnly: true },
  fingerprint: specHashOf,
  onEvent: ({ metadata }) => [{ controller: CONTROLLER, key: metadata.name }],
};

const secretWatch: Watch = {
  id: CONTROLLER,
  query: { ...SECRET, labelSelector: SECRET_SOURCE_LABEL, metadataOnly: true },
  skipListed: true,
  onEvent({ metadata }) {
    const key = metadata.annotations?.[SECRET_SOURCE_LABEL];
    return key ? [{ controller: CONTROLLER, key }] : [];
  },
};

export const secretSourceController = defineController({
  ...SECRET_SOURCE,
  name: CONTROLLER,
  reconcile,
  finalize,
  watches: (configuration) => (configuration.all(SECRET_SOURCE).length > 0 ? [ownWatch, secretWatch] : [ownWatch]),
  reconcilers: { [AWS_CHANGE_CONTROLLER]: queueReaders },
});
