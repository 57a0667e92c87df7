// Replaces aliases by copies where an edit would otherwise reach two places, or none.
import { isAlias, isMap, isScalar, isSeq, visit, type Alias, type ParsedNode } from 'yaml';
import type { Edit } from './edit.ts';
import { childOf, holderOf, mergedInto, type Entry, type Splice } from './yaml-tree.ts';
import { quote } from './yaml-write.ts';

type Targets = ReadonlyMap<Alias, ParsedNode | undefined>;

/** The document means the same after these splices. */
export function unsharingSplices(root: ParsedNode, edits: readonly Edit[]): Splice[] {
  const targets = aliasTargets(root);
  if (targets.size === 0) return [];

  // The aliases on the way to an edit, and the nodes that an edit changes or removes.
  const touched = new Set<unknown>();
  for (const { op, path } of edits) {
    let node: ParsedNode | null | undefined = root;
    for (const [index, step] of path.entries()) {
      if (!node) break;
      touched.add(node);
      const isNewKey = op === 'add' && index === path.length - 1;
      if (isMap(node) && !isNewKey && !isOwnKey(node, step)) touchMerges(node, touched);
      node = childOf(node, step);
    }
    if (node) visit(node, { Node: (_key, inner) => void touched.add(inner) });
  }
  return [...targets]
    .filter(([alias, target]) => touched.has(alias) || touched.has(target))
    .map(([alias, target]) => {
      const [start, end] = (alias as Alias.Parsed).range;
      return { start, end, text: copyOf(target, targets), depth: 0 };
    });
}

function touchMerges(map: ParsedNode, touched: Set<unknown>): void {
  for (const merged of mergedInto(map)) {
    touched.add(merged);
    touchMerges(merged, touched);
  }
}

/** Whether the map itself gives the key its value: a `<<` further down might replace that. */
function isOwnKey(map: ParsedNode, key: string | number): boolean {
  const holder = holderOf(map, key);
  return holder?.map === map && mergedInto(map).every(({ range }) => range[0] < holder.entry.key.range[0]);
}

function aliasTargets(root: ParsedNode): Targets {
  const anchors = new Map<string, ParsedNode>();
  const targets = new Map<Alias, ParsedNode | undefined>();
  visit(root, {
    Node(_key, node) {
      if (isAlias(node)) targets.set(node, anchors.get(node.source));
      else if (node.anchor) anchors.set(node.anchor, node as ParsedNode);
    },
  });
  return targets;
}

/** On one line, which fits wherever an alias stood. Numbers keep their spelling, and so every digit. */
function copyOf(node: ParsedNode | null | undefined, targets: Targets): string {
  const copy = (inner: ParsedNode | null): string => copyOf(inner, targets);
  if (isAlias(node)) return copyOf(targets.get(node), targets);
  if (isSeq(node)) return `[${node.items.map(copy).join(', ')}]`;
  if (isMap(node)) {
    return `{${(node.items as Entry[]).map(({ key, value }) => `${copy(key)}: ${copy(value)}`).join(', ')}}`;
  }
  if (!isScalar(node)) return 'null';
  const { source, type, tag } = node;
  const prefix = tag === undefined ? '' : `${tag.replace('tag:yaml.org,2002:', '!!')} `;
  if (type === 'PLAIN' && source === '' && tag === undefined) return 'null';
  // Any other plain scalar is text.
  return prefix + (type === 'PLAIN' && /^(?:[\w./+~-]+|<<)$/.test(source) ? source : quote(source));
}
