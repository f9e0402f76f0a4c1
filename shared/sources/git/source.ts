import { posix } from 'node:path';
import type { Addon } from '../../api/addon.ts';
import { type GitSource, repositoryId } from '../../api/git.ts';
import type { KubeObject } from '../../api/object.ts';
import { ProblemError, waiting } from '../../api/outcome.ts';
import { cachedByKey } from '../../support/async.ts';
import { InputError } from '../../support/errors.ts';
import { inTime } from '../in-time.ts';
import { filledIn } from '../manifests.ts';
import { readManifestsOnce, readOutput } from '../parse-cache.ts';
import type { RenderContext } from '../render-context.ts';
import type { Source } from '../source.ts';
import type { Checkout } from './checkout.ts';
import { kustomizationIn, kustomize } from './kustomize.ts';

const builds = cachedByKey<string>(32 << 20, (text) => text.length + 200);

/** The commit that the Addon's status names, so that every target gets the same one. */
export async function checkoutFor(source: GitSource, { addon, context }: RenderContext) {
  const polled = (addon as Addon).status?.git?.[repositoryId(source)];
  const commit = source.ref?.commit ?? polled?.commit;
  if (!commit) {
    const [reason, message] = polled?.error
      ? ['GitUnavailable', polled.error]
      : ['GitPending', `repository ${source.url} has not been polled yet`];
    throw new ProblemError(waiting(reason, message, Number.POSITIVE_INFINITY));
  }
  const { checkOut } = await import('./fetch.ts');
  const checkout = await inTime(context, { reason: 'GitUnavailable', what: `fetching ${source.url}` }, () =>
    checkOut(source, commit, context),
  );
  return { checkout, commit, folder: checkout.resolve(source.path ?? '') };
}

export const gitSource: Source<'git'> = async ({ git, substitute }, renderContext) => {
  const { context, variables } = renderContext;
  const { checkout, commit, folder } = await checkoutFor(git, renderContext);
  const build = () => builds(`${git.url} ${commit} ${folder}`, () => kustomize(checkout, folder, context));
  const objects = kustomizationIn(checkout, folder)
    ? await readOutput(
        await inTime(context, { reason: 'KustomizeTimeout', what: 'kustomize' }, build),
        'the output of kustomize',
      )
    : await manifestsIn(checkout, folder);
  return { objects: substitute ? objects.map((object) => filledIn(object, variables)) : objects };
};

/** As with `kubectl apply -f`, a folder gives the files directly in it, in order of name. */
async function manifestsIn(checkout: Checkout, path: string): Promise<KubeObject[]> {
  const names = checkout.list(path);
  if (names?.includes('Chart.yaml'))
    throw new InputError('InvalidSpec', `${path} in ${checkout.label} is a Helm chart; give it as helm.chart.git`);
  const files = names?.filter((name) => /^[^.].*\.(ya?ml|json)$/.test(name)).map((name) => posix.join(path, name)) ?? [
    path,
  ];
  if (files.length === 0) throw checkout.missing(path, 'has no YAML or JSON files');
  const objects: KubeObject[][] = [];
  for (const file of files) {
    const content = checkout.file(file);
    if (content) objects.push(await readManifestsOnce(content, `${file} in ${checkout.label}`));
    else if (!checkout.list(file)) throw checkout.missing(file);
  }
  return objects.flat();
}
