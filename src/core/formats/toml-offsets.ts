// Finds where each key and list item of a TOML 1.0 text is written.
import { ParseError, parseTOML, type AST } from 'toml-eslint-parser';
import type { Path } from '../values/json.ts';

interface Place {
  offset: number;
  children: Map<string | number, Place>;
}

/** `offsetOf` gives the nearest parent of a part that is absent. */
type Offsets = { offsetOf: (path: Path) => number } | { reason: string; offset: number };

export function findTomlOffsets(text: string): Offsets {
  const root: Place = { offset: 0, children: new Map() };
  try {
    for (const node of parseTOML(text, { tomlVersion: '1.0' }).body[0].body) {
      if (node.type === 'TOMLTable') addTable(root, node);
      else addPair(root, node);
    }
  } catch (error) {
    if (!(error instanceof ParseError)) throw error;
    return { reason: error.message, offset: error.index };
  }
  return { offsetOf: (path) => offsetIn(root, path) };
}

function offsetIn(root: Place, path: Path): number {
  let place = root;
  for (const step of path) {
    const child = place.children.get(step);
    if (!child) break;
    place = child;
  }
  return place.offset;
}

/** A key that is written several times, as `host` is, stays at its first place. */
function childOf(parent: Place, step: string | number, { range: [offset] }: AST.TOMLNode): Place {
  const child = parent.children.get(step) ?? { offset, children: new Map() };
  parent.children.set(step, child);
  return child;
}

function addTable(root: Place, table: AST.TOMLTable): void {
  let place = root;
  let keyIndex = 0;
  // The resolved key also has the index of each [[list of tables]], which is not written.
  for (const step of table.resolvedKey) {
    const written = typeof step === 'string' ? table.key.keys[keyIndex++] : undefined;
    place = childOf(place, step, written ?? table);
  }
  for (const pair of table.body) addPair(place, pair);
}

function addPair(table: Place, { key, value }: AST.TOMLKeyValue): void {
  let place = table;
  for (const part of key.keys) place = childOf(place, part.type === 'TOMLBare' ? part.name : part.value, part);
  addValue(place, value);
}

function addValue(place: Place, value: AST.TOMLContentNode): void {
  if (value.type === 'TOMLInlineTable') {
    for (const pair of value.body) addPair(place, pair);
  } else if (value.type === 'TOMLArray') {
    for (const [index, item] of value.elements.entries()) addValue(childOf(place, index, item), item);
  }
}
