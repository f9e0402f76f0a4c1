import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { serveRepository } from '../../support/git.ts';
import { DATA, testWithData } from '../../support/given-data.ts';
import { addon, east, file, messageOf, west, world } from './setup.ts';

const KINDS = 'configmaps,services,serviceaccounts,deployments,statefulsets,cronjobs,hpa,pvc';
const DIFFERS = /^(uid|resourceVersion|generation|creationTimestamp|status|clusterIPs?|kubeferry\.dev\/.*)$/;

async function objectsOn(member) {
  return JSON.parse(await member.kubectl(['get', KINDS, '-n', 'dev', '-o', 'json']), (key, value) => {
    const isEmptied = /^(labels|annotations)$/.test(key) && Object.keys(value).length === 0;
    return DIFFERS.test(key) || isEmptied ? undefined : value;
  }).items;
}

testWithData('the podinfo overlay gives the objects of kubectl kustomize', async () => {
  using repository = await serveRepository({});
  cpSync(join(DATA, 'podinfo'), join(repository.directory, 'deploy'), { recursive: true });
  repository.push({});
  await addon('podinfo', [{ git: { url: repository.url, path: 'deploy/overlays/dev' } }], {
    targets: { names: ['east'] },
    namespace: undefined,
  });
  const built = await west.kubectl(['kustomize', join(DATA, 'podinfo/overlays/dev')]);
  await west.kubectl(['apply', '--server-side', '-f', '-'], built);
  await world.hub.has('Addon/podinfo', { status: { synced: built.split('\n---\n').length } });
  const ours = await objectsOn(east);
  expect(ours).toHaveLength(built.split('\n---\n').length - 1);
  expect(ours).toEqual(await objectsOn(west));
});

test('a kustomization that cannot be built says why, and removes nothing', async () => {
  const kustomization = (...resources) => JSON.stringify({ namePrefix: 'my-', resources });
  using repository = await serveRepository({ 'kustomization.yaml': kustomization('a.yaml'), 'a.yaml': file('a') });
  await addon('overlay', [{ git: { url: repository.url, pollSeconds: 1 } }]);
  await east.has('ConfigMap/overlay/my-a');
  repository.push({ 'kustomization.yaml': kustomization(`${repository.url}//base`) });
  expect(messageOf(await world.ready('Addon', 'overlay', 'InvalidKustomization'))).toContain('remote bases');
  repository.push({ 'kustomization.yaml': kustomization('a.yaml', 'b.yaml'), 'b.yaml': file('a') });
  expect(messageOf(await world.ready('Addon', 'overlay', 'KustomizeFailed'))).toContain('kustomize could not build');
  expect(await east.get('ConfigMap/overlay/my-a')).toBeDefined();
});
