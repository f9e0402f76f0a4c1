import { Duration, Stack } from 'aws-cdk-lib';
import { PolicyStatement } from 'aws-cdk-lib/aws-iam';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import { Construct } from 'constructs';
import { HOOK_TIMEOUT_SECONDS, hookName } from '../../shared/api/hook.ts';
import { builtInHooks as builtInHookFiles } from '../local/hook-files.ts';
import { SettingError } from './check-props.ts';
import { BundledFunction, type FunctionDefaults } from './function.ts';
import type { KubeferryProps } from './props.ts';

/** Their ARNs share the 4 KB that Lambda allows for a function's environment. */
const MAX_HOOKS = 16;

/** Creates the built-in hooks that the props ask for, and lets the reconciler call those and the user's, and no others. */
export function connectHooks(
  scope: Construct,
  reconciler: BundledFunction,
  defaults: FunctionDefaults,
  { builtInHooks = [], hooks: own = {} }: KubeferryProps,
): Readonly<Record<string, IFunction>> {
  checkNames(builtInHooks, Object.keys(own));
  const group = new Construct(scope, 'Hooks');
  const created = builtInHooks.map((name) => {
    const hook = new BundledFunction(group, name, {
      ...defaults,
      // A hook sees only its declared inputs: it is told of no hub and no queue.
      environment: {},
      folder: `hooks/${name}`,
      description: `kubeferry: the ${name} hook`,
      memorySize: 256,
      timeout: Duration.seconds(HOOK_TIMEOUT_SECONDS),
    });
    return [name, hook.function] as const;
  });
  const hooks = { ...Object.fromEntries(created), ...own };
  const arns = Object.fromEntries(Object.entries(hooks).map(([name, { functionArn }]) => [name, functionArn]));
  if (Object.keys(arns).length === 0) return hooks;
  // `grantInvoke` would add every version and alias.
  reconciler.role.addToPolicy(
    new PolicyStatement({ actions: ['lambda:InvokeFunction'], resources: Object.values(arns) }),
  );
  reconciler.function.addEnvironment('KUBEFERRY_HOOKS', Stack.of(scope).toJsonString(arns));
  return hooks;
}

function checkNames(builtIn: readonly string[], own: readonly string[]): void {
  const known = Object.keys(builtInHookFiles());
  const unknown = builtIn.find((name) => !known.includes(name));
  if (unknown)
    throw new SettingError(`there is no built-in hook ${unknown}; builtInHooks may name ${known.join(', ')}`);
  const all = [...builtIn, ...own];
  for (const [index, name] of all.entries()) {
    const [issue] = hookName.safeParse(name).error?.issues ?? [];
    if (issue) throw new SettingError(`the hook name ${JSON.stringify(name)} is not valid: ${issue.message}`);
    if (all.indexOf(name) < index) throw new SettingError(`two hooks are named ${name}; remove or rename one`);
  }
  if (all.length > MAX_HOOKS) throw new SettingError(`there are ${all.length} hooks; name at most ${MAX_HOOKS}`);
}
