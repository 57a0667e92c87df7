// GKE's registry mirrors, in the file of --containerd-config-from-file.
import { itemsAt, within, withValue, type Located } from '../../formats/located.ts';
import { isCredentialHeader } from '../../values/cleartext.ts';
import { diagnose, type Diagnostic } from '../../values/diagnostic.ts';
import { getAt, isObject, sameJson, sortedEntries, type Json } from '../../values/json.ts';
import { fullUrl, loginLeftOut } from '../mirror-lists.ts';
import { assemble, checkValue, readFields, type FieldTable, type Placed, type Vocabulary } from '../pool-fields.ts';
import type { Pool, Unconverted } from '../pool.ts';
import type { Input } from '../reader.ts';

const WORDS: Vocabulary = { platform: 'GKE', unknown: 'refused' };
const MOST_HOSTS = 10;
const CAPABILITIES = ['pull', 'resolve', 'push'];
/** Those of a profile's mirror that names none. GKE's default is all three. */
export const USUAL_CAPABILITIES = ['pull', 'resolve'];

const capabilityName = (capability: Json): string => `HOST_CAPABILITY_${(capability as string).toUpperCase()}`;

const TOP: FieldTable = {
  registryHosts: { type: 'list' },
  privateRegistryAccessConfig: { type: 'map' },
  writableCgroups: { type: 'map' },
};
const SERVER: FieldTable = { server: { to: 'host', type: 'string' }, hosts: { type: 'list' } };
const HEADER: FieldTable = { key: { type: 'string' }, value: { type: 'list' } };

/** One of a server's `hosts`, which is a profile's mirror. */
export const HOST: FieldTable = {
  host: { to: 'url', type: 'string', read: (url) => fullUrl(url as string) },
  capabilities: {
    to: 'capabilities',
    type: 'list',
    read(names) {
      const given = CAPABILITIES.filter((each) => (names as Json[]).includes(capabilityName(each)));
      if (given.length === 0) return CAPABILITIES;
      return sameJson(given, USUAL_CAPABILITIES) ? undefined : given;
    },
    write: (capabilities) => (capabilities as Json[]).map(capabilityName),
  },
  overridePath: { to: 'overridePath', type: 'boolean' },
  header: {
    to: 'headers',
    type: 'list',
    // They are read one by one, so that a login can be left out.
    read: () => undefined,
    write: (headers) => sortedEntries(headers as Record<string, Json>).map(([key, value]) => ({ key, value: [value] })),
  },
  dialTimeout: { type: 'string' },
  ca: { type: 'list' },
  client: { type: 'list' },
};

export function readGkeContainerdConfig(document: Located, diagnostics: Diagnostic[]): Input[] {
  return [{ kind: 'pool', pool: gkeContainerdPool(document, diagnostics) }];
}

export function gkeContainerdPool(document: Located, diagnostics: Diagnostic[]): Pool {
  readFields(document, TOP, WORDS, diagnostics);
  const unconverted = leftOut(document, ['privateRegistryAccessConfig', 'writableCgroups']);
  const registries = itemsAt(document, ['registryHosts']).map((server, index): Placed => {
    const hosts = itemsAt(server, ['hosts']);
    const surplus = hosts[MOST_HOSTS];
    if (surplus) {
      const message = `GKE allows ${MOST_HOSTS} mirrors for one registry, and this one has ${hosts.length}.`;
      diagnostics.push(diagnose('platform-refuses', surplus.at([]), message, 'Remove some.'));
    }
    const mirrors = hosts.map((host, order): Placed => [['mirrors', order], mirrorOf(host, unconverted, diagnostics)]);
    return [['registries', index], assemble(server, [...readFields(server, SERVER, WORDS, diagnostics), ...mirrors])];
  });
  const spec = assemble(document, registries);
  return { format: 'GKE containerd configuration', at: document.at([]), layers: [], spec, unconverted };
}

function mirrorOf(host: Located, unconverted: Unconverted[], diagnostics: Diagnostic[]): Located {
  const fields = readFields(host, HOST, WORDS, diagnostics);
  if (within(host, ['capabilities']).value === null) fields.push([['capabilities'], withValue(host, CAPABILITIES)]);
  for (const capability of itemsAt(host, ['capabilities'])) {
    checkValue(capability, { oneOf: [...CAPABILITIES, 'unspecified'].map(capabilityName) }, 'GKE', diagnostics);
  }
  for (const header of itemsAt(host, ['header'])) {
    readFields(header, HEADER, WORDS, diagnostics);
    const key = getAt(header.value, ['key']);
    const [value, ...more] = itemsAt(header, ['value']);
    if (typeof key !== 'string' || !value) continue;
    if (isCredentialHeader(key, value.value)) unconverted.push(loginLeftOut(header.at([])));
    else if (more.length === 0) fields.push([['headers', key], value]);
    else unconverted.push({ name: 'header', at: header.at([]), message: "A profile's header has one value." });
  }
  unconverted.push(...leftOut(host, ['dialTimeout', 'ca', 'client']));
  return assemble(host, fields);
}

function leftOut(map: Located, names: readonly string[]): Unconverted[] {
  return names
    .filter((name) => isObject(map.value) && Object.hasOwn(map.value, name))
    .map((name) => ({ name, at: map.at([name], 'key'), message: `A profile has no place for ${name} of GKE.` }));
}
