import type { DefinedController } from './define-controller.ts';
import { BUILT_IN_CONTROLLERS } from './table.ts';

/** All of them at once, as the watcher and the command line need them. */
export const controllers: readonly DefinedController[] = await Promise.all(BUILT_IN_CONTROLLERS.map((load) => load()));
