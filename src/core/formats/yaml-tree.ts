// Finds places in a YAML syntax tree, and changes the text there.
import { isCollection, isMap, isScalar, isSeq, type Pair, type ParsedNode } from 'yaml';

export type Entry = Pair<ParsedNode, ParsedNode | null>;

export interface Splice {
  start: number;
  end: number;
  text: string;
  /** At one place, what belongs to an inner collection comes first. */
  depth: number;
}

export function spliced(text: string, splices: readonly Splice[]): string {
  let [result, position] = ['', 0];
  for (const splice of splices.toSorted((a, b) => a.start - b.start || b.depth - a.depth)) {
    result += text.slice(position, splice.start) + splice.text;
    position = splice.end;
  }
  return result + text.slice(position);
}

/** A map and the entry of it that gives a key its value. */
interface Holder {
  map: ParsedNode;
  entry: Entry;
}

interface MapIndex {
  holders: Map<string | number, Holder>;
  merged: ParsedNode[];
}

/** Kept, since many edits may pass through one large map. */
const indexes = new WeakMap<ParsedNode, MapIndex>();

function indexOf(map: ParsedNode): MapIndex {
  const known = indexes.get(map);
  if (known) return known;
  const entries = isMap(map) ? (map.items as Entry[]) : [];
  const holders: MapIndex['holders'] = new Map();
  for (const entry of entries) {
    for (const merged of mergedBy(entry).toReversed()) {
      for (const [key, holder] of indexOf(merged).holders) holders.set(key, holder);
    }
    if (isScalar(entry.key)) holders.set(entry.key.source, { map, entry });
  }
  const index = { holders, merged: entries.flatMap(mergedBy) };
  indexes.set(map, index);
  return index;
}

/** Looks into the maps that `<<` brings in, but not behind an alias. */
export function holderOf(map: ParsedNode, key: string | number): Holder | undefined {
  return indexOf(map).holders.get(key);
}

/** The maps, or aliases of maps, that a map's `<<` keys bring in. */
export function mergedInto(map: ParsedNode): ParsedNode[] {
  return indexOf(map).merged;
}

function mergedBy({ key, value }: Entry): ParsedNode[] {
  if (!isScalar(key) || key.source !== '<<' || key.type !== 'PLAIN' || !value) return [];
  return isSeq(value) ? value.items : [value];
}

export function childOf(node: ParsedNode | null | undefined, step: string | number): ParsedNode | null | undefined {
  if (isMap(node)) return holderOf(node, step)?.entry.value;
  return isSeq(node) && typeof step === 'number' ? node.items[step] : undefined;
}

/** Just after a node's last character, before any comment or blank line. */
export function endOf(text: string, node: ParsedNode): number {
  if (isCollection(node) && !node.flow) {
    const last = node.items.at(-1) as Entry | ParsedNode;
    return endOf(text, 'key' in last ? (last.value ?? last.key) : last);
  }
  let end = node.range[1];
  // Blank lines can be part of a block of text.
  const isBlock = isScalar(node) && (node.type === 'BLOCK_LITERAL' || node.type === 'BLOCK_FOLDED');
  if (isBlock) return text[end - 1] === '\n' ? end - 1 : end;
  while (/[ \t\n]/.test(text.charAt(end - 1))) end--;
  return end;
}
