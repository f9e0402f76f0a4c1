import { isObject, type JsonObject, valueAt } from '../../../../support/json.ts';

/** A position in a JSON value. The root has no parent. */
export type Node = Readonly<{ value: unknown; parent?: Node; key?: string | number; isKey?: boolean }>;

export function childOf(parent: Node, key: string | number): Node | undefined {
  const fits = typeof key === 'number' ? Array.isArray(parent.value) : isObject(parent.value);
  const value = fits ? valueAt(parent.value, String(key)) : undefined;
  return value === undefined ? undefined : { value, parent, key };
}

export function childrenOf(parent: Node): Node[] {
  const { value } = parent;
  const keys = Array.isArray(value) ? [...value.keys()] : Object.keys(isObject(value) ? value : {});
  return keys.flatMap((key) => childOf(parent, key) ?? []);
}

/** The same position in another value, if it has one. */
export function sameNodeIn(root: unknown, { parent, key }: Node): Node | undefined {
  if (!parent || key === undefined) return { value: root };
  const above = sameNodeIn(root, parent);
  return above && childOf(above, key);
}

/** Assignment would take a key named __proto__ for the prototype. */
export function setField(container: unknown, key: string | number, value: unknown): void {
  Object.defineProperty(container, key, { value, enumerable: true, writable: true, configurable: true });
}

export function setNode(node: Node, value: unknown): void {
  const { parent, key, isKey } = node;
  if (!parent || key === undefined) return;
  if (!isKey) {
    setField(parent.value, key, value);
    return;
  }
  const held = childOf(parent, key)?.value;
  removeNodes([node]);
  setField(parent.value, String(value), held);
}

export function removeNodes(nodes: readonly Node[]): void {
  for (const [container, removed] of Map.groupBy(nodes, ({ parent }) => parent?.value)) {
    const keys = new Set(removed.map(({ key }) => key));
    if (Array.isArray(container)) {
      const kept = container.filter((_item, index) => !keys.has(index));
      container.length = 0;
      for (const item of kept) container.push(item);
    } else if (container) {
      for (const key of keys) delete (container as JsonObject)[String(key)];
    }
  }
}
