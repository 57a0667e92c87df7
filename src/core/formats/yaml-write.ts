// Writes YAML, quoting text that could be read as something else.
import { isObject, type Json } from '../values/json.ts';
import { resolvePlainScalar } from './yaml-scalars.ts';

/** Characters that some YAML reader takes for a line break, or refuses. */
const UNPRINTABLE = /[\p{Cc}\p{Cs}\u2028\u2029\uFEFF\uFFFE\uFFFF]/u;
/** YAML limits a key without a `?` in front to 1024 characters. */
const LONGEST_SIMPLE_KEY = 1000;

/**
 * Writes YAML that means the same to Kubernetes, to cloud-init (YAML 1.1) and to YAML 1.2 readers.
 * Keys keep their order, and list items stand level with their key, as kubectl prints them.
 */
export function writeYaml(value: Json): string {
  return `${linesOf(value).join('\n')}\n`;
}

function linesOf(value: Json): string[] {
  if (Array.isArray(value) && value.length > 0) {
    return value.flatMap((item) => {
      const [first, ...rest] = linesOf(item);
      return [`- ${first}`, ...(typeof item === 'string' ? rest : rest.map(indent))];
    });
  }
  if (isObject(value) && Object.keys(value).length > 0) {
    return Object.entries(value).flatMap(([key, child]) => entryLines(key, child));
  }
  if (typeof value === 'string') return isBlockText(value) ? blockLines(value) : [quoteIfNeeded(value)];
  // YAML 1.1 reads an exponent as a number only after a decimal point.
  return [JSON.stringify(value).replace(/^(-?\d+)e/, '$1.0e')];
}

function entryLines(key: string, value: Json): string[] {
  const name = quoteIfNeeded(key);
  const [before, label] = name.length > LONGEST_SIMPLE_KEY ? [[`? ${name}`], ':'] : [[], `${name}:`];
  const lines = linesOf(value);
  const isNested = typeof value === 'object' && value !== null && Object.keys(value).length > 0;
  if (!isNested) return [...before, `${label} ${lines[0]}`, ...lines.slice(1)];
  return [...before, label, ...(Array.isArray(value) ? lines : lines.map(indent))];
}

function indent(line: string): string {
  return line === '' ? '' : `  ${line}`;
}

/** Whole lines that a `|` block keeps exactly, with no indicator for leading or trailing blanks. */
function isBlockText(text: string): boolean {
  return (
    /^\S/.test(text) && /\S\n$/.test(text) && !/[ \t]\n/.test(text) && !UNPRINTABLE.test(text.replace(/[\n\t]/g, ''))
  );
}

function blockLines(text: string): string[] {
  return ['|', ...text.slice(0, -1).split('\n').map(indent)];
}

function quoteIfNeeded(text: string): string {
  const isWord = /^[A-Za-z/_][\w./:@%+=,-]*$/.test(text) && !text.endsWith(':');
  const isAmount = /^\d+(\.\d+)?([KMGTP]i?|[kmsh%]|ms)$/.test(text);
  const isFlag = /^--[a-z][\w./=-]*$/.test(text);
  const looksLikeExponent = /^e\d+$/i.test(text);
  if ((isWord || isAmount || isFlag) && !looksLikeExponent && resolvePlainScalar(text) === text) return text;
  return quote(text);
}

export function quote(text: string): string {
  return JSON.stringify(text).replace(new RegExp(UNPRINTABLE, 'gu'), escapeCharacter);
}

export function escapeCharacter(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}
