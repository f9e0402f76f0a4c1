import * as z from 'zod';
import { isReady } from '../../api/conditions.ts';
import { SECRET_SOURCE_LABEL, TOKEN_ANNOTATION } from '../../api/names.ts';
import { describeRef, type KubeObject, objectId, refOf, SECRET } from '../../api/object.ts';
import { type Problem, ProblemError, stalled, waiting } from '../../api/outcome.ts';
import type { SecretSource, SecretSourceStatus } from '../../api/secret-source.ts';
import { problemOf } from '../../kube/problem.ts';
import { applyObject, deleteObject } from '../../kube/writes.ts';
import type { Context } from '../../runtime/context.ts';
import type { ReconcileRequest, Stored } from '../../runtime/resource-reconciler.ts';
import type { ReconcileResult } from '../../runtime/resource-status.ts';
import { keyedDigest, shortHash } from '../../support/hash.ts';
import { tryParseJson, valueAt } from '../../support/json.ts';
import { countOf, listSome, truncate } from '../../support/text.ts';
import { dataOf } from './value.ts';

type Result = ReconcileResult<SecretSourceStatus>;

const tokenState = z.object({ renewAt: z.number(), expires: z.string().optional(), digest: z.string() });

const labelOf = (name: string): string => shortHash(name, 16);

/** Gives up the source's Secrets, apart from the one that it still names. */
async function release(
  { metadata, spec }: Pick<KubeObject, 'metadata'> & { spec?: unknown },
  { hub }: Context,
  current?: string,
): Promise<void> {
  const labelSelector = `${SECRET_SOURCE_LABEL}=${labelOf(metadata.name)}`;
  for (const secret of await hub.list({ ...SECRET, labelSelector, metadataOnly: true })) {
    if (objectId(refOf(secret)) === current) continue;
    if (valueAt(spec, 'deletion') !== 'Keep') await deleteObject(hub, secret);
  }
}

export async function finalize({ object, context }: ReconcileRequest<Stored<SecretSourceStatus>>): Promise<void> {
  await release(object, context);
}

/** A token is replaced when it is due, or when the spec or the Secret has changed. Each new one would change every copy. */
async function tokenDigest({ spec }: SecretSource, data: unknown, context: Context): Promise<string> {
  return keyedDigest((await context.installation()).digestKey, [spec, data]);
}

async function keepSecret(source: SecretSource, context: Context): Promise<Result & { dueSeconds?: number }> {
  const { metadata, spec } = source;
  const { namespace, name, labels, annotations, type = spec.ecr && 'kubernetes.io/dockerconfigjson' } = spec.secret;
  const ref = { ...SECRET, namespace, name };
  const live = await context.hub.get(ref);
  if (live && live.metadata.labels?.[SECRET_SOURCE_LABEL] !== labelOf(metadata.name)) {
    const owner = live.metadata.annotations?.[SECRET_SOURCE_LABEL];
    const cause = owner ? `belongs to SecretSource ${owner}` : 'was made by someone else';
    throw new ProblemError(
      waiting('AlreadyExists', `${describeRef(ref)} ${cause}, and was left alone; delete it, or name another`),
    );
  }
  const ready = (keys: number) => ({
    ok: true,
    reason: 'Synced',
    message: `${describeRef(ref)} has ${countOf(keys, 'key')}`,
  });
  const { data: token } = tokenState.safeParse(tryParseJson(live?.metadata.annotations?.[TOKEN_ANNOTATION] ?? ''));
  if (token && token.renewAt > context.now() && token.digest === (await tokenDigest(source, live?.data, context)))
    return {
      ready: ready(1),
      status: { keys: 1, expires: token.expires },
      dueSeconds: (token.renewAt - context.now()) / 1000,
    };

  const value = await (await import('./read.ts')).readValue(spec, context);
  const { data, refused } = dataOf(value);
  const expires = value.expires?.toISOString();
  const dueSeconds =
    spec.ecr && Math.max(((value.expires?.getTime() ?? 0) - context.now()) / 2000, Math.min(spec.refreshSeconds, 60));
  const renewal = dueSeconds && {
    renewAt: Math.round(context.now() + dueSeconds * 1000),
    expires,
    digest: await tokenDigest(source, data, context),
  };
  const own = { [SECRET_SOURCE_LABEL]: metadata.name, ...(renewal && { [TOKEN_ANNOTATION]: JSON.stringify(renewal) }) };
  const marks = {
    labels: { ...labels, [SECRET_SOURCE_LABEL]: labelOf(metadata.name) },
    annotations: { ...annotations, ...own },
  };
  const keys = Object.keys(data).length;
  // The server stores nothing for an apply that changes nothing.
  if (keys > 0 || refused.length === 0)
    await applyObject(context.hub, { ...SECRET, metadata: { namespace, name, ...marks }, type, data }, live?.metadata);
  if (!isReady(source)) await release(source, context, objectId(ref));
  const fix =
    'a key has only letters, digits, "-", "_" and ".", and occurs once; rename the field, or set spec.secret.key';
  const names = listSome(
    refused.map((field) => JSON.stringify(truncate(field, 60))),
    5,
  );
  return {
    status: { keys, version: value.version, expires },
    dueSeconds,
    ...(refused.length > 0
      ? { problems: [stalled('InvalidKey', `${names} cannot be in a Secret: ${fix}`)] }
      : { ready: ready(keys) }),
  };
}

/** Whatever AWS says, it may say otherwise at the next look. So it is waited for, and the Secret stays as it is. */
function waitingFor(error: unknown): Problem {
  const problem = problemOf(error);
  const isAws = /^(Aws|NoAws|SecretNotFound|Throttled)/.test(problem.reason);
  return isAws ? waiting(problem.reason, `${problem.message}; the Secret keeps its last value`) : problem;
}

export async function reconcile({ object: source, context, message }: ReconcileRequest<SecretSource>): Promise<Result> {
  const { dueSeconds, ...result } = await keepSecret(source, context).catch(
    (error): Result & { dueSeconds?: number } => {
      const problem = waitingFor(error);
      return { problems: [problem], ready: { ...problem, ok: false, warn: problem.kind !== 'error' } };
    },
  );
  return {
    ...result,
    async afterStatus() {
      await context.queue.later(
        { controller: message.controller, key: message.key },
        Math.min(source.spec.refreshSeconds, dueSeconds ?? Number.POSITIVE_INFINITY),
      );
      return [];
    },
  };
}
