import type { Argument, Command, Option } from 'commander';
import { commandTree } from '../cli/completion.ts';
import { code, page, prose, table } from './markdown.ts';

const sentence = (text: string) => prose(text.replace(/^./, (first) => first.toUpperCase()).replace(/\.?$/, '.'));

function meaning({ description, argChoices, defaultValue, defaultValueDescription }: Option | Argument): string {
  const fallback = defaultValueDescription ?? String(defaultValue ?? '');
  return [
    sentence(description),
    argChoices && `One of ${argChoices.map(code).join(', ')}.`,
    fallback && `Default: ${code(fallback)}.`,
  ]
    .filter(Boolean)
    .join(' ');
}

/** Commander keeps the text of `addHelpText` only as a listener, which writes to the context that it is given. */
function examples(command: Command): string {
  let text = '';
  const write = (more: string) => (text += more);
  (command as Command & NodeJS.EventEmitter).emit('afterHelp', { command, write });
  return /Examples?:\n(.*)/s.exec(text)?.[1]?.replace(/^ {2}/gm, '') ?? '';
}

function section(path: string, command: Command): string[] {
  const example = examples(command);
  return [
    `## ${path}`,
    sentence(command.description()),
    `\`\`\`\n${path} ${command.usage()}\n\`\`\``,
    example && `For example:\n\n\`\`\`sh\n${example}\`\`\``,
    table(
      ['Argument or option', 'Meaning'],
      [
        ...command.registeredArguments.map((argument) => [code(argument.name()), meaning(argument)]),
        ...command.options.filter((option) => !option.hidden).map((option) => [code(option.flags), meaning(option)]),
      ],
    ),
  ];
}

export function commandReference(program: Command): string {
  return page(
    '# Commands',
    'Every command takes the options of `kubeferry` itself, and `--help`. Wrong usage ends with exit code 2.',
    table(
      ['Command', 'Purpose'],
      program.commands.map((command) => [
        `[${command.name()}](#kubeferry-${command.name()})`,
        sentence(command.summary() || command.description()),
      ]),
    ),
    ...commandTree(program).flatMap(({ path, command }) => section(path, command)),
  );
}
