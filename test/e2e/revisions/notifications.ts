import { expect, onTestFinished, test } from 'vitest';
import { serve } from '../../aws/support/http.ts';
import { eventually } from '../../support/eventually.ts';
import { canary, json, prod, secretsSync, stages, world } from './setup.ts';

test('each change of state is posted once as a CloudEvent, whatever the receiver does', async () => {
  const events = [];
  let status = 200;
  const receiver = await serve(({ headers }, body) => {
    if (status === 200) events.push({ ...JSON.parse(body), contentType: headers['content-type'] });
    return { status };
  });
  onTestFinished(receiver.stop);
  await world.stop();
  await world.start({ notify: receiver.url });
  const told = async (...types) => {
    await eventually(() => expect(events.map(({ data }) => data.type).sort()).toEqual(types.sort()));
    await world.settle();
    await world.pipeline.services.notifier.idle;
    return events.splice(0).sort((a, b) => a.type.localeCompare(b.type));
  };

  const sync = await secretsSync('told', { rollout: stages({ approval: true }), maxRemovals: 0 });
  await sync.put('classified');
  await sync.apply();
  expect(await told('ApprovalWanted')).toMatchObject([
    {
      specversion: '1.0',
      type: 'dev.kubeferry.ApprovalWanted',
      subject: 'Sync/told',
      contentType: 'application/cloudevents+json',
      data: { stage: 'prod', revision: 1 },
    },
  ]);
  await json('approve', 'told', '--stage', 'prod');
  await told('PolicyReady');

  const allow = canary.forbid(({ method }) => method === 'PATCH');
  await sync.put('classified too');
  await sync.at(2, 'RolloutHalted');
  await world.resync();
  const failed = await told('DeadLetter', 'PolicyFailed');
  expect(failed.map(({ data }) => data.targets)).toEqual([['canary'], ['canary']]);
  expect(JSON.stringify(failed)).not.toMatch(/classified|Y2xhc3NpZmllZ/);
  allow();
  await json('rollback', 'told');
  await told('RolledBack');

  prod.proxy.cut();
  await world.pipeline.services.queue.send([{ controller: 'target', key: 'prod' }]);
  await world.ready('Target', 'prod', 'Unreachable');
  prod.proxy.restore();
  await told('TargetLost', 'TargetBack');
  await sync.apply({ targets: { names: ['canary'] } });
  await told('RemovalHeld');
  expect(events).toEqual([]);

  status = 500;
  await sync.apply({ rollout: undefined });
  await sync.put('last');
  await sync.holds(prod, 'last');
});
