// What a registry said, made fit to quote in a status: short, on one line, and with no credential.
import { getAt, listAt, parseJson, type Json } from '../values/json.ts';
import { withoutCredentials } from '../values/redact.ts';

const LONGEST_QUOTE = 400;
const LONGEST_READ = 16 * 1024;
/** A header's value that is shorter is a setting, and hiding it would garble the words. */
const SHORTEST_HIDDEN = 4;

export interface Answer {
  status: number;
  contentType: string;
  body: string;
}

export function isWebPage({ contentType, body }: Answer): boolean {
  return /^\s*</.test(body) || (/html/i.test(contentType) && body !== '' && parseJson(body) === undefined);
}

/** Whether the answer has the form in which registries report errors. */
export function isRegistryError({ body }: Answer): boolean {
  return listAt(parseJson(body), ['errors']).length > 0;
}

/** Not yet fit to show: pass it to `quotable`. */
export function wordsOf(answer: Answer): string {
  const body = parseJson(answer.body);
  const errors = listAt(body, ['errors']).map((error) => textsAt(error, 'code', 'message').join(': '));
  const words = errors.join('; ') || textsAt(body, 'error', 'error_description', 'details', 'message').join(': ');
  if (words) return words;
  const start = answer.body.slice(0, LONGEST_READ);
  if (!isWebPage(answer)) return start;
  return /<(?:title|message)>([^<]*)</i.exec(start)?.[1] ?? '';
}

function textsAt(value: Json | undefined, ...keys: string[]): string[] {
  return keys.map((key) => getAt(value, [key])).filter((text) => typeof text === 'string');
}

/** Each form in which a server might repeat these headers' values. */
export function secretsIn(headers: Readonly<Record<string, string>>): string[] {
  const values = Object.values(headers).flatMap((value) => {
    const [, scheme = '', credential = value] = /^\s*(basic|bearer) +(\S+)/i.exec(value) ?? [];
    const login = /basic/i.test(scheme) ? decoded(credential) : '';
    const [user = '', ...password] = login.split(':');
    return [...[credential, user].filter(({ length }) => length >= SHORTEST_HIDDEN), password.join(':')];
  });
  const forms = values.flatMap((value) => [value, encodeURIComponent(value), JSON.stringify(value).slice(1, -1)]);
  return [...new Set(forms)].filter(Boolean);
}

function decoded(base64: string): string {
  try {
    return new TextDecoder().decode(Uint8Array.from(atob(base64), (character) => character.charCodeAt(0)));
  } catch {
    return '';
  }
}

export function quotable(text: string, secrets: readonly string[]): string {
  const longestFirst = secrets.toSorted((a, b) => b.length - a.length);
  const hidden = longestFirst.reduce((rest, secret) => rest.replaceAll(secret, 'redacted'), text);
  const line = withoutCredentials(hidden.slice(0, LONGEST_READ).replace(/[\p{C}\s]+/gu, ' ')).trim();
  return line.length > LONGEST_QUOTE ? `${line.slice(0, LONGEST_QUOTE - 3)}...` : line;
}
