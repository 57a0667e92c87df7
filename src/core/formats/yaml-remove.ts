// Takes list items and map entries out of YAML text by their lines, so that what stays is not written anew.
import { isMap, isSeq, type CST, type ParsedNode } from 'yaml';
import { isObject, own, sameJson, type Json } from '../values/json.ts';
import { parseYaml } from './yaml-parse.ts';
import { endOf, spliced, type Entry, type Splice } from './yaml-tree.ts';

/**
 * Removes from the document at `index` what `before` has and `after` lacks, where that has lines of its own.
 * Anchors are not minded, so the caller has to read the result back.
 */
export function withoutDropped(text: string, index: number, before: Json, after: Json): string {
  // Only with a layout does the parser keep the places of dashes.
  const roots = [...parseYaml(text, { comments: [], rowStarts: [] })];
  return spliced(text, removals(text, roots[index], before, after));
}

function removals(text: string, node: ParsedNode | null | undefined, before?: Json, after?: Json): Splice[] {
  if (isMap(node) && !node.flow && isObject(before) && isObject(after)) {
    const keepsAny = Object.keys(before).some((key) => Object.hasOwn(after, key));
    return (node.items as Entry[]).flatMap(({ key, value }) => {
      const name = 'source' in key ? key.source : '';
      if (Object.hasOwn(after, name)) return removals(text, value, own(before, name), own(after, name));
      return keepsAny && Object.hasOwn(before, name) ? linesOf(text, key.range[0], value ?? key) : [];
    });
  }
  if (isSeq(node) && !node.flow && Array.isArray(before) && Array.isArray(after)) {
    const dashes = (node.srcToken as CST.BlockSequence).items.flatMap(
      ({ start }) => start.find(({ type }) => type === 'seq-item-ind') ?? [],
    );
    const dropped = droppedItems(before, after);
    if (dropped.length === before.length) return [];
    return dropped.flatMap((item) => linesOf(text, dashes[item]!.offset, node.items[item] as ParsedNode));
  }
  return [];
}

/** The indexes of the items that are not in `after`, unless every item keeps its index. */
function droppedItems(before: Json[], after: Json[]): number[] {
  const places = before.map((item) => after.findIndex((other) => sameJson(item, other)));
  const hasMoves = places.some((place, index) => place >= 0 && !sameJson(before[index], after[index]));
  if (!hasMoves && after.length >= before.length) return [];
  return places.flatMap((place, index) => (place < 0 ? [index] : []));
}

/** Nothing if something else shares the first line, as a dash does with its item's first key. */
function linesOf(text: string, start: number, last: ParsedNode): Splice[] {
  const lineStart = text.lastIndexOf('\n', start) + 1;
  if (text.slice(lineStart, start).trim() !== '') return [];
  const lineEnd = text.indexOf('\n', endOf(text, last));
  return [{ start: lineStart, end: lineEnd < 0 ? text.length : lineEnd + 1, text: '', depth: 0 }];
}
