// Turns a user's file into plain text, and offsets in it into lines and columns.
import { isUtf8 } from 'node:buffer';
import { getBOMEncoding, legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { diagnose, startOf, type Diagnostic, type Position } from '../values/diagnostic.ts';

export const LARGEST_FILE = 4 * 1024 * 1024;
/** List items, map entries and documents, in a whole file of YAML or JSON. */
export const MOST_VALUES = 250_000;

/** A file as the user gave it. */
export interface InputFile {
  /** The name that diagnostics show. */
  file: string;
  content: string | Uint8Array;
}

/** A file as plain text, with `\n` line ends and no byte-order mark. */
export interface Source {
  file: string;
  text: string;
  /** How it was saved, if not as plain UTF-8. */
  savedAs?: 'UTF-16' | 'UTF-8 with a byte-order mark';
}

export function readSource({ file, content }: InputFile, diagnostics: Diagnostic[]): Source | undefined {
  if (content.length > LARGEST_FILE) {
    const fix = 'Split it, or check that this is the right file.';
    diagnostics.push(diagnose('input-limit', startOf(file), 'The file is larger than the limit of 4 MiB.', fix));
    return undefined;
  }
  const decoded = typeof content === 'string' ? content : legacyHookDecode(content);
  const text = decoded.replace(/^\uFEFF/, '').replace(/\r\n?/g, '\n');
  const unreadable = firstUnreadable(text, content);
  if (unreadable >= 0) {
    const at = positionFinder({ file, text })(unreadable, '');
    const message = 'The file is not text in UTF-8, or in UTF-16 with a byte-order mark.';
    diagnostics.push(diagnose('not-text', at, message, 'Save it with the encoding UTF-8.'));
    return undefined;
  }

  const mark = typeof content === 'string' ? content.startsWith('\uFEFF') && 'utf-8' : getBOMEncoding(content);
  if (!mark) return { file, text };
  return { file, text, savedAs: mark === 'utf-8' ? 'UTF-8 with a byte-order mark' : 'UTF-16' };
}

/** Text of any size, for a reader that needs no diagnostics. `undefined` if it is not UTF-8 or UTF-16. */
export function decodeText(bytes: Uint8Array): string | undefined {
  const text = legacyHookDecode(bytes);
  return firstUnreadable(text, bytes) < 0 ? text : undefined;
}

/** The decoder puts U+FFFD in place of a byte that it cannot read, which must never reach a node's file unnoticed. */
function firstUnreadable(text: string, content: string | Uint8Array): number {
  const isLossless = typeof content === 'string' || isUtf8(content);
  const replaced = isLossless ? -1 : text.indexOf('\uFFFD');
  return replaced >= 0 ? replaced : text.indexOf('\0');
}

export type PositionFinder = (offset: number, path: string) => Position;

/** Turns offsets into lines and columns. Most files need none, so the lines are counted on first use. */
export function positionFinder({ file, text }: Source): PositionFinder {
  let lineStarts: number[] | undefined;
  return (offset, path) => {
    lineStarts ??= lineStartsOf(text);
    let low = 0;
    let high = lineStarts.length - 1;
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if (lineStarts[middle]! <= offset) low = middle;
      else high = middle - 1;
    }
    return { file, line: low + 1, column: offset - lineStarts[low]! + 1, path };
  };
}

function lineStartsOf(text: string): number[] {
  const starts = [0];
  for (let end = text.indexOf('\n'); end >= 0; end = text.indexOf('\n', end + 1)) starts.push(end + 1);
  return starts;
}

/** Tells the user that the real reader of this file needs plain UTF-8. */
export function encodingWarning(source: Source, reader: string): Diagnostic[] {
  if (!source.savedAs) return [];
  const message = `The file is saved as ${source.savedAs}, which ${reader} cannot read.`;
  return [diagnose('text-encoding', startOf(source.file), message, 'Save it as plain UTF-8 before it goes to a node.')];
}

/** The first line that is neither blank nor a comment. */
export function firstLineOf({ text }: Source): string | undefined {
  return /^[ \t]*[^#;\s].*/m.exec(text)?.[0];
}
