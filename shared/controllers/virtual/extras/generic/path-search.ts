import { getOrInsert } from '../../../../support/collections.ts';
import { isObject } from '../../../../support/json.ts';
import type { Budget } from './budget.ts';
import { childOf, childrenOf, type Node } from './nodes.ts';
import type { Pattern } from './pattern.ts';

/** Leads from a node to others. `field` is set on a step that names exactly one. */
export type Step = ((node: Node, search: Search) => Node[]) & { field?: string };
export type Path = readonly Step[];
export type Test = (node: Node, search: Search) => boolean;
export type Operand = Readonly<{ from: '@' | '$'; path: Path } | { literal: unknown }>;
export type Slice = Readonly<{ start?: number; end?: number; step: number }>;
type Compare = (left: unknown, right: unknown) => boolean;

/** Finds what paths match in one value. */
export class Search {
  readonly root: Node;
  readonly budget: Budget;

  constructor(root: unknown, budget: Budget) {
    this.root = { value: root };
    this.budget = budget;
  }

  /** Each node is found once, however many ways lead to it. */
  find(path: Path, from = this.root): Node[] {
    return path.reduce((nodes, step) => distinct(nodes.flatMap((node) => this.paid(step(node, this)))), [from]);
  }

  paid(nodes: Node[]): Node[] {
    this.budget.spend(1 + nodes.length);
    return nodes;
  }

  holds(test: Test, node: Node): boolean {
    this.budget.spend(1);
    return test(node, this);
  }

  values(operand: Operand, node: Node): unknown[] {
    if ('literal' in operand) return [operand.literal];
    return this.find(operand.path, operand.from === '@' ? node : this.root).map(({ value }) => value);
  }
}

export function fields(names: readonly string[]): Step {
  const step: Step = (node, { budget }) => {
    budget.spend(names.length - 1);
    return names.flatMap((name) => childOf(node, name) ?? []);
  };
  return Object.assign(step, { field: names.length === 1 ? names[0] : undefined });
}

export function items(picks: readonly (number | Slice)[]): Step {
  return (node, search) => {
    const { length } = Array.isArray(node.value) ? node.value : [];
    return picks.flatMap((pick) => search.paid(indices(pick, length).flatMap((at) => childOf(node, at) ?? [])));
  };
}

/** In this dialect a filter tests the items of a list, and anything else itself. */
export function filter(test: Test): Step {
  return (node, search) =>
    (Array.isArray(node.value) ? childrenOf(node) : [node]).filter((it) => search.holds(test, it));
}

export const descendants: Step = (node, search) => {
  const found = [node];
  for (const next of found) for (const child of search.paid(childrenOf(next))) found.push(child);
  return found;
};

/** `~` gives the key in place of its value. */
export const ownKey: Step = (node) => (typeof node.key === 'string' ? [{ ...node, value: node.key, isKey: true }] : []);

const equal: Compare = (left, right) => left === right && !isObject(left) && !Array.isArray(left);
const less: Compare = (left, right) => typeof left === 'number' && typeof right === 'number' && left < right;
const atMost: Compare = (left, right) => less(left, right) || (typeof left === 'number' && left === right);

/** The longer symbols come first, because the parser takes the first that fits. */
export const COMPARISONS: Readonly<Record<string, Compare>> = {
  '==': equal,
  '!=': (left, right) => !equal(left, right),
  '<=': atMost,
  '>=': (left, right) => atMost(right, left),
  '<': less,
  '>': (left, right) => less(right, left),
};

export function comparing(one: Operand, compare: Compare, other: Operand): Test {
  return (node, search) => {
    const [lefts, rights] = [search.values(one, node), search.values(other, node)];
    search.budget.spend(lefts.length * rights.length);
    return forAll(lefts, (left) => forAll(rights, (right) => compare(left, right)));
  };
}

export function matching(operand: Operand, pattern: Pattern): Test {
  return (node, search) =>
    forAll(search.values(operand, node), (value) => typeof value === 'string' && pattern.test(value, search.budget));
}

/** A comparison with nothing is false. */
function forAll(values: readonly unknown[], holds: (value: unknown) => boolean): boolean {
  return values.length > 0 && values.every(holds);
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
