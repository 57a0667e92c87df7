// Finds credentials that would cross the network unencrypted.
import { diagnose, type Diagnostic, type Position } from './diagnostic.ts';
import type { Json } from './json.ts';

const CREDENTIAL_NAME =
  /auth|token|secret|passw|cookie|credential|session|signature|jwt|(api|access|private|subscription)[-_]?key|-api$/i;
const CREDENTIAL_VALUE = /^\s*(basic|bearer|digest|token)\s/i;
const LOOPBACK = /^(localhost\.?|127(\.\d+){3}|0\.0\.0\.0|\[::1?\]|\[::ffff:7f[\da-f]{2}:[\da-f]+\])$/;

/** Whether a request to this URL leaves the machine unencrypted. */
export function isCleartext(text: string): boolean {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  return url?.protocol === 'http:' && !LOOPBACK.test(url.hostname);
}

export function isCredentialHeader(name: string, value: Json): boolean {
  const isLogin = (item: Json): boolean => typeof item === 'string' && CREDENTIAL_VALUE.test(item);
  return CREDENTIAL_NAME.test(name) || [value].flat().some(isLogin);
}

/** `at` gives the position of a header, or with no name that of the URL. */
export function cleartextCredentials(
  text: string,
  headers: Readonly<Record<string, Json>>,
  at: (header?: string) => Position,
): Diagnostic[] {
  if (!isCleartext(text)) return [];
  const url = new URL(text);
  const report = (what: string, header?: string): Diagnostic =>
    diagnose(
      'cleartext-credential',
      at(header),
      `${what} would go to ${url.host} over http://, where anyone on the network can read it.`,
      'Use https://, or remove the credential.',
    );
  return [
    ...(url.username !== '' || url.password !== '' ? [report('The login in this URL')] : []),
    ...Object.entries(headers)
      .filter(([name, value]) => isCredentialHeader(name, value))
      .map(([name]) => report(`The header ${name}`, name)),
  ];
}
