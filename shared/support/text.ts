export function truncate(text: string, length: number): string {
  return text.length <= length ? text : `${text.slice(0, length - 1)}…`;
}

/** "a, b, c and 4 more" */
export function listSome(items: readonly string[], shown = 3, total = items.length): string {
  const head = items.slice(0, shown);
  return total > head.length ? `${head.join(', ')} and ${total - head.length} more` : head.join(', ');
}

export function countOf(count: number, one: string, many = `${one}s`): string {
  return `${count} ${count === 1 ? one : many}`;
}

/** The readable part of a generated object name: lower-case letters, digits and inner hyphens. It may be empty. */
export function slug(text: string, maxLength: number): string {
  const hyphenated = text.toLowerCase().replace(/[^a-z0-9]+/g, '-');
  return hyphenated.slice(0, maxLength).replace(/^-|-$/g, '');
}
