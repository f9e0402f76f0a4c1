import { expect, test } from 'vitest';
import { eventually } from '../../support/eventually.ts';
import { arrives, putSecret, syncOf } from '../support/fixtures.ts';
import { aws, callsOf, hub, world } from './setup.ts';

test('a change of state goes to EventBridge, and a bus that hangs holds up no delivery', async () => {
  await putSecret(hub.api, 'told', 'value');
  await world.apply('Sync', 'told', syncOf('told'));
  const entries = () =>
    callsOf('events:PutEvents')
      .flatMap(({ input }) => input.Entries)
      .filter(({ Detail }) => Detail.includes('Sync/told'));
  await eventually(() =>
    expect(entries()).toMatchObject([{ Source: 'kubeferry', DetailType: 'PolicyReady', EventBusName: 'default' }]),
  );
  expect(JSON.parse(entries()[0].Detail)).toMatchObject({
    version: 1,
    installation: 'Kubeferry/Pipeline',
    subject: 'Sync/told',
    reason: 'Synced',
  });

  aws.recorder.replies.set('events:PutEvents', () => new Promise(() => {}));
  await world.apply('Sync', 'told', { ...syncOf('told'), maxRemovals: 1 });
  await eventually(() => expect(entries().length).toBeGreaterThan(1));
  await putSecret(hub.api, 'told', 'next');
  await arrives(world.targets.east.api, 'told', 'next');
  aws.recorder.replies.clear();
});
