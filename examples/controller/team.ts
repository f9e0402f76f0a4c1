import { defineController, z } from 'kubeferry/controller';

export default defineController({
  apiVersion: 'example.com/v1',
  kind: 'Team',
  spec: z.object({
    cpu: z.string().default('4').describe("The team's CPU quota on each cluster."),
    members: z.array(z.string()).default([]).describe('The users who may edit in its namespace.'),
  }),
  desiredState({ object: { metadata, spec } }) {
    const namespace = `team-${metadata.name}`;
    const quota = { hard: { cpu: spec.cpu } };
    const rbac = 'rbac.authorization.k8s.io';
    return [
      { apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } },
      { apiVersion: 'v1', kind: 'ResourceQuota', metadata: { name: 'team', namespace }, spec: quota },
      ...spec.members.map((name) => ({
        apiVersion: `${rbac}/v1`,
        kind: 'RoleBinding',
        metadata: { name: `edit-${name}`, namespace },
        roleRef: { apiGroup: rbac, kind: 'ClusterRole', name: 'edit' },
        subjects: [{ apiGroup: rbac, kind: 'User', name }],
      })),
    ];
  },
});
