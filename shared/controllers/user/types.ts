import type * as z from 'zod';
import type { Labels } from '../../api/object.ts';
import type { Logger } from '../../support/telemetry.ts';

type Awaitable<T> = T | Promise<T>;

export type Named = Readonly<{ metadata: Readonly<{ name: string; labels?: Labels; annotations?: Labels }> }>;

/** An object or a Target, as a controller sees it. Both maps are always there. */
export type Metadata = Readonly<{ name: string; uid?: string; labels: Labels; annotations: Labels }>;

export type UserObject<Spec> = Readonly<{ apiVersion: string; kind: string; metadata: Metadata; spec: Spec }>;

export type Manifest = Readonly<{
  apiVersion: string;
  kind: string;
  metadata: Named['metadata'] & Readonly<{ namespace?: string; [field: string]: unknown }>;
  [field: string]: unknown;
}>;

type KindOptions<Spec> = Readonly<{
  /** A group of your own and a version, such as example.com/v1. */
  apiVersion: string;
  kind: string;
  /** Unset: the kind in lower case, made plural by the regular English rules. */
  plural?: string;
  /** Shown by `kubectl explain`. */
  description?: string;
  spec: Spec;
}>;

export type DesiredStateRequest<Spec> = Readonly<{
  object: UserObject<Spec>;
  target: Readonly<{ metadata: Metadata }>;
  /** Aborted when the reconcile is out of time. */
  signal: AbortSignal;
}>;

/** A controller that says which objects each target should hold. Its spec also gets `targets` and the policy fields. */
export type DeliveringController<Spec extends z.ZodObject = z.ZodObject> = KindOptions<Spec> &
  Readonly<{
    /** It must write nothing, because `plan` calls it too. If it throws, the target is left as it is. */
    desiredState(request: DesiredStateRequest<z.output<Spec>>): Awaitable<readonly Manifest[]>;
  }>;

export type ReconcileRequest<Spec, Status> = Readonly<{
  object: UserObject<Spec> & Readonly<{ status?: Partial<Status> }>;
  log: Logger;
  /** Aborted when the reconcile is out of time. */
  signal: AbortSignal;
}>;

export type ReconcileResult<Status> = Readonly<{
  /** Replaces the controller's own fields of the status. */
  status?: Partial<Status>;
  requeueAfterSeconds?: number;
}>;

/** A controller that does its own work. Either function may be cut off and called again, and is retried if it throws. */
export type ReconcilingController<
  Spec extends z.ZodObject = z.ZodObject,
  Status extends z.ZodObject = z.ZodObject,
> = KindOptions<Spec> &
  Readonly<{
    /** Unset: the status may hold any fields. */
    status?: Status;
    reconcile(
      request: ReconcileRequest<z.output<Spec>, z.output<Status>>,
      // biome-ignore lint/suspicious/noConfusingVoidType: a function without a return statement must fit.
    ): Awaitable<ReconcileResult<z.input<Status>> | void>;
    /** A deleted object stays until this has returned. */
    finalize?(request: ReconcileRequest<z.output<Spec>, z.output<Status>>): Awaitable<unknown>;
  }>;

export type UserController = DeliveringController | ReconcilingController;
