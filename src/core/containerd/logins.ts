// Whether one of containerd's files holds a credential, so that only root may read it.
import { valueOfToml } from '../formats/toml-edit.ts';
import { isObject, leaves } from '../values/json.ts';
import { withoutCredentials } from '../values/redact.ts';
import { isSecretKey } from './names.ts';

const COMMENTED_LOGIN = /#[ \t]*(password|auth|identitytoken)[ \t]*=/i;
/** `containerd config default` prints this one. */
const STOCK_VARIABLE = /^OCICRYPT_KEYPROVIDER_CONFIG=\S*$/;

export function holdsLogin(text: string): boolean {
  const secrets = leaves(valueOfToml(text) ?? {}).flatMap(([path, value]) => (isSecretKey(path) ? value : []));
  const hasValue = secrets.some(
    (value) => value && !isObject(value) && !STOCK_VARIABLE.test(JSON.stringify(value).slice(1, -1)),
  );
  return hasValue || COMMENTED_LOGIN.test(text) || withoutCredentials(text) !== text;
}
