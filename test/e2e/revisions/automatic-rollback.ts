import { expect, test } from 'vitest';
import { packageChart } from '../../support/charts.ts';
import { completeJobs, reportPods } from '../../support/kubelet.ts';
import { deployment, inline } from '../../support/manifests.ts';
import { objectRef } from '../../support/objects.ts';
import { runProgram } from '../../support/program.ts';
import { canary, hub, messageOf, policy, prod, stages, statesOf, world } from './setup.ts';

const withImage = (image) => ({ spec: { template: { spec: { containers: [{ image }] } } } });

test('a chart whose Deployment never becomes available is rolled back on the canary, once, and goes no further', async () => {
  const archive = packageChart('demo', {
    'templates/app.yaml': JSON.stringify(deployment('app', { image: '{{ .Values.image }}' })),
    'templates/hook.yaml': `{apiVersion: batch/v1, kind: Job, metadata: {name: undo, annotations: {helm.sh/hook: pre-rollback}},
      spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: tool}]}}}}`,
  });
  await hub.put('ConfigMap/kubeferry-system/failing', { binaryData: { chart: archive.toString('base64') } });
  const addon = policy('Addon', 'failing', {});
  const release = (image, progressDeadlineSeconds?) =>
    addon.apply({
      resources: [{ helm: { chart: { configMap: { name: 'failing' } }, values: { image } } }],
      rollout: stages({}, { onFailure: 'Rollback', progressDeadlineSeconds }),
    });
  const app = objectRef('Deployment/failing/app');
  await using jobs = await completeJobs(canary, 'failing');
  await release('app:1');
  for (const member of [canary, prod]) await reportPods(member, app);
  await addon.at(1);
  const writes = addon.writesTo(prod);

  await release('app:broken', 2);
  await addon.ready('RolledBack');
  await canary.has(app, withImage('app:1'));
  const rolledBack = await addon.at(2, 'RolledBack');
  expect(messageOf(rolledBack)).toMatch(
    /to revision 1 because stage canary was not healthy within 2 s: Deployment failing\/app on canary/,
  );
  await hub.event('Addon/failing', 'RolledBack');
  await world.resync();
  const env = { KUBECONFIG: canary.kubeconfigPath, HOME: world.pool.directory };
  const { stdout } = await runProgram('helm', ['history', 'failing', '-n', 'failing', '-o', 'json'], { env });
  expect(JSON.parse(stdout)).toMatchObject([
    { status: 'superseded' },
    { status: 'superseded' },
    { status: 'deployed', description: 'Rollback to 1' },
  ]);
  expect([jobs.names, addon.writesTo(prod)]).toEqual([['undo'], writes]);

  await release('app:2');
  for (const member of [canary, prod]) await member.has(app, withImage('app:2')).then(() => reportPods(member, app));
  await addon.at(3);
});

test('without an earlier revision, a stage that is late halts, and goes on once it is healthy', async () => {
  const addon = policy('Addon', 'late', { resources: [inline(deployment('app'))] });
  await addon.apply({ rollout: stages({}, { progressDeadlineSeconds: 1, onFailure: 'Rollback' }) });
  expect(statesOf(await addon.at(1, 'RolloutHalted'))).toEqual(['Failed', 'Waiting']);
  await reportPods(canary, objectRef('Deployment/late/app'));
  await hub.has('Addon/late', { status: { stage: 'prod', stages: [{ state: 'Done' }, { state: 'Failed' }] } });
  await reportPods(prod, objectRef('Deployment/late/app'));
  await addon.at(1);
});
