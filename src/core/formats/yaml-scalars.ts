// Decides what an unquoted YAML scalar means, as Kubernetes does.
import { parseGoInteger } from '../values/go-syntax.ts';
import type { Scalar } from '../values/json.ts';

const WORDS = new Map<string, Scalar>();
for (const [value, spellings] of [
  [true, 'y Y yes Yes YES true True TRUE on On ON'],
  [false, 'n N no No NO false False FALSE off Off OFF'],
  [null, '~ null Null NULL'],
  [NaN, '.nan .NaN .NAN'],
  [Infinity, '.inf .Inf .INF +.inf +.Inf +.INF'],
  [-Infinity, '-.inf -.Inf -.INF'],
] as const) {
  for (const spelling of spellings.split(' ')) WORDS.set(spelling, value);
}

const FLOAT = /^[-+]?(\.\d+|\d+(\.\d*)?)([eE][-+]?\d+)?$/;

/** What Kubernetes makes of an unquoted scalar: YAML 1.1 without dates and base 60, with Go's integers. */
export function resolvePlainScalar(text: string): Scalar {
  if (text === '') return null;
  const word = WORDS.get(text);
  if (word !== undefined) return word;
  if (!/^[-+.\d]/.test(text)) return text;

  const digits = text.startsWith('.') ? text : text.replaceAll('_', '');
  const integer = parseGoInteger(digits);
  if (integer !== undefined) return Number(integer);
  return FLOAT.test(digits) && Number.isFinite(Number(digits)) ? Number(digits) : text;
}
