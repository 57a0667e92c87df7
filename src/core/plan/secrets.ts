// The kubelet settings that may hold credentials, and how they look outside the node.
import { isObject, type Json, type JsonObject } from '../values/json.ts';

const REDACTED = 'redacted';

/** The drop-ins of older kubelets take a field's name in any case. */
export function redactField(field: string, value: Json): Json {
  if (/^staticPodURL$/i.test(field) && typeof value === 'string') return withoutLogin(value);
  if (!/^staticPodURLHeader$/i.test(field) || value === null) return value;
  return isObject(value) ? Object.fromEntries(Object.keys(value).map((name) => [name, [REDACTED]])) : [REDACTED];
}

export function redactConfig(config: JsonObject): JsonObject {
  return Object.fromEntries(Object.entries(config).map(([field, value]) => [field, redactField(field, value)]));
}

export function redactFlag(name: string, text: string): string {
  if (name === 'manifest-url') return withoutLogin(text);
  return name === 'manifest-url-header' ? `${REDACTED}:${REDACTED}` : text;
}

export function withoutLogin(url: string): string {
  return url.replace(/\/\/[^/]*@/, `//${REDACTED}@`);
}
