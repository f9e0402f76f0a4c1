import { refOf } from '../../../shared/api/object.ts';
import { useWorld } from '../../support/world.ts';

export const world = useWorld({
  hub: { audit: true },
  targets: {
    a: {
      labels: { env: 'prod' },
      audit: true,
      serviceRange: '10.200.0.0/16',
      controllerManager: ['garbage-collector-controller'],
    },
    b: { labels: { env: 'dev' }, audit: true },
  },
});

export const pod = (labels) => ({
  metadata: { labels },
  spec: { containers: [{ name: 'app', image: 'example.com/app:1' }] },
});
export const deployment = (metadata, labels = { app: 'web' }) => ({
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata,
  spec: { replicas: 2, selector: { matchLabels: labels }, template: pod(labels) },
});
export const sourcesFor = (objects) => objects.map(refOf);
export const content = ({ metadata: _metadata, status: _status, ...rest }) => rest;
