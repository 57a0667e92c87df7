// A profile's registries, as Talos's documents for mirrors, TLS and logins.
import type { Gap } from '../../ensure/node-config.ts';
import { defaultServer } from '../../ensure/registries.ts';
import type { Profile } from '../../profile/profile.ts';
import type { MirrorSpec, RegistrySpec } from '../../profile/schema.ts';
import { sameJson, type JsonObject, type Path } from '../../values/json.ts';

/** Talos gives these to every mirror. */
const CAPABILITIES = ['pull', 'resolve'] as const;

/** What Talos keeps for a host, and uses for every endpoint there. */
type HostSettings = { RegistryTLSConfig: JsonObject; RegistryAuthConfig: JsonObject };
type Report = (path: Path, message: string, fix?: string) => void;

export function registryDocuments({ spec }: Profile, gaps: Gap[]): JsonObject[] {
  const hosts = new Map<string, HostSettings>();
  const lists = (spec.value.registries ?? []).flatMap((registry, index): JsonObject[] => {
    const report: Report = (path, message, fix) => {
      const name = ['registries', ...path.filter((step) => typeof step === 'string')].join('.');
      gaps.push({ name, message, origin: spec.at(['registries', index, ...path], 'key'), ...(fix && { fix }) });
    };
    const document = mirrorDocument(registry, hosts, report);
    return document ? [document] : [];
  });
  const ofHosts = [...hosts].flatMap(([name, settings]) =>
    Object.entries(settings)
      .filter(([, fields]) => Object.keys(fields).length > 0)
      .map(([kind, fields]) => documentOf(kind, name, fields)),
  );
  return [...lists, ...ofHosts];
}

function documentOf(kind: string, name: string, fields: JsonObject): JsonObject {
  return { apiVersion: 'v1alpha1', kind, name, ...fields };
}

function mirrorDocument(
  registry: RegistrySpec,
  hosts: Map<string, HostSettings>,
  report: Report,
): JsonObject | undefined {
  const { host, server, mirrors = [], ifExists } = registry;
  if (ifExists === 'Keep') {
    report(['ifExists'], `A Talos patch cannot leave a machine's own mirrors for ${host} alone.`);
    return undefined;
  }
  const agreesWithHost = (mirror: MirrorSpec, path: Path): boolean => {
    const name = hostIn(mirror.url);
    const settings = settingsOf(mirror);
    if (!hosts.has(name)) hosts.set(name, settings);
    if (sameJson(hosts.get(name), settings)) return true;
    const message = `Talos keeps one ca, skipVerify and login for all endpoints on ${name}, and this one differs from an earlier one.`;
    report(path, message, 'Give them the same settings');
    return false;
  };
  const endpoints: JsonObject[] = mirrors
    .filter(
      (mirror, index) => isUsable(mirror, ['mirrors', index], report) && agreesWithHost(mirror, ['mirrors', index]),
    )
    .map(({ url, overridePath }) => ({ url, ...(overridePath && { overridePath }) }));

  // With skipFallback, Talos makes the last endpoint containerd's `server`.
  const hasServer =
    server !== undefined && server !== defaultServer(host) && agreesWithHost({ url: server }, ['server']);
  if (hasServer) endpoints.push({ url: server });
  if (endpoints.length === 0) return undefined;
  const name = host === '_default' ? '*' : host;
  return documentOf('RegistryMirrorConfig', name, { endpoints, ...(hasServer && { skipFallback: true }) });
}

/** A mirror is left out where Talos would trust it with more than the profile does. */
function isUsable(
  { capabilities = [...CAPABILITIES], headers = {}, auth }: MirrorSpec,
  path: Path,
  report: Report,
): boolean {
  if (Object.keys(headers).some((header) => !auth || header !== 'Authorization')) {
    report([...path, 'headers'], 'Talos sends no headers to a mirror.', 'Give a login as auth, and remove the rest');
  }
  const isTrusted = CAPABILITIES.every((capability) => capabilities.includes(capability));
  if (!isTrusted || capabilities.includes('push')) {
    const outcome = isTrusted ? '' : ', so this one cannot be used';
    report([...path, 'capabilities'], `On Talos every mirror has exactly the capabilities pull and resolve${outcome}.`);
  }
  return isTrusted;
}

function settingsOf({ ca, skipVerify, auth, headers }: MirrorSpec): HostSettings {
  const login = auth && headers?.Authorization?.replace(/^Basic /, '');
  return {
    RegistryTLSConfig: { ...(ca && { ca }), ...(skipVerify && { insecureSkipVerify: true }) },
    RegistryAuthConfig: login ? { auth: login } : {},
  };
}

/** Talos looks a host up exactly as it is written, with its case and any port. */
function hostIn(url: string): string {
  return url.split('/')[2] ?? '';
}
