// How a profile's value looks to a reader: with no file content, login or token in it.
import { isSecretKey as isSecretContainerdKey } from '../containerd/names.ts';
import { isObject, type Json, type Path } from '../values/json.ts';
import { isSecretKey, withoutCredentials } from '../values/redact.ts';
import { isCredentialName, withoutNamedSecrets } from '../values/secret-text.ts';

export const NOT_SHOWN = '(not shown)';
/** Every reader of a Node sees these, and a reference names a value without holding it. */
const PUBLIC = ['labels', 'taints', 'dedicatedTo'];
const REFERENCES = ['contentFrom', 'caFrom', 'secretRef'];

/** `path` is a setting's. Give it a node's value of that setting, too, before showing that. */
export function shownValue(path: Path, value: Json): Json {
  if (PUBLIC.includes(String(path[0]))) return value;
  if (path[0] === 'containerd' && isSecretContainerdKey(path)) return NOT_SHOWN;
  return hidden(path, value);
}

function hidden(path: Path, value: Json): Json {
  if (Array.isArray(value)) {
    return value.map((item, index) => (isSecretOption(value[index - 1]) ? NOT_SHOWN : hidden(path, item)));
  }
  if (isObject(value)) {
    const members = Object.entries(value).map(([key, child]) => [
      key,
      REFERENCES.includes(key) ? child : hidden([...path, key], child),
    ]);
    return Object.fromEntries(members) as Json;
  }
  if (typeof value !== 'string') return value;
  return path.some((step) => isSecretName(String(step))) ? NOT_SHOWN : withoutNamedSecrets(withoutCredentials(value));
}

/** In a list of arguments, the next one is its value. */
function isSecretOption(argument: Json | undefined): boolean {
  return typeof argument === 'string' && /^--?[\w-]+$/.test(argument) && isCredentialName(argument);
}

/** `_key` is for sysctls such as net.ipv4.tcp_fastopen_key. */
function isSecretName(name: string): boolean {
  const isEntryName = name.startsWith('/');
  return !isEntryName && (isSecretKey(name) || isCredentialName(name) || name.endsWith('_key'));
}

/** For comparing nodes: all of it or nothing, since two values that differ only in a hidden part would look equal. */
export function shownSysctl(name: string, value: string): string {
  return value && (shownValue(['sysctls', name], value) === value ? valueText(value) : NOT_SHOWN);
}

/** One line, for a table or a sentence. */
export function valueText(shown: Json): string {
  const isPlain = typeof shown === 'string' && /^[ -~]+$/.test(shown);
  return isPlain ? shown : JSON.stringify(shown);
}
