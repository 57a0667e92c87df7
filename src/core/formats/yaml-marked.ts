// YAML values with their offsets, and the positions that follow from them.
import { formatPath, type Json, type JsonObject, type Path } from '../values/json.ts';
import type { Located } from './located.ts';
import { offsetInScalar } from './scalar-places.ts';
import type { PositionFinder } from './source.ts';

/** A value and where it stands. */
export interface Marked {
  value: Json;
  offset: number;
  keyOffset?: number;
  spelling?: string;
  /** Of a `|` block, whose lines are those of the file. */
  indent?: number;
  children?: Children;
}

export type Children = Map<string | number, Marked>;

export function listOf(items: readonly Marked[], offset: number): Marked {
  return { value: items.map((item) => item.value), offset, children: new Map(items.entries()) };
}

export function mapOf(children: Children, offset: number): Marked {
  const value: JsonObject = {};
  for (const [key, child] of children) value[key] = child.value;
  return { value, offset, children };
}

export function locate(root: Marked, find: PositionFinder, text: string): Located {
  const walk = (path: Path): { marked: Marked; exact: boolean } => {
    let marked = root;
    for (const step of path) {
      const child = marked.children?.get(step);
      if (!child) return { marked, exact: false };
      marked = child;
    }
    return { marked, exact: true };
  };
  return {
    value: root.value,
    at(path, part) {
      const { marked, exact } = walk(path);
      if (typeof part === 'object' && exact && marked.indent !== undefined) {
        const header = find(marked.offset, formatPath(path));
        return { ...header, line: header.line + part.line, column: marked.indent + part.column };
      }
      if (typeof part === 'object' && part.inAnyStyle && exact && typeof marked.value === 'string') {
        return find(offsetInScalar(text, marked.offset, marked.value, part), formatPath(path));
      }
      // A whole map or list, or something absent, is best shown by its key.
      const showKey = part === 'key' || !exact || typeof marked.value === 'object';
      return find(showKey ? (marked.keyOffset ?? marked.offset) : marked.offset, formatPath(path));
    },
    spelling(path) {
      const { marked, exact } = walk(path);
      return exact ? marked.spelling : undefined;
    },
  };
}
