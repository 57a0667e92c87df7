// Packs text as gzip, and unpacks gzip up to the size of the largest file that is read.
import { gunzipSync } from 'node:zlib';
import { gzip } from 'pako';
import { diagnose, startOf, type Diagnostic, type Position } from '../values/diagnostic.ts';
import { LARGEST_FILE, type InputFile } from './source.ts';

/** Not with `node:zlib`, whose bytes depend on the build of Node.js: other user data makes platforms replace nodes. */
export function gzipBase64(text: string): string {
  return Buffer.from(gzip(text, { level: 9, memLevel: 9 })).toString('base64');
}

/** Bytes that are not gzip come back as they are. `undefined` after a fault, which is reported at `at`. */
export function gunzipIfPacked(bytes: Uint8Array, at: Position, diagnostics: Diagnostic[]): Uint8Array | undefined {
  if (bytes[0] !== 0x1f || bytes[1] !== 0x8b) return bytes;
  try {
    return gunzipSync(bytes, { maxOutputLength: LARGEST_FILE });
  } catch (error) {
    if (error instanceof RangeError) {
      const message = 'The gzip data unpacks to more than the limit of 4 MiB.';
      diagnostics.push(diagnose('input-limit', at, message, 'Check that this is the right file.'));
    } else {
      diagnostics.push(diagnose('syntax', at, 'The gzip data is damaged or cut short.', 'Compress the text again.'));
    }
    return undefined;
  }
}

/** The lines of a packed file are those of its text. */
export function gunzipFile(input: InputFile, diagnostics: Diagnostic[]): InputFile | undefined {
  if (typeof input.content === 'string') return input;
  const content = gunzipIfPacked(input.content, startOf(input.file), diagnostics);
  return content && { ...input, content };
}
