import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { configMap } from '../../support/manifests.ts';
import { base64, encoded } from '../../support/objects.ts';
import { ROOT } from '../../support/program.ts';
import { secretSync } from '../../support/secret-sync.ts';
import { east, hub, oracle, world } from './setup.ts';

describe('commands', () => {
  test('wait returns only once an edit of a source has arrived, though Ready was true all along', async () => {
    const sync = await secretSync(world, 'waited', { on: [east] });
    await sync.putSecret({ key: '1' });
    await sync.apply();
    expect(await world.cli(['wait', 'waited'])).toMatchObject({
      code: 0,
      stdout: 'Sync/waited has reached every target.\n',
    });
    await world.stop();
    await sync.putSecret({ key: '2' });
    await sync.ready();
    const late = await world.cli(['wait', 'waited', '--timeout', '0']);
    expect(late).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('1 change is not yet delivered; the pipeline is not running'),
    });
    const [waited] = await Promise.all([world.cli(['wait', 'sync/waited', '--timeout=2m']), world.start()]);
    expect(waited.code).toBe(0);
    expect((await east.get(sync.secretRef())).data).toEqual(encoded({ key: '2' }));
    expect(await world.cli(['wait', 'waited', '--timeout', 'soon'])).toMatchObject({ code: 2 });
  });

  test('plan reads standard input that arrives in pieces', async () => {
    const env = { ...process.env, KUBECONFIG: hub.kubeconfigPath };
    const child = spawn('sh', ['-c', 'cat | "$0" cli/kubeferry.js plan -f -', process.execPath], { cwd: ROOT, env });
    const [stdout, stderr] = [text(child.stdout), text(child.stderr)];
    // More than the pipes can hold, so each write ends only once the command has read the one before it.
    for (let piece = 0; piece < 8; piece++) {
      await new Promise((done) => child.stdin.write(`${'#'.repeat(400_000)}\n`, done));
      // The command empties the pipe meanwhile.
      await hub.kubectl(['version']);
    }
    child.stdin.end(JSON.stringify(configMap('piped')).replace('{', '---\n{'));
    expect([(await once(child, 'close'))[0], await stderr]).toEqual([0, '']);
    expect(await stdout).toContain('Nothing was written');
  });

  test.each([
    ['a token that is refused', () => oracle.kubeconfigFor({ token: 'wrong' }), /not accepted.*\n.*fix: /],
    [
      'another CA',
      () => oracle.kubeconfig.replace(base64(oracle.ca), base64(hub.ca)),
      /certificate.*\n.*fix: put the cluster's current CA/,
    ],
    ['an account that may write nothing', readOnlyKubeconfig, /may not write anything/],
  ])('target add warns of %s', async (_name, kubeconfig, warning) => {
    const { code, stderr } = await world.cli(['target', 'add', 'bad', '--from', '-', '--explicit-only'], {
      input: await kubeconfig(),
    });
    await world.remove('Target', 'bad');
    expect([code, stderr]).toEqual([0, expect.stringMatching(warning)]);
    expect(stderr).not.toContain('use-system-ca');
  });
});

async function readOnlyKubeconfig() {
  return oracle.kubeconfigFor({ token: await oracle.tokenThatMay('get', 'namespaces') });
}
