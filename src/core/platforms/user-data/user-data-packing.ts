// Unpacks user data that is base64, with or without gzip inside.
import { gunzipIfPacked } from '../../formats/gzip.ts';
import { TEXT_START } from '../../formats/located.ts';
import { decodeText } from '../../formats/source.ts';
import type { Diagnostic } from '../../values/diagnostic.ts';
import { decodedFrom, type EmbeddedText } from '../pool-embedded.ts';

/** `undefined` if it is not base64 of text, or after a fault in its gzip. */
export function unpackBase64(packed: EmbeddedText, diagnostics: Diagnostic[]): EmbeddedText | undefined {
  const compact = packed.text.trim().replaceAll('\n', '');
  if (!/^[A-Za-z\d+/]+={0,2}$/.test(compact)) return undefined;
  const bytes = gunzipIfPacked(Buffer.from(compact, 'base64'), packed.at(TEXT_START), diagnostics);
  const text = bytes && decodeText(bytes);
  return text === undefined ? undefined : decodedFrom(packed, text);
}
