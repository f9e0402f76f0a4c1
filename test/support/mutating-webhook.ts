import { once } from 'node:events';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import type { Member } from './member.ts';

/** Registers a real mutating webhook for one namespace's Deployments, until the test ends. `patchFor` gives a JSON patch. */
export async function mutateDeployments(member: Member, namespace: string, patchFor) {
  const server = createServer(member.tls, async (request, response) => {
    const { apiVersion, kind, request: review } = await json(request);
    const patch = btoa(JSON.stringify(patchFor(review.object)));
    const answer = { uid: review.uid, allowed: true, patchType: 'JSONPatch', patch };
    response.setHeader('content-type', 'application/json').end(JSON.stringify({ apiVersion, kind, response: answer }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const configuration = await member.api.create({
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'MutatingWebhookConfiguration',
    metadata: { name: namespace },
    webhooks: [
      {
        name: 'mutate.example.com',
        admissionReviewVersions: ['v1'],
        sideEffects: 'None',
        clientConfig: { url: `https://127.0.0.1:${server.address().port}`, caBundle: btoa(member.ca) },
        namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
        rules: [
          { apiGroups: ['apps'], apiVersions: ['v1'], resources: ['deployments'], operations: ['CREATE', 'UPDATE'] },
        ],
      },
    ],
  });
  onTestFinished(async () => {
    await member.remove(configuration);
    server.close().closeAllConnections();
  });
}
