import * as z from 'zod';
import { manifestFault } from './manifest-fault.ts';
import type { KubeObject } from './object.ts';
import { kindFields, namespaceName, objectName } from './schema.ts';
import { labelKey } from './selector.ts';

/** Fields may be added within a version, so both sides ignore the ones that they do not know. */
export const HOOK_VERSION = 1;

export const HOOK_TIMEOUT_SECONDS = 20;

export const hookName = z
  .string()
  .max(40)
  .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/, 'must be lower-case letters, digits and "-", starting with a letter');

const hookInput = z.object({
  ...kindFields,
  namespace: namespaceName.optional().describe('Its namespace, if the kind has one.'),
  name: objectName.describe('Its name.'),
  optional: z.boolean().optional().describe('If it is absent, call the hook without it. Otherwise it is waited for.'),
});

/** How a policy's spec names a hook and declares all that the hook may see. */
export const hookCallFields = {
  name: hookName.describe('One of the hooks that the installation names.'),
  parameters: z.record(z.string(), z.string().max(4096)).optional().describe('Passed to the hook as they are.'),
  objects: z
    .record(z.string(), hookInput)
    .optional()
    .describe('Objects to read from the target and pass to the hook, each under a name of your choice.'),
};

export type HookInput = z.infer<typeof hookInput>;

const kubeObject = z.custom<KubeObject>().superRefine((value, context) => {
  const message = manifestFault(value);
  if (message) context.addIssue({ code: 'custom', message });
});

const strings = z.record(z.string(), z.string());
const version = z.literal(HOOK_VERSION, `must be ${HOOK_VERSION}, the only version of the hook contract known here`);
const reason = z.string().regex(/^[A-Z][A-Za-z0-9]{0,63}$/, 'must look like NotFound');
const message = z.string().max(8192);

const requestFields = {
  version,
  /** The name of the Addon or NamespacePolicy. */
  policy: z.string(),
  /** The Target. `clusterId` stays the same for as long as the cluster lasts. */
  target: z.object({ name: z.string(), labels: strings, clusterId: z.string().optional() }),
  parameters: strings,
  /** The declared objects. An optional one that is absent is left out. */
  objects: z.record(z.string(), kubeObject),
};

const namespaceFields = {
  ...requestFields,
  namespace: z.object({ name: z.string(), uid: z.string(), labels: strings, annotations: strings }),
  /** What `register` last returned. Whoever can edit the namespace can change it, so check it before acting on it. */
  id: z.string().optional(),
};

export const hookRequest = z.discriminatedUnion('action', [
  z.object({ action: z.literal('render'), ...requestFields }),
  z.object({ action: z.literal('register'), ...namespaceFields }),
  z.object({ action: z.literal('deregister'), ...namespaceFields }),
]);

/** The hook found that it does not apply to this target. A hook that could not find out answers `Failed`. */
const notApplicable = z.object({ version, result: z.literal('NotApplicable'), reason, message });

/** Nothing is changed or removed. The call is repeated, unless the failure is `permanent`. */
const failed = z.object({ version, result: z.literal('Failed'), reason, message, permanent: z.boolean().optional() });

const done = { version, result: z.literal('Done') };

const rendered = z.object({
  ...done,
  /** Applied in order. Required, because leaving an object out removes it. */
  objects: z.array(kubeObject).max(1000),
  /** For `${NAME}` in the resources after the hook. */
  variables: z
    .record(z.string().regex(/^[A-Za-z_]\w{0,127}$/, 'must be letters, digits and "_"'), z.string())
    .default({}),
  conditions: z
    .array(z.object({ type: reason, status: z.enum(['True', 'False', 'Unknown']), reason, message }))
    .max(16)
    .default([]),
});

const registered = z.object({
  ...done,
  /** Recorded on the namespace, and sent with later calls. */
  id: z.string().min(1).max(253).optional(),
  annotations: z.record(labelKey, z.string().max(4096)).default({}),
});

const results = { error: 'must be Done, NotApplicable or Failed' };

export const hookReplies = {
  render: z.discriminatedUnion('result', [rendered, notApplicable, failed], results),
  register: z.discriminatedUnion('result', [registered, notApplicable, failed], results),
  deregister: z.discriminatedUnion('result', [z.object(done), notApplicable, failed], results),
};

export type HookAction = keyof typeof hookReplies;
export type HookRequest<A extends HookAction = HookAction> = Extract<z.infer<typeof hookRequest>, { action: A }>;
/** The reply as a hook sends it. */
export type HookReply<A extends HookAction = HookAction> = z.input<(typeof hookReplies)[A]>;
/** The reply as a controller gets it. It is never `Failed`, because that is thrown as an error. */
export type HookAnswer<A extends HookAction> = Exclude<z.output<(typeof hookReplies)[A]>, { result: 'Failed' }>;
