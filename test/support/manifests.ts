// Manifests for Addons in tests.
export const inline = (...objects) => ({ manifests: objects.map((object) => JSON.stringify(object)).join('\n---\n') });
export const configMap = (name, data = {}, metadata = {}) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name, ...metadata },
  data,
});

export function deployment(name, container = {}, metadata = {}) {
  const template = {
    metadata: { labels: { name } },
    spec: { containers: [{ name: 'main', image: 'app:1', ...container }] },
  };
  return {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name, ...metadata },
    spec: { selector: { matchLabels: { name } }, template },
  };
}
