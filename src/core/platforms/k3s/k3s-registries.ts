// The registries.yaml of k3s and RKE2.
import { within, withValue, type Located } from '../../formats/located.ts';
import { asWarning, diagnose, type Diagnostic } from '../../values/diagnostic.ts';
import { getAt, isObject, keysOf } from '../../values/json.ts';
import { withSlashes } from '../../values/names.ts';
import { closest, listOf } from '../../values/wording.ts';
import { K3S, overridesPath, RKE2 } from './k3s-tables.ts';
import { filesBeside, treeOf } from './k3s-tree.ts';
import { checkHostName, hostOf, keyAt, loginLeftOut, placeRegistries } from '../mirror-lists.ts';
import type { Endpoint, Registries } from '../mirror-lists.ts';
import { assemble, checkValue, readFields, type FieldTable, type Vocabulary } from '../pool-fields.ts';
import type { Pool } from '../pool.ts';
import type { DocumentContext, Input } from '../reader.ts';

const TOP: FieldTable = { mirrors: { type: 'map' }, configs: { type: 'map' }, auths: { type: 'map' } };
const MIRROR: FieldTable = { endpoint: { type: 'list' }, rewrite: { type: 'map' } };
const TLS_FILES = ['ca_file', 'cert_file', 'key_file'];
const LOGIN = ['username', 'password', 'auth', 'identity_token', 'token'];
const CONFIG: FieldTable = {
  auth: { type: 'map' },
  tls: { fields: { ca_file: {}, cert_file: {}, key_file: {}, insecure_skip_verify: { type: 'boolean' } } },
};

export function readK3sRegistries(document: Located, diagnostics: Diagnostic[], { file }: DocumentContext): Input[] {
  const pool = poolOf(document, file, [], diagnostics);
  if (!treeOf(file)) return [{ kind: 'pool', pool }];
  // The certificates are known only once every file has been read. They change no diagnostic.
  const relate: Pool['relate'] = (find) => [poolOf(document, file, filesBeside(file, 'certificate', find), [])];
  return [{ kind: 'pool', pool: { ...pool, relate } }];
}

function poolOf(document: Located, file: string, certificates: readonly Located[], diagnostics: Diagnostic[]): Pool {
  const words: Vocabulary = { platform: (/rke2/i.test(file) ? RKE2 : K3S).platform, unknown: 'ignored' };
  const found: Registries = { mirrors: [], settings: [], unconverted: [] };
  readFields(document, TOP, words, diagnostics);
  for (const [host, mirror] of entriesOf(within(document, ['mirrors']), diagnostics)) {
    readFields(mirror, MIRROR, words, diagnostics);
    found.mirrors.push({ host, endpoints: endpointsOf(within(mirror, ['endpoint']), words, diagnostics) });
    if (isObject(getAt(mirror.value, ['rewrite']))) {
      const message = "A profile cannot rewrite images' names.";
      found.unconverted.push({ name: 'registry-rewrite', at: mirror.at(['rewrite'], 'key'), message });
    }
  }
  for (const [host, config] of entriesOf(within(document, ['configs']), diagnostics)) {
    readFields(config, CONFIG, words, diagnostics);
    diagnostics.push(...unknownInLogin(within(config, ['auth']), words));
    addSettings(host, config, certificates, found);
  }
  if (getAt(document.value, ['auths'])) found.unconverted.push(loginLeftOut(document.at(['auths'], 'key')));
  diagnostics.push(...portsLeftOut(found));

  const spec = assemble(document, placeRegistries(found));
  const [format, { unconverted }] = [`${words.platform} registries.yaml`, found];
  return { format, at: document.at([]), layers: [], spec, unconverted, fillsPlaceholders: true };
}

function entriesOf(table: Located, diagnostics: Diagnostic[]): [host: Located<string>, entry: Located][] {
  return keysOf(table.value).flatMap((name) => {
    const host = keyAt(table, name);
    if (!Object.hasOwn(TOP, name)) return checkHostName(host, diagnostics) ? [[host, within(table, [name])]] : [];
    const message = `${name} is indented, so it is read as the name of a registry.`;
    diagnostics.push(diagnose('unknown-field', host.at([]), message, 'Move it to the top level.'));
    return [];
  });
}

/** A stray key may be a piece of the password, so it is not named. */
function unknownInLogin(login: Located, { platform }: Vocabulary): Diagnostic[] {
  const strays = keysOf(login.value).filter((name) => !LOGIN.includes(name));
  return strays.map((name) => {
    const meant = closest(name, LOGIN);
    const fix = meant
      ? `Did you mean ${meant}?`
      : `Put the password in quotes. The settings here are ${listOf(LOGIN)}.`;
    const at = { ...login.at([name], 'key'), path: login.at([]).path };
    return diagnose('unknown-field', at, `${platform} has no such setting under auth.`, fix);
  });
}

function endpointsOf(list: Located, { platform }: Vocabulary, diagnostics: Diagnostic[]): Endpoint[] {
  return (Array.isArray(list.value) ? list.value : []).flatMap((url, index) => {
    const item = within(list, [index]);
    if (!checkValue(item, { type: 'string' }, platform, diagnostics) || typeof url !== 'string') return [];
    const overridePath = overridesPath(url) ? withValue(item, true) : undefined;
    return [{ url: withValue(item, url), overridePath }];
  });
}

function addSettings(
  host: Located<string>,
  config: Located,
  certificates: readonly Located[],
  { settings, unconverted }: Registries,
): void {
  const skipVerify = within(config, ['tls', 'insecure_skip_verify']);
  const caFile = getAt(config.value, ['tls', 'ca_file']);
  const isNamed = (file: string): boolean =>
    typeof caFile === 'string' && caFile.startsWith('/') && `/${withSlashes(file)}`.endsWith(caFile);
  const ca = certificates.find((each) => isNamed(each.at([]).file));
  settings.push({ host, fields: { ...(skipVerify.value === true && { skipVerify }), ...(ca && { ca }) } });
  if (getAt(config.value, ['auth'])) unconverted.push(loginLeftOut(config.at(['auth'], 'key')));
  for (const name of TLS_FILES.filter((each) => getAt(config.value, ['tls', each]))) {
    if (name === 'ca_file' && ca) continue;
    const message = `${name} names a file on the node, which is not at hand.`;
    unconverted.push({ name: 'registry-tls', at: config.at(['tls', name], 'key'), message });
  }
}

/** The name under `configs` must have the endpoint's port. */
function portsLeftOut({ mirrors, settings }: Registries): Diagnostic[] {
  const hosts = new Set(mirrors.flatMap(({ endpoints }) => endpoints.map(({ url }) => hostOf(url.value))));
  const named = new Set(settings.map(({ host }) => host.value));
  const unnamed = [...hosts].filter((host) => !named.has(host));
  const byName = new Map(unnamed.map((host) => [host.replace(/:\d+$/, ''), host]));
  return settings.flatMap(({ host }) => {
    const meant = hosts.has(host.value) ? undefined : byName.get(host.value);
    if (meant === undefined) return [];
    const message = `These settings do not apply to the endpoint ${meant}, whose name includes its port.`;
    return [asWarning(diagnose('ignored-value', host.at([]), message, `Write "${meant}".`))];
  });
}
