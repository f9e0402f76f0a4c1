import { parseExact } from '../../support/json.ts';
import { type Budget, checkDepth, TextFault } from './limits.ts';

/** The JSON object that starts at `start`, and where it ends. Undefined if the text there is not one. */
export function readJsonObject(
  text: string,
  start: number,
  budget: Budget,
): { value: unknown; end: number } | undefined {
  const end = text[start] === '{' ? endOfObject(text, start, budget) : undefined;
  if (end === undefined) return undefined;
  try {
    return { value: parseExact(text.slice(start, end)), end };
  } catch {
    return undefined;
  }
}

/** Why `readJsonObject` found nothing. V8's own message quotes the text, so only its position is used. */
export function jsonFault(text: string, start: number): TextFault {
  const next = text.indexOf('\n{', start);
  let position = 0;
  try {
    JSON.parse(text.slice(start, Math.min(next < 0 ? text.length : next, start + (1 << 20))));
  } catch (error) {
    position = Number(/ at position (\d+) \(line \d+ column \d+\)$/.exec(String(error))?.[1] ?? 0);
  }
  return new TextFault(start + position, 'not valid JSON, though the objects before it are');
}

function endOfObject(text: string, start: number, budget: Budget): number | undefined {
  let depth = 0;
  let quoted = false;
  for (let at = start; at < text.length; at++) {
    const character = text[at];
    if (quoted && character === '\\') at++;
    else if (character === '"') quoted = !quoted;
    else if (quoted) continue;
    else if (character === '{' || character === '[') {
      checkDepth(++depth, at);
      budget.spend(null, at);
    } else if (character === ',' || character === ':') budget.spend(null, at);
    else if ((character === '}' || character === ']') && --depth === 0) return at + 1;
  }
  return undefined;
}
