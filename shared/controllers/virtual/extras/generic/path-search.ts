import { isObject } from '../../../../support/json.ts';
import { getOrInsert } from '../../../../support/maps.ts';
import type { Budget } from './budget.ts';
import { childOf, childrenOf, type Node } from './nodes.ts';
import type { Comparison, Operand, Path, Slice, Step, Test } from './path-syntax.ts';

/** Finds what paths match in one value. */
export class Search {
  readonly root: Node;
  readonly #budget: Budget;

  constructor(root: unknown, budget: Budget) {
    this.root = { value: root };
    this.#budget = budget;
  }

  /** Each node is found once, however many ways lead to it. */
  find(path: Path, from = this.root): Node[] {
    return path.reduce((nodes, step) => distinct(nodes.flatMap((node) => this.#paid(this.#step(step, node)))), [from]);
  }

  #paid(nodes: Node[]): Node[] {
    this.#budget.spend(1 + nodes.length);
    return nodes;
  }

  #step(step: Step, node: Node): Node[] {
    switch (step.type) {
      case 'fields':
        this.#budget.spend(step.names.length - 1);
        return step.names.flatMap((name) => childOf(node, name) ?? []);
      case 'items': {
        const { length } = Array.isArray(node.value) ? node.value : [];
        return step.picks.flatMap((pick) => this.#paid(indices(pick, length).flatMap((at) => childOf(node, at) ?? [])));
      }
      case 'filter':
        // In this dialect a filter tests the items of a list, and anything else itself.
        return (Array.isArray(node.value) ? childrenOf(node) : [node]).filter((item) => this.#holds(step.test, item));
      case 'children':
        return childrenOf(node);
      case 'descendants':
        return this.#descendants(node);
      case 'key':
        return typeof node.key === 'string' ? [{ ...node, value: node.key, isKey: true }] : [];
    }
  }

  #descendants(node: Node): Node[] {
    const found = [node];
    for (const next of found) for (const child of this.#paid(childrenOf(next))) found.push(child);
    return found;
  }

  #holds(test: Test, node: Node): boolean {
    this.#budget.spend(1);
    switch (test.type) {
      case 'any':
        return test.tests.some((inner) => this.#holds(inner, node));
      case 'all':
        return test.tests.every((inner) => this.#holds(inner, node));
      case 'not':
        return !this.#holds(test.test, node);
      case 'exists':
        return 'literal' in test.operand ? test.operand.literal === true : this.#values(test.operand, node).length > 0;
      case 'matches':
        return forAll(
          this.#values(test.operand, node),
          (value) => typeof value === 'string' && test.pattern.test(value, this.#budget),
        );
      default: {
        const [left, right] = [this.#values(test.left, node), this.#values(test.right, node)];
        this.#budget.spend(left.length * right.length);
        return forAll(left, (one) => forAll(right, (other) => compare(one, test.type, other)));
      }
    }
  }

  #values(operand: Operand, node: Node): unknown[] {
    if ('literal' in operand) return [operand.literal];
    return this.find(operand.path, operand.from === '@' ? node : this.root).map(({ value }) => value);
  }
}

/** A comparison with nothing is false. */
function forAll(values: readonly unknown[], holds: (value: unknown) => boolean): boolean {
  return values.length > 0 && values.every(holds);
}

function compare(left: unknown, comparison: Comparison, right: unknown): boolean {
  if (comparison === '==') return left === right && !isObject(left) && !Array.isArray(left);
  if (comparison === '!=') return !compare(left, '==', right);
  if (typeof left !== 'number' || typeof right !== 'number') return false;
  return { '<': left < right, '<=': left <= right, '>': left > right, '>=': left >= right }[comparison];
}

function indices(pick: number | Slice, length: number): number[] {
  const absolute = (index: number): number => (index < 0 ? index + length : index);
  if (typeof pick === 'number') return [absolute(pick)];
  const { step } = pick;
  const [low, high] = step > 0 ? [0, length] : [-1, length - 1];
  const bound = (index: number | undefined, otherwise: number): number =>
    index === undefined ? otherwise : Math.min(Math.max(absolute(index), low), high);
  const [start, end] = [bound(pick.start, step > 0 ? low : high), bound(pick.end, step > 0 ? high : low)];
  return Array.from({ length: Math.max(0, Math.ceil((end - start) / step)) }, (_none, count) => start + count * step);
}

function distinct(nodes: readonly Node[]): Node[] {
  const seen = new Map<unknown, Set<unknown>>();
  return nodes.filter(({ parent, key }) => {
    const keys = getOrInsert(seen, parent?.value, () => new Set());
    return !keys.has(key) && keys.add(key);
  });
}
