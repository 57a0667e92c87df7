// Merges a profile's registries into a node's own registries.yaml, so that nothing left there undoes them.
import { within, type Located } from '../../formats/located.ts';
import type { Source } from '../../formats/source.ts';
import { readYaml } from '../../formats/yaml-read.ts';
import { writeYaml } from '../../formats/yaml-write.ts';
import type { Profile } from '../../profile/profile.ts';
import { diagnose, startOf, type Diagnostic } from '../../values/diagnostic.ts';
import { clone, getAt, isObject, mergeByKey, sameJson, setAt, type JsonObject } from '../../values/json.ts';
import { findUserObject } from '../into.ts';
import { configNameOf, mirrorsNameOf } from './k3s-registries.ts';

const TOP_KEYS = ['mirrors', 'configs', 'auths'];
/** Other ways to log in, which a client may prefer to a username and password. */
const OTHER_LOGINS = ['auth', 'identity_token', 'identitytoken'];

/** `ours` is what the profile comes to by itself. Empty after an error. */
export function mergedInto(into: Source, ours: JsonObject, profile: Profile, diagnostics: Diagnostic[]): string {
  const [first, ...more] = readYaml(into).filter(({ content }) => content?.value !== null);
  const value = first?.content?.value;
  if (!first) return `${into.text.trimEnd()}\n${Object.keys(ours).length > 0 ? writeYaml(ours) : ''}`;
  const isRegistries = isObject(value) && Object.keys(value).every((key) => TOP_KEYS.includes(key));
  if (first.content && (!isRegistries || more.length > 0)) {
    const message = 'This is not a registries.yaml, which is one document with only mirrors and configs at its top.';
    diagnostics.push(diagnose('unrecognised-input', startOf(into.file), message, "Give --into the node's own."));
    return '';
  }
  const user = findUserObject(into, { kinds: [''], name: '' }, diagnostics);
  if (!user) return '';
  const merged = clone(mergeByKey(user.object.value, ours));
  settleEndpoints(merged, user.object, profile, diagnostics);
  settleAccess(merged, ours, profile, diagnostics);
  return user.write(merged, diagnostics) ?? '';
}

function settleEndpoints(merged: JsonObject, theirs: Located, { spec }: Profile, diagnostics: Diagnostic[]): void {
  for (const { host, ifExists, mirrors = [] } of spec.value.registries ?? []) {
    if (ifExists === 'Keep') continue;
    const path = ['mirrors', mirrorsNameOf(host)];
    const entry = within(theirs, path);
    const endpoints = getAt(entry.value, ['endpoint']);
    const hasRewrite = Object.keys(getAt(entry.value, ['rewrite']) ?? {}).length > 0;
    if (mirrors.length === 0) {
      if (Array.isArray(endpoints)) setAt(merged, [...path, 'endpoint'], []);
    } else if (hasRewrite && !sameJson(endpoints, getAt(merged, [...path, 'endpoint']))) {
      const message = `This rewrite of image names now applies to the profile's mirrors for ${host}.`;
      const fix = 'Remove it, unless they need it too.';
      diagnostics.push(diagnose('needs-attention', entry.at(['rewrite'], 'key'), message, fix));
    }
  }
}

/** A profile that is silent about a mirror's certificate may or may not know that the file switches its check off. */
function settleAccess(merged: JsonObject, ours: JsonObject, { spec }: Profile, diagnostics: Diagnostic[]): void {
  const used = (spec.value.registries ?? []).flatMap(({ ifExists, mirrors = [] }, index) =>
    ifExists === 'Keep'
      ? []
      : mirrors.map((mirror, order) => ({ mirror, at: spec.at(['registries', index, 'mirrors', order, 'url']) })),
  );
  const skipPath = (url: string): string[] => ['configs', configNameOf(url), 'tls', 'insecure_skip_verify'];
  const skipsCheck = (url: string): boolean => getAt(merged, skipPath(url)) === true;

  for (const { mirror } of used) {
    const { url, ca, skipVerify } = mirror;
    if (skipsCheck(url) && !skipVerify && (ca || skipVerify === false)) setAt(merged, skipPath(url), false);
    const login = ['configs', configNameOf(url), 'auth'];
    if (getAt(ours, login) !== undefined) for (const key of OTHER_LOGINS) setAt(merged, [...login, key], undefined);
  }
  for (const { mirror, at } of used) {
    if (mirror.skipVerify || !skipsCheck(mirror.url) || mirror.url.startsWith('http:')) continue;
    const message = `The file of --into has insecure_skip_verify for ${configNameOf(mirror.url)}, so this mirror's certificate would not be checked.`;
    const fix = 'Write skipVerify: false here to check it, or skipVerify: true to leave it unchecked.';
    diagnostics.push(diagnose('platform-overrides', at, message, fix));
  }
}
