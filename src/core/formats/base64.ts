// Converts text to and from base64.

export function toBase64(text: string): string {
  return Buffer.from(text, 'utf8').toString('base64');
}

/** `undefined` unless it is base64 of UTF-8 text. */
export function fromBase64(encoded: string): string | undefined {
  const compact = encoded.replace(/[\r\n]/g, '');
  const text = Buffer.from(compact, 'base64').toString('utf8');
  return toBase64(text) === compact ? text : undefined;
}
