// The kubelet settings that may hold credentials, and how they look outside the node.
import { isObject, type Json, type JsonObject } from '../../values/json.ts';

const REDACTED = 'redacted';

/** The drop-ins of older kubelets take a field's name in any case. */
export function redactField(field: string, value: Json): Json {
  if (value === null || !isSecretField(field)) return value;
  if (/^staticPodURL$/i.test(field)) return typeof value === 'string' ? withoutLogin(value) : REDACTED;
  return isObject(value) ? Object.fromEntries(Object.keys(value).map((name) => [name, [REDACTED]])) : [REDACTED];
}

export function isSecretField(field: string): boolean {
  return /^staticPodURL(Header)?$/i.test(field);
}

export function redactConfig(config: JsonObject): JsonObject {
  return Object.fromEntries(Object.entries(config).map(([field, value]) => [field, redactField(field, value)]));
}

export function redactFlag(name: string, text: string): string {
  if (name === 'manifest-url') return withoutLogin(text);
  return name === 'manifest-url-header' ? `${REDACTED}:${REDACTED}` : text;
}

/** Hides the login, and the query, where a signed URL has its token. A password may hold an unescaped `/` or `?`. */
export function withoutLogin(url: string): string {
  const scheme = /^[a-z][a-z\d+.-]*:\/\//i.exec(url)?.[0] ?? '';
  const rest = url.slice(scheme.length);
  const loginEnd = rest.lastIndexOf('@');
  const queryStart = rest.search(/[?#]/);
  if (queryStart >= 0 && queryStart < loginEnd) return `${scheme}${REDACTED}`;
  const address = rest.slice(loginEnd + 1).replace(/[?#].+/s, `?${REDACTED}`);
  return `${scheme}${loginEnd >= 0 ? `${REDACTED}@` : ''}${address}`;
}
