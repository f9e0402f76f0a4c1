import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { DefinedController } from '../../shared/controllers/define-controller.ts';
import { definitions } from '../../shared/controllers/index.ts';
import { userControllers } from '../../shared/controllers/table.ts';
import { controllerOf } from '../../shared/controllers/user/controller.ts';
import { messageOf } from '../../shared/support/errors.ts';
import { crdOf } from '../kubernetes/crd.ts';
import { compile, controllerError, revisionOf } from './compile.ts';

async function importCode(code: string) {
  const directory = mkdtempSync(join(tmpdir(), 'kubeferry-'));
  try {
    const path = join(directory, 'controller.mjs');
    writeFileSync(path, code);
    return await import(pathToFileURL(path).href);
  } finally {
    rmSync(directory, { recursive: true });
  }
}

/** Marks, Deliveries and commands name a kind without its group, so a name must be unique across groups too. */
function checkForClash({ definition }: DefinedController): void {
  const names = [definition.kind.toLowerCase(), definition.plural];
  const other = definitions().find(({ kind, plural }) => names.includes(kind.toLowerCase()) || names.includes(plural));
  if (!other) return;
  const fix = 'no two kinds may share a name or a plural, even in different groups';
  throw new Error(`kind ${definition.kind} clashes with ${other.kind} of ${other.apiVersion}; ${fix}`);
}

function checkCrd({ definition }: DefinedController): void {
  try {
    crdOf(definition);
  } catch (error) {
    throw new Error(`its schema cannot become a CRD: ${messageOf(error)}`);
  }
}

/** Runs each file and adds its controller to the table. Throws an InputError that names the file at fault. */
export async function loadControllers(files: readonly string[]): Promise<void> {
  for (const file of new Map(files.map((path) => [resolve(path), path])).values()) {
    const [code, revision] = [compile(file), revisionOf(file)];
    try {
      const exported = (await importCode(code)).default;
      if (!exported?.kind) throw new Error('it exports no controller; write "export default defineController({...})"');
      const controller = controllerOf(exported, revision);
      checkForClash(controller);
      checkCrd(controller);
      userControllers.push(controller);
    } catch (error) {
      throw controllerError(file, messageOf(error));
    }
  }
}
