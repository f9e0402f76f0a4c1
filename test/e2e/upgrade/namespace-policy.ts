import { expect, test } from 'vitest';
import { describeUpgrade, east, world } from './setup.ts';

const [KIND, TENANT] = ['NamespacePolicy', 'Namespace/tenant'];

async function before() {
  await east.create(TENANT, { metadata: { labels: { tenant: 'true' } } });
  await world.apply(KIND, 'tenants', {
    targets: { names: ['east'] },
    selector: { matchLabels: { tenant: 'true' } },
    finalizer: 'example.com/tenants',
    nameLabel: 'example.com/name',
  });
  await east.has(TENANT, { metadata: { finalizers: ['example.com/tenants'] } });
  await world.ready(KIND, 'tenants');
}

describeUpgrade('a NamespacePolicy', { before }, () => {
  test('recognises its claim, and releases the namespace when it is deleted', async () => {
    expect((await world.ready(KIND, 'tenants')).status).toMatchObject({ namespaces: 1, synced: 1 });
    await world.remove(KIND, 'tenants');
    const { finalizers, annotations } = (await east.get(TENANT)).metadata;
    expect({ finalizers, annotations }).toEqual({});
  });
});
