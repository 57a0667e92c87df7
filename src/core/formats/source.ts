import { diagnose, startOf, type Diagnostic, type Position } from '../values/diagnostic.ts';

export const LARGEST_FILE = 4 * 1024 * 1024;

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
  const encoding = typeof content === 'string' ? 'utf-8' : detectEncoding(content);
  const decoded = typeof content === 'string' ? content : decode(content, encoding);
  if (decoded === undefined || decoded.includes('\0')) {
    const message = 'The file is not UTF-8 or UTF-16 text.';
    diagnostics.push(diagnose('not-text', firstBadByte(file, content), message, 'Save it with the encoding UTF-8.'));
    return undefined;
  }

  const text = decoded.replace(/^\uFEFF/, '').replace(/\r\n?/g, '\n');
  if (encoding !== 'utf-8') return { file, text, savedAs: 'UTF-16' };
  return decoded.startsWith('\uFEFF') ? { file, text, savedAs: 'UTF-8 with a byte-order mark' } : { file, text };
}

/** Text of any size, for a reader that needs no diagnostics. `undefined` if it is not UTF-8 or UTF-16. */
export function decodeText(bytes: Uint8Array): string | undefined {
  return decode(bytes, detectEncoding(bytes))?.replace(/^\uFEFF/, '');
}

type Encoding = 'utf-8' | 'utf-16le' | 'utf-16be';

/** UTF-16 shows by its byte-order mark, or by the zero byte beside a first ASCII character. */
function detectEncoding([first, second]: Uint8Array): Encoding {
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return 'utf-16le';
  if ((first === 0xfe && second === 0xff) || (first === 0 && second !== 0)) return 'utf-16be';
  return 'utf-8';
}

function decode(bytes: Uint8Array, encoding: Encoding): string | undefined {
  try {
    return new TextDecoder(encoding, { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    return undefined;
  }
}

function firstBadByte(file: string, content: string | Uint8Array): Position {
  const text = typeof content === 'string' ? content : new TextDecoder().decode(content);
  const offsets = ['\uFFFD', '\0'].map((character) => text.indexOf(character)).filter((offset) => offset >= 0);
  return positionFinder({ file, text })(offsets.length > 0 ? Math.min(...offsets) : 0, '');
}

export type PositionFinder = (offset: number, path: string) => Position;

/** Turns offsets into lines and columns. Most files need none, so the lines are counted on first use. */
export function positionFinder({ file, text }: Source): PositionFinder {
  let lineStarts: number[] | undefined;
  return (offset, path) => {
    lineStarts ??= [0, ...Array.from(text.matchAll(/\n/g), (match) => match.index + 1)];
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
