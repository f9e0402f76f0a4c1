import { CONFIG_MAP, SECRET } from '../../../shared/api/object.ts';
import { packageChart } from '../../support/charts.ts';
import { eventually } from '../../support/eventually.ts';
import { endedJobStatus } from '../../support/kubelet.ts';
import { READY, type Story } from '../support/story.ts';
import type { User } from '../support/user.ts';
import { configMap, twoTargets } from './objects.ts';

const JOB = { apiVersion: 'batch/v1', kind: 'Job' };

function hook(name: string, events: string, policy = 'before-hook-creation') {
  const annotations = { 'helm.sh/hook': events, 'helm.sh/hook-delete-policy': policy };
  const containers = [{ name: 'main', image: 'tool:{{ .Values.version }}' }];
  const spec = { template: { spec: { restartPolicy: 'Never', containers } } };
  return JSON.stringify({ ...JOB, metadata: { name, annotations }, spec });
}

let archive: Buffer | undefined;
const chartArchive = () =>
  (archive ??= packageChart('demo', {
    'templates/app.yaml': JSON.stringify(configMap('a', { version: '{{ .Values.version }}' })),
    'templates/migrate.yaml': hook('migrate', 'pre-upgrade'),
    'templates/notify.yaml': hook('notify', 'post-upgrade,pre-delete', 'hook-succeeded'),
  }));

function install(user: User, version: string) {
  return user.policy('Addon', {
    targets: { selector: { matchLabels: { side: 'east' } } },
    namespace: { name: user.id },
    resources: [
      {
        helm: { releaseName: 'app', chart: { configMap: { namespace: user.id, name: 'chart' } }, values: { version } },
      },
    ],
  });
}

/** The Job controller's part. */
const complete = (name: string) => (user: User) =>
  eventually(async () => {
    if (!(await user.patch('east', { ...JOB, name }, { status: endedJobStatus() }, 'status')))
      throw new Error(`no Job ${name}`);
  });

const record = (revision: number, status: string) => ({
  [`east Secret sh.helm.release.v1.app.v${revision}`]: { metadata: { labels: { status } } },
});
const at = (version: string) => ({ 'east ConfigMap a': { data: { version } } });

/** A hook that ran twice would show as one more creation of its Job than in the run without faults. */
export const helmHooks: Story = {
  name: 'helm-hooks',
  kind: 'Addon',
  observed: [CONFIG_MAP, SECRET, JOB].map((kind) => ['east', kind]),
  repairs: (id) => id === 'east ConfigMap a',
  async setUp(user) {
    await twoTargets(user);
    await user.apply('hub', configMap('chart', {}, { binaryData: { chart: chartArchive().toString('base64') } }));
  },
  steps: [
    {
      name: 'install',
      act: (user) => install(user, '1'),
      expect: { ...at('1'), ...record(1, 'deployed'), 'hub Addon RUN': READY },
    },
    {
      name: 'upgrade',
      // Nothing of a release is written while a hook before it runs.
      without: ['drift'],
      waits: true,
      act: (user) => install(user, '2'),
      expect: { ...at('1'), ...record(2, 'pending-upgrade'), 'east Job migrate': {} },
    },
    {
      name: 'end the first hook',
      waits: true,
      act: complete('migrate'),
      expect: { ...at('2'), 'east Job notify': {} },
    },
    {
      name: 'end the last hook',
      waits: true,
      act: complete('notify'),
      expect: {
        ...record(1, 'superseded'),
        ...record(2, 'deployed'),
        'east Job notify': undefined,
        'hub Addon RUN': READY,
      },
    },
    {
      name: 'delete',
      without: ['drift'],
      waits: true,
      act: (user) => user.deletePolicy('Addon'),
      expect: { ...at('2'), ...record(2, 'uninstalling'), 'east Job notify': {} },
    },
    {
      name: 'end the delete hook',
      waits: true,
      act: complete('notify'),
      expect: {
        'east ConfigMap a': undefined,
        'east Secret sh.helm.release.v1.app.v2': undefined,
        'hub Addon RUN': undefined,
      },
    },
  ],
};
