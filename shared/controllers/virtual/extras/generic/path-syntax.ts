import { MAX_PATH_LENGTH } from '../../../../api/virtual-extras.ts';
import { InputError } from '../../../../support/errors.ts';
import { childrenOf } from './nodes.ts';
import {
  COMPARISONS,
  comparing,
  descendants,
  fields,
  filter,
  items,
  matching,
  type Operand,
  ownKey,
  type Path,
  type Slice,
  type Step,
  type Test,
} from './path-search.ts';
import { Pattern } from './pattern.ts';

const NAME = /^[^.[\]()~*'"\s=!<>&|,$@]+/;
const QUOTED = /^(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")/;
const INTEGER = /^-?\d{1,9}/;
const LITERAL = /^(?:-?\d{1,15}(?:\.\d{1,15})?|true|false|null)/;
const REGEX = /^\/(?:[^/\\]|\\.)*\//;

/** Reads the JSONPath dialect of yaml-jsonpath. Nothing in a path is ever run as code. */
export function parsePath(text: string): Path {
  if (text.length <= MAX_PATH_LENGTH) return new Parser(text).whole();
  throw new InputError('InvalidSpec', `a path is longer than ${MAX_PATH_LENGTH} characters`);
}

class Parser {
  readonly #text: string;
  #position = 0;

  constructor(text: string) {
    this.#text = text;
  }

  whole(): Path {
    const bare = !this.#take('$') && !/^[.[]/.test(this.#text);
    const path = [...(bare ? [this.#member()] : []), ...this.#steps()];
    if (path.length > 0 && this.#take('~')) path.push(ownKey);
    return this.#position === this.#text.length ? path : this.#expected('".", "[" or the end');
  }

  #steps(): Step[] {
    const steps: Step[] = [];
    for (;;) {
      if (this.#take('..')) steps.push(descendants, this.#take('[') ? this.#bracket() : this.#member());
      else if (this.#take('.')) steps.push(this.#member());
      else if (this.#take('[')) steps.push(this.#bracket());
      else return steps;
    }
  }

  #member(): Step {
    return this.#take('*') ? childrenOf : fields([this.#take(NAME) ?? this.#expected('a field name')]);
  }

  #bracket(): Step {
    const step = this.#subscript();
    return this.#token(']') ? step : this.#expected('"]"');
  }

  #subscript(): Step {
    if (this.#token('*')) return childrenOf;
    if (this.#token('?(')) return filter(this.#group());
    if (!/['"]/.test(this.#text[this.#position] ?? '')) return items(this.#list(',', () => this.#pick()));
    return fields(this.#list(',', () => this.#quoted() ?? this.#expected('a name in quotes')));
  }

  #pick(): number | Slice {
    const start = this.#integer();
    if (!this.#token(':')) return start ?? this.#expected('an index, "*", a name in quotes or a filter');
    const end = this.#integer();
    const step = (this.#token(':') ? this.#integer() : undefined) ?? 1;
    return step === 0 ? this.#expected('a step other than 0') : { start, end, step };
  }

  /** What follows an opening parenthesis. */
  #group(): Test {
    const choices = this.#list('||', () => this.#list('&&', () => this.#test()));
    if (!this.#token(')')) this.#expected('")"');
    const all =
      (tests: Test[]): Test =>
      (node, search) =>
        tests.every((test) => search.holds(test, node));
    return (node, search) => choices.some((tests) => search.holds(all(tests), node));
  }

  #test(): Test {
    if (this.#token('!')) {
      const test = this.#test();
      return (node, search) => !search.holds(test, node);
    }
    if (this.#token('(')) return this.#group();
    const left = this.#operand();
    if (this.#token('=~')) {
      return matching(
        left,
        new Pattern((this.#token(REGEX) ?? this.#expected('a regex between slashes')).slice(1, -1)),
      );
    }
    const compare = Object.entries(COMPARISONS).find(([symbol]) => this.#token(symbol))?.[1];
    if (compare) return comparing(left, compare, this.#operand());
    return (node, search) => ('literal' in left ? left.literal === true : search.values(left, node).length > 0);
  }

  #operand(): Operand {
    const from = (['@', '$'] as const).find((symbol) => this.#token(symbol));
    if (from) return { from, path: this.#steps() };
    const quoted = this.#quoted();
    if (quoted !== undefined) return { literal: quoted };
    const word = this.#take(LITERAL) ?? this.#expected('"@", "$" or a value');
    return { literal: /\d/.test(word) ? Number(word) : JSON.parse(word) };
  }

  #list<T>(separator: string, item: () => T): T[] {
    const items = [item()];
    while (this.#token(separator)) items.push(item());
    return items;
  }

  #quoted(): string | undefined {
    return this.#token(QUOTED)?.slice(1, -1).replace(/\\(.)/g, '$1');
  }

  #integer(): number | undefined {
    const digits = this.#token(INTEGER);
    return digits === undefined ? undefined : Number(digits);
  }

  /** Takes what comes after any spaces. */
  #token(wanted: string | RegExp): string | undefined {
    this.#take(/^ */);
    return this.#take(wanted);
  }

  #take(wanted: string | RegExp): string | undefined {
    const rest = this.#text.slice(this.#position);
    const found =
      typeof wanted === 'string' ? [wanted].find((symbol) => rest.startsWith(symbol)) : wanted.exec(rest)?.[0];
    this.#position += found?.length ?? 0;
    return found;
  }

  #expected(what: string): never {
    const where = `at character ${this.#position + 1}`;
    throw new InputError('InvalidSpec', `the path ${JSON.stringify(this.#text)} needs ${what} ${where}`);
  }
}
