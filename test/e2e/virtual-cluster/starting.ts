import { describe, expect, test } from 'vitest';
import { eventually } from '../../support/eventually.ts';
import { hostObjects, inNamespace, team, world } from './setup.ts';

describe('starting', () => {
  test('the example runs its workload', async () => {
    await world.targets['team-api'].kubectl(['apply', '-f', 'examples/virtual/workload.yaml']);
    await team.has('Deployment/default/hello', { status: { availableReplicas: 2 } });
    await world.targets['team-api'].kubectl(['delete', '-f', 'examples/virtual/workload.yaml']);
    await eventually(async () => expect(await hostObjects(inNamespace('default'))).toEqual([]));
    await team.lacks('Node/node-1');
  });

  test('settings that cannot work are refused with their cause', async () => {
    const spec = { virtual: 'other-api', host: 'east', namespace: 'team' };
    for (const [name, changes, reason, words] of [
      ['open', {}, 'TargetNotExplicitOnly', 'set its spec.explicitOnly'],
      ['typo', { sync: ['ingreses'] }, 'InvalidSync', '"ingreses" is not a syncer'],
      ['a-x-vc', {}, 'InvalidName', 'ambiguous'],
      ['lost', { host: 'nowhere' }, 'TargetMissing', 'Target nowhere'],
      ['same', { virtual: 'east' }, 'InvalidTargets', 'is the host'],
      ['twin', { virtual: 'team-api' }, 'VirtualTargetTaken', 'VirtualCluster vc already serves'],
    ]) {
      await world.apply('VirtualCluster', name, { ...spec, ...changes });
      const { status } = await world.ready('VirtualCluster', name, reason);
      expect(status.conditions[0].message).toContain(words);
      expect(status.acceptedGeneration).toBeUndefined();
      await world.remove('VirtualCluster', name);
    }
    const moved = { virtual: 'team-api', host: 'east', namespace: 'elsewhere' };
    await expect(world.apply('VirtualCluster', 'vc', moved)).rejects.toThrow('cannot be changed');
  });
});
