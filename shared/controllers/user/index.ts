// `kubeferry/controller`: what a user's controller file imports.
import * as z from 'zod';
import type { KubeObject } from '../../api/object.ts';
import { parseResource } from '../../api/schema.ts';
import { definitionOf } from './definition.ts';
import { callDesiredState } from './desired-objects.ts';
import type { DeliveringController, Named, ReconcilingController, UserController } from './types.ts';

export type * from './types.ts';
export { z };

/** Defines a cluster-scoped kind and its controller. Make the result the default export of the controller's file. */
export function defineController<Spec extends z.ZodObject>(
  options: DeliveringController<Spec>,
): DeliveringController<Spec>;
export function defineController<Spec extends z.ZodObject, Status extends z.ZodObject = z.ZodObject>(
  options: ReconcilingController<Spec, Status>,
): ReconcilingController<Spec, Status>;
export function defineController(options: UserController): UserController {
  definitionOf(options);
  return options;
}

/** For unit tests: calls `desiredState` as the pipeline does, with the schema's defaults and the checks on its result. */
export async function render<Spec extends z.ZodObject>(
  controller: DeliveringController<Spec>,
  object: Named & Readonly<{ spec: z.input<Spec> }>,
  target: Named = { metadata: { name: 'target' } },
): Promise<KubeObject[]> {
  const { apiVersion, kind } = controller;
  const spec = { targets: { all: true }, ...object.spec };
  const parsed = parseResource(definitionOf(controller), { apiVersion, kind, ...object, spec });
  return callDesiredState(controller, parsed, target, new AbortController().signal);
}
