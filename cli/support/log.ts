import { styleText } from 'node:util';
import { Option } from 'commander';
import { type LogFields, type Logger, loggerFrom } from '../../shared/support/telemetry.ts';
import { plain } from './output.ts';

const LEVELS = ['debug', 'info', 'warn', 'error'] as const;
const COLOURS = { debug: 'gray', info: 'green', warn: 'yellow', error: 'red' } as const;

type Level = (typeof LEVELS)[number];

export type LogOptions = Readonly<{ logLevel: Level; logFormat?: 'text' | 'json' }>;

export function logOptions(): Option[] {
  return [
    new Option('--log-level <level>', 'the least that is logged').choices(LEVELS).default('info'),
    new Option('--log-format <format>', 'default: text on a terminal, else json').choices(['text', 'json']),
  ];
}

function readable(level: Level, message: string, { controller: _controller, ...fields }: LogFields): string {
  const style = (colour: (typeof COLOURS)[Level], text: string): string =>
    styleText(colour, text, { stream: process.stderr });
  const details = Object.entries(fields).flatMap(([name, value]) => (value === undefined ? [] : `${name}=${value}`));
  const time = new Date().toTimeString().slice(0, 8);
  return [
    style('gray', time),
    style(COLOURS[level], level.padEnd(5)),
    plain(message),
    style('gray', plain(details.join(' '))),
  ].join(' ');
}

/** Writes to standard error, which keeps standard output for results. */
export function createLogger({ logLevel, logFormat }: LogOptions): Logger {
  const json = logFormat ? logFormat === 'json' : !process.stderr.isTTY;
  return loggerFrom((level, message, fields) => {
    if (LEVELS.indexOf(level) < LEVELS.indexOf(logLevel)) return;
    const line = json
      ? JSON.stringify({ timestamp: new Date(), level, message, ...fields })
      : readable(level, message, fields);
    process.stderr.write(`${line}\n`);
  });
}
