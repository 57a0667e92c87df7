// A hosts.toml as part of a profile: an entry of `registries` where that can say it all, and else the file itself.
import type { Located } from '../formats/located.ts';
import { diagnose, type Diagnostic } from '../values/diagnostic.ts';
import { asObject, type Json, type JsonObject, type Path } from '../values/json.ts';
import { resolvePath } from '../values/names.ts';
import { show } from '../values/wording.ts';
import { profileSchema, type MirrorSpec, type ProfileSpec, type RegistrySpec } from '../profile/schema.ts';

export const CONTAINERD_HOSTS = '/etc/containerd/certs.d';
/** What `--allow-missing` takes. */
export const CERTIFICATE_FILES = 'certificate-files';

export interface HostsFile {
  document: Located<JsonObject>;
  text: string;
  /** The whole path, whose folder names the registry. */
  path: string;
  /** The text of a file that this one names. */
  readNamed(path: string): string | undefined;
}

type Parts = Pick<ProfileSpec, 'registries' | 'files'>;
type FileSpec = NonNullable<ProfileSpec['files']>[number];

const SERVER_SETTINGS = ['capabilities', 'ca', 'client', 'skip_verify', 'override_path', 'header', 'dial_timeout'];
const CAPABILITIES = ['pull', 'resolve', 'push'] as const;

/** The file has passed its checks. */
export function partsFromHosts(file: HostsFile, allowMissing: readonly string[], diagnostics: Diagnostic[]): Parts {
  const host = hostOf(file, diagnostics);
  if (host === undefined) return {};
  const registry = asRegistry(host, file);
  if (registry) return { registries: [registry] };

  const folder = `${CONTAINERD_HOSTS}/${host}`;
  const files = new Map<string, FileSpec>();
  for (const [where, name] of namedFiles(file.document.value)) {
    const content = where.at(-1) === 'ca' ? certificateIn(file.readNamed(name)) : undefined;
    // containerd reads a relative name from the folder of the hosts.toml.
    const path = resolvePath(folder, name);
    if (content !== undefined) files.set(path, { path, content, ...sharedFile(path) });
    else diagnostics.push(missingFile(file, where, name, allowMissing.includes(CERTIFICATE_FILES)));
  }
  // It may hold headers or a login.
  return { files: [{ path: `${folder}/hosts.toml`, mode: '0600', content: file.text }, ...files.values()] };
}

/** A file outside containerd's folder, such as the system's bundle, may be the machine's own. */
function sharedFile(path: string): Pick<FileSpec, 'ifExists'> {
  return path.startsWith(`${CONTAINERD_HOSTS}/`) ? {} : { ifExists: 'Keep' };
}

function missingFile({ document }: HostsFile, where: Path, name: string, isAllowed: boolean): Diagnostic {
  const at = document.at(where);
  const message =
    where.at(-1) === 'ca'
      ? `ca names ${show(name)}, which is not in the profile: it cannot be read here as a certificate with no private key.`
      : `client names ${show(name)}, which is not in the profile: a client's certificate and key are never copied.`;
  if (isAllowed) return diagnose('left-out', at, message, 'Put that file on each node.');
  const remedy = where.at(-1) === 'ca' ? 'Put a copy beside hosts.toml. Or, if' : 'If';
  const fix = `${remedy} each node has the file, add --allow-missing ${CERTIFICATE_FILES}: the profile then keeps its path.`;
  return diagnose('cannot-express', at, message, fix);
}

function tablesOf(value: JsonObject): [string, JsonObject][] {
  return Object.entries((value.host ?? {}) as Record<string, JsonObject>);
}

function namesIn(setting: Json | undefined): string[] {
  return ([setting ?? []].flat(2) as string[]).filter((name) => name !== '');
}

function namedFiles(value: JsonObject): [Path, string][] {
  const tables: [Path, JsonObject][] = [
    [[], value],
    ...tablesOf(value).map(([url, table]): [Path, JsonObject] => [['host', url], table]),
  ];
  return tables.flatMap(([path, table]) =>
    ['ca', 'client'].flatMap((key) => namesIn(table[key]).map((name): [Path, string] => [[...path, key], name])),
  );
}

export function certificateIn(text: string | undefined): string | undefined {
  return text?.includes('-----BEGIN CERTIFICATE-----') && !text.includes('PRIVATE KEY') ? text : undefined;
}

/** `undefined` if something would be lost. */
function asRegistry(host: string, file: HostsFile): RegistrySpec | undefined {
  const { value } = file.document;
  const mirrors = tablesOf(value).map(([url, table]) => asMirror(url, table, file));
  if (SERVER_SETTINGS.some((key) => key in value) || !mirrors.every((mirror) => mirror !== undefined)) return undefined;
  const server = serverOf(value);
  const registry = { host, ...(server && { server }), mirrors };
  return profileSchema.shape.spec.safeParse({ registries: [registry] }, { jitless: true }).success
    ? registry
    : undefined;
}

function asMirror(url: string, table: JsonObject, file: HostsFile): MirrorSpec | undefined {
  const listed = namesIn(table.capabilities).map((name) => name.toLowerCase());
  const headers = Object.entries(asObject(table.header)).map(([name, value]) => [name, [value].flat()] as const);
  const authorities = namesIn(table.ca).map((name) => certificateIn(file.readNamed(name)));
  const isSaid =
    namesIn(table.client).length === 0 &&
    !table.dial_timeout &&
    !listed.includes('referrers') &&
    headers.every(([, values]) => values.length === 1) &&
    authorities.every((text) => text !== undefined);
  if (!isSaid) return undefined;
  return {
    url: withScheme(url),
    // containerd reads an absent list as all three.
    capabilities: CAPABILITIES.filter((name) => listed.length === 0 || listed.includes(name)),
    ...(authorities.length > 0 && { ca: authorities.map((text) => `${text.trimEnd()}\n`).join('') }),
    ...(table.skip_verify === true && { skipVerify: true }),
    ...(table.override_path === true && { overridePath: true }),
    ...(headers.length > 0 && {
      headers: Object.fromEntries(headers.map(([name, [value]]) => [name, value as string])),
    }),
  };
}

/** containerd adds the scheme unless the text starts with "http". */
export function withScheme(url: string): string {
  return url.startsWith('http') ? url : `https://${url}`;
}

function serverOf({ server }: JsonObject): string | undefined {
  return typeof server === 'string' && server !== '' ? withScheme(server) : undefined;
}

/** The file itself does not say which registry it is for; the name of its folder does. */
function hostOf({ document, path }: HostsFile, diagnostics: Diagnostic[]): string | undefined {
  const at = document.at([]);
  // The working folder may have any name, so it counts only inside certs.d.
  const named =
    /(?:^|[\\/])certs\.d[\\/]([^\\/]+)[\\/]hosts\.toml$/.exec(path) ?? /([^\\/]+)[\\/]hosts\.toml$/.exec(at.file);
  // containerd also reads `host_5000_` for `host:5000`.
  const folder = (named?.[1] ?? '').replace(/_(\d+)_$/, ':$1');
  if (/^(_default|localhost|[a-z\d][a-z\d.-]*(\.[a-z\d]+|:\d+))$/.test(folder) && folder !== 'certs.d') return folder;

  const server = serverOf(document.value);
  const problem = 'The file is not in a folder named after its registry';
  if (server === undefined || !URL.canParse(server)) {
    const fix =
      'Give it as REGISTRY/hosts.toml, such as docker.io/hosts.toml; _default/hosts.toml is for every registry.';
    diagnostics.push(diagnose('missing-setting', at, `${problem}, and has no server, so its host is not known.`, fix));
    return undefined;
  }
  const host = new URL(server).host.replace(/^(registry-1|index)\.docker\.io$/, 'docker.io');
  const message = `${problem}, so its host is taken from server: ${host}.`;
  diagnostics.push(
    diagnose('needs-attention', at, message, 'If image names have another host, name the folder after it.'),
  );
  return host;
}
