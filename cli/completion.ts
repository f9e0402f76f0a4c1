import { Argument, type Command, Help, type Option } from 'commander';

const help = new Help();
help.showGlobalOptions = true;

/** A command and all below it, each with the words that lead to it. */
export function commandTree(command: Command, path = command.name()): { path: string; command: Command }[] {
  return [{ path, command }, ...command.commands.flatMap((child) => commandTree(child, `${path} ${child.name()}`))];
}

const optionsOf = (command: Command) => [...help.visibleOptions(command), ...help.visibleGlobalOptions(command)];
const flagsOf = ({ short, long }: Option) => [short, long].filter(Boolean);
const wordsOf = (command: Command) => [
  ...command.commands.map((child) => child.name()),
  ...command.registeredArguments.flatMap((argument) => argument.argChoices ?? []),
];

/** Where there are no words to offer, the shell falls back to file names. */
function bash(program: Command): string {
  const tree = commandTree(program);
  const cases = tree.flatMap(({ path, command }) => [
    ...optionsOf(command)
      .filter((option) => option.required)
      .flatMap((option) => flagsOf(option).map((flag) => [`'${path}:${flag}:'*`, option.argChoices ?? []] as const)),
    [`'${path}:'*:-*`, optionsOf(command).flatMap(flagsOf)] as const,
    [`'${path}:'*`, wordsOf(command)] as const,
  ]);
  return `_kubeferry() {
  local at=kubeferry word offer current=\${COMP_WORDS[COMP_CWORD]}
  for word in "\${COMP_WORDS[@]:0:$COMP_CWORD}"; do
    case "$at $word" in ${tree.map(({ path }) => `'${path}'`).join('|')}) at="$at $word" ;; esac
  done
  case "$at:$word:$current" in
${cases.map(([pattern, words]) => `    ${pattern}) offer='${words.join(' ')}' ;;`).join('\n')}
  esac
  COMPREPLY=($(compgen -W "$offer" -- "$current"))
}
complete -o default -F _kubeferry kubeferry`;
}

function fish(program: Command): string {
  const tree = commandTree(program);
  const rules = tree.flatMap(({ path, command }) =>
    [
      ...wordsOf(command).map((word) => `-f -a ${word}`),
      ...optionsOf(command).map(({ short, long, required, argChoices, description }) => {
        const value = argChoices ? ` -x -a '${argChoices.join(' ')}'` : required ? ' -r' : '';
        const names = `${short ? `-s ${short.slice(1)} ` : ''}-l ${long?.slice(2)}`;
        return `${names}${value} -d '${description.replace(/['\\]/g, '\\$&')}'`;
      }),
    ].map((rule) => `complete -c kubeferry -n '__kubeferry_at "${path}"' ${rule}`),
  );
  return `function __kubeferry_at
  set -l at kubeferry
  for word in (commandline -opc)
    contains -- "$at $word" ${tree.map(({ path }) => `'${path}'`).join(' ')}; and set at "$at $word"
  end
  test $at = $argv[1]
end
${rules.join('\n')}`;
}

const SHELLS = { bash, zsh: (program: Command) => `autoload -U bashcompinit && bashcompinit\n${bash(program)}`, fish };

export function addCompletion(program: Command): void {
  program
    .command('completion')
    .summary('print a script for tab completion')
    .description('Print a script that completes commands, options and their fixed values. In zsh, run compinit first.')
    .addArgument(new Argument('<shell>', 'the shell to print it for').choices(Object.keys(SHELLS)))
    .addHelpText('after', '\nExamples:\n  source <(kubeferry completion bash)\n  kubeferry completion fish | source')
    .action((shell: keyof typeof SHELLS) => void process.stdout.write(`${SHELLS[shell](program)}\n`));
}
