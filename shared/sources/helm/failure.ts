import { isObject } from '../../support/json.ts';
import { truncate } from '../../support/text.ts';
/** The same structure with every string and number changed, each keeping its truthiness for the templates. */
export function disguised(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(disguised);
  if (isObject(value)) return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, disguised(item)]));
  if (!value || value === true) return value;
  if (typeof value !== 'string') return value === 1 ? 2 : 1;
  return value.startsWith('x') || value.endsWith('x') ? 'q' : 'x';
}

export function ownWords(stderr: string, directory: string): string {
  const words = stderr
    .slice(Math.max(stderr.indexOf('Error: '), 0))
    .replace(/^Error: (UPGRADE FAILED: )?|Use --debug flag.*/g, '');
  return truncate(words.replaceAll(`${directory}/`, '').replace(/\s+/g, ' ').trim(), 600);
}

/** Where a failed run of helm went wrong, without anything that it may have quoted. */
export function withheldCause(stderr: string): string {
  const [, template] =
    /^Error: (?:[A-Z ]+: )?(?:execution error at \(|template: |YAML parse error on )?([-\w./]+\/templates\/[-\w./]+(?::\d+)?)/m.exec(
      stderr.slice(0, stderr.indexOf('\n', stderr.indexOf('Error: '))),
    ) ?? [];
  const schema = /^Error: .*values don't meet the specifications/m.test(stderr);
  const where = schema ? "the values do not fit the chart's schema" : `it failed${template ? ` in ${template}` : ''}`;
  return `${where}; helm's own words are withheld because they may quote a value, so run helm with these values to see them`;
}
