// Takes what may be a credential out of the text that a diagnostic quotes.
import type { JsonObject, Path } from './json.ts';

/** Gives what stands in place of a secret. */
export type Mask = (secret: string) => string;

/** Keys that hold a file's content, headers or a login, also when slightly misspelt. */
const SECRET_KEY =
  /^(contents?|ca|data|stringData|tokenFrom)$|(headers?|staticPodURL|manifest-url|authorization|token|passw(or)?d|secret|api[-_]?key|cookie)$/i;
const AUTHORIZATION_VALUE = /\b(Bearer|Basic) +([\w.~+/=-]+)/g;

export function isSecretKey(key: string): boolean {
  // The kubelet's own `authorization` holds only its mode.
  return key !== 'authorization' && SECRET_KEY.test(key);
}

export function isSecretPath(path: Path): boolean {
  return path.some((step) => typeof step === 'string' && isSecretKey(step));
}

/** Whether a file with these kubelet settings must be private: the source of static pods may have a login or token. */
export function holdsSecret({ staticPodURL, staticPodURLHeader }: JsonObject): boolean {
  return staticPodURLHeader !== undefined || (typeof staticPodURL === 'string' && /[@?#]/.test(staticPodURL));
}

/** Hides the login and the query of each URL, and the value of an Authorization header. */
export function withoutCredentials(text: string, mask: Mask = () => 'redacted'): string {
  return text
    .replace(/[^\s"]+/g, (word) => maskQuery(maskLogin(word, mask), mask))
    .replace(AUTHORIZATION_VALUE, (whole, _scheme, value: string) => whole.slice(0, -value.length) + mask(value));
}

/** A password may hold any character, so the login runs to the last `@`. containerd takes a URL with no scheme too. */
export function maskLogin(url: string, mask: Mask): string {
  const [end, scheme] = [url.lastIndexOf('@'), url.indexOf('://')];
  const hasScheme = scheme >= 0 && scheme < end;
  const start = hasScheme ? scheme + '://'.length : 0;
  const isLogin = hasScheme || (end > 0 && /^[^/:]+:./.test(url.slice(0, end)) && !url.startsWith('@sha', end));
  return isLogin ? url.slice(0, start) + mask(url.slice(start, end)) + url.slice(end) : url;
}

function maskQuery(url: string, mask: Mask): string {
  const start = url.includes('://') ? url.indexOf('?', url.indexOf('://')) + 1 : 0;
  return start > 0 && start < url.length ? url.slice(0, start) + mask(url.slice(start)) : url;
}
