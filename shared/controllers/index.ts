import type { Controller } from '../runtime/controller.ts';
import { CONTROLLER_TABLE } from './table.ts';

/** All of them at once, as the watcher needs them. */
export const controllers: readonly Controller[] = await Promise.all(CONTROLLER_TABLE.map((load) => load()));
