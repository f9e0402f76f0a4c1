import pLimit from 'p-limit';
import type { Outcome, Problem } from '../../api/outcome.ts';
import { labelValue } from '../../api/selector.ts';
import { TARGET } from '../../api/target.ts';
import { TARGET_SOURCE, type TargetSource } from '../../api/target-source.ts';
import { failedWith } from '../../kube/errors.ts';
import { problemOf } from '../../kube/problem.ts';
import { applyObject, deleteObject } from '../../kube/writes.ts';
import type { Context } from '../../runtime/context.ts';
import type { ReconcileRequest } from '../../runtime/resource-reconciler.ts';
import type { ReconcileResult } from '../../runtime/resource-status.ts';
import { InputError } from '../../support/errors.ts';
import { countOf, truncate } from '../../support/text.ts';
import { type Changes, changesFor, sourceOf } from './changes.ts';
import { combined, type Listing } from './found.ts';
import { CAPI_CLUSTER, hubKindOf } from './hub-kinds.ts';

type Report = Readonly<{ problems: readonly Problem[]; targets?: number; servedVersion?: string }>;

const WRITES_AT_ONCE = 16;

/** Lists a source's clusters and makes its Targets match. The watcher queues it each minute, so it sets no timer. */
export async function reconcileSource({
  object: source,
  context,
}: ReconcileRequest<TargetSource>): Promise<ReconcileResult<NonNullable<TargetSource['status']>>> {
  const { problems, ...found } = await discover(source, context).catch(
    (error): Report => ({ problems: [problemOf(error)] }),
  );
  const [problem] = problems;
  const shown = problems.slice(0, 10).map(({ reason, message }) => ({ reason, message: truncate(message, 1000) }));
  return {
    ready: problem
      ? { ...problem, ok: false, stalled: problem.kind === 'stalled', warn: problem.reason !== 'Progressing' }
      : { ok: true, reason: 'Discovered', message: countOf(found.targets ?? 0, 'Target') },
    status: { ...source.status, ...found, problems: problem && shown },
    problems: problems.filter(({ kind }) => kind === 'error'),
  };
}

async function discover(source: TargetSource, context: Context): Promise<Report> {
  const { name } = source.metadata;
  if (!labelValue.safeParse(name).success)
    throw new InputError('InvalidName', 'its name becomes a label, so it can have 63 characters at most; rename it');
  const servedVersion = source.spec.clusterAPI && (await context.hub.discovery.servedVersion(CAPI_CLUSTER));
  const listing = await listClusters(source, servedVersion, context);
  const targets = await context.hub.list(TARGET);
  const own = new Set(targets.filter((target) => sourceOf(target) === name).map(({ metadata }) => metadata.name));
  const changes = changesFor(source, listing, targets);
  const failures = await carryOut(changes, own, context);
  return { problems: [...changes.problems, ...failures], targets: own.size, servedVersion };
}

async function listClusters({ spec }: TargetSource, version: string | undefined, { hub }: Context): Promise<Listing> {
  // Lazily: only a source on EKS needs the AWS clients.
  if (spec.eks) return (await import('./eks.ts')).listEks(spec.eks);
  const kind = hubKindOf(spec, version);
  const parts = kind?.queries.map((query) =>
    hub.list(query).then(
      (objects): Listing => ({ found: objects.map(kind.read), failures: [] }),
      (error): Listing => ({ found: [], failures: [problemOf(error)] }),
    ),
  );
  return combined(await Promise.all(parts ?? []));
}

/** Keeps `own` equal to the names of the source's Targets. One that cannot be written stops no other. */
async function carryOut({ write, remove }: Changes, own: Set<string>, { hub, log }: Context): Promise<Problem[]> {
  const writes = write.map(({ target, live }) => async () => {
    const { name } = target.metadata;
    await applyObject(hub, target, live?.metadata);
    log.info(`${live ? 'updated' : 'registered'} Target ${name}`);
    own.add(name);
  });
  const removals = remove.map((target) => async () => {
    const { name } = target.metadata;
    await deleteObject(hub, target, { ifUnchanged: true });
    log.info(`removed Target ${name}; its copies stay in that cluster`);
    own.delete(name);
  });
  const errors: unknown[] = [];
  await pLimit(WRITES_AT_ONCE).map([...writes, ...removals], (step) => step().catch((error) => errors.push(error)));
  return errors.map((error) =>
    // A probe wrote the Target's status in between. The redelivery reads it again.
    failedWith(error, 'Conflict')
      ? { kind: 'error', reason: 'Progressing', message: 'Targets are being updated' }
      : problemOf(error),
  );
}

/** What a garbage collector would do, for a hub that has none. Targets that were orphaned have no owner, and stay. */
export async function removeDependants(name: string, context: Context): Promise<Outcome> {
  const remove = (await context.hub.list({ ...TARGET, metadataOnly: true })).filter(({ metadata }) =>
    metadata.ownerReferences?.some((owner) => owner.kind === TARGET_SOURCE.kind && owner.name === name),
  );
  return carryOut({ write: [], remove, problems: [] }, new Set(), context);
}
