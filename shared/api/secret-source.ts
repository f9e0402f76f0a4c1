import * as z from 'zod';
import { define, dnsName, exactlyOneOf, namespaceName, type Resource, rule, statusFields } from './schema.ts';
import { labelKey, labelValue } from './selector.ts';
import { awsRegion } from './target.ts';

/** The controller for "this has changed in AWS". Its key is the name of a secret or a parameter. */
export const AWS_CHANGE_CONTROLLER = 'aws-change';

export const SECRET_KEY = /^(?!\.$|\.\.)[-._a-zA-Z0-9]{1,253}$/;

const parameterName = z
  .string()
  .max(2048)
  .regex(/^[-\w./:]+$/, 'must be the name of a parameter, such as /prod/db');

const spec = rule(
  z.object({
    secret: z
      .object({
        namespace: namespaceName.describe('Its namespace, which must exist.'),
        name: dnsName.describe('Its name.'),
        type: z
          .string()
          .max(253)
          .optional()
          .describe('Such as kubernetes.io/tls. Unset: Opaque, or a pull secret for ecr.'),
        key: z
          .string()
          .max(253)
          .regex(/^[-._a-zA-Z0-9]+$/, 'must be letters, digits, "-", "_" and "."')
          .optional()
          .describe('Put the whole value under this key, even if it is JSON. Unset: "value", where one key is needed.'),
        labels: z.record(labelKey, labelValue).optional().describe('For the selector of a Sync.'),
        annotations: z.record(labelKey, z.string().max(4096)).optional().describe('Its annotations.'),
      })
      .describe('The Secret to keep on the hub.'),
    secretsManager: z
      .object({
        secretId: z
          .string()
          .max(2048)
          .regex(/^[-\w/+=.@:!]+$/, 'must be the name or ARN of a secret')
          .describe('Its name or ARN.'),
      })
      .optional()
      .describe('A secret in Secrets Manager. A JSON object gives one key for each field.'),
    parameterStore: rule(
      z.object({
        name: parameterName.optional().describe('One parameter.'),
        path: parameterName
          .optional()
          .describe('All parameters under this path, each under the rest of its name, with "_" for "/".'),
      }),
      exactlyOneOf('name', 'path'),
    )
      .optional()
      .describe('Parameters in Parameter Store.'),
    ecr: z
      .object({
        registryId: z
          .string()
          .max(12)
          .regex(/^\d{12}$/, 'must be the 12 digits of an account, in quotes')
          .optional()
          .describe("The registry's account. Unset: the caller's."),
      })
      .optional()
      .describe('A pull secret for ECR, renewed when half of its life is over.'),
    region: awsRegion.optional().describe("Unset: that of the ARN, or else the pipeline's."),
    roleArn: z.string().max(2048).optional().describe('A role to assume first, such as one in another account.'),
    refreshSeconds: z.int().min(1).max(86_400).default(300).describe('Read the value at least this often.'),
    deletion: z
      .enum(['Delete', 'Keep'])
      .default('Delete')
      .describe('What happens to the Secret when this is deleted, or names another.'),
  }),
  exactlyOneOf('secretsManager', 'parameterStore', 'ecr'),
);

const status = z.object({
  ...statusFields,
  keys: z.int().optional().describe('How many keys the Secret has.'),
  version: z.string().optional().describe('The version in AWS that the Secret holds.'),
  expires: z.string().optional().describe('When the ECR token in the Secret ends.'),
});

export const SECRET_SOURCE = define({
  kind: 'SecretSource',
  plural: 'secretsources',
  description: 'Keeps a Secret on the hub in step with Secrets Manager, Parameter Store or ECR.',
  spec,
  status,
  columns: [
    { name: 'Secret', type: 'string', jsonPath: '.spec.secret.name' },
    { name: 'Keys', type: 'integer', jsonPath: '.status.keys' },
  ],
});

export type SecretSourceSpec = z.infer<typeof spec>;
export type SecretSourceStatus = z.infer<typeof status>;
export type SecretSource = Resource<SecretSourceSpec, SecretSourceStatus>;
