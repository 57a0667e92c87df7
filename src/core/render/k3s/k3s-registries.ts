// A profile's registries as the registries.yaml of k3s and RKE2.
import type { Gap, NodeFile } from '../../ensure/node-config.ts';
import { defaultServer } from '../../ensure/registries.ts';
import { fromBase64 } from '../../formats/base64.ts';
import {
  ANY_REGISTRY,
  overridesPath,
  pathOfEndpoint,
  pathsOf,
  type Distribution,
} from '../../platforms/k3s/k3s-tables.ts';
import { hostOf } from '../../platforms/mirror-lists.ts';
import type { Profile } from '../../profile/profile.ts';
import type { MirrorSpec } from '../../profile/schema.ts';
import { diagnose, type Diagnostic, type Position } from '../../values/diagnostic.ts';
import { cut } from '../../values/go-syntax.ts';
import { sameJson, type JsonObject, type Path } from '../../values/json.ts';

/** Every endpoint gets these. */
const CAPABILITIES = ['pull', 'resolve'];

export interface RegistriesOutput {
  /** Empty if there is nothing to write. */
  document: JsonObject;
  authorities: NodeFile[];
  gaps: Gap[];
  diagnostics: Diagnostic[];
}

export function registriesOutput({ spec }: Profile, distribution: Distribution): RegistriesOutput {
  const { platform } = distribution;
  const gaps: Gap[] = [];
  const lists = new Map<string, JsonObject>();
  const used: { mirror: MirrorSpec; origin: Position }[] = [];
  for (const [index, { host, server, ifExists, mirrors = [] }] of (spec.value.registries ?? []).entries()) {
    const lack = (path: Path, what: string): void => {
      const name = ['registries', ...path.filter((step) => typeof step === 'string')].join('.');
      const origin = spec.at(['registries', index, ...path]);
      gaps.push({ name, message: `The registries.yaml of ${platform} cannot ${what}.`, origin });
    };
    if (ifExists === 'Keep') {
      lack(['ifExists'], `leave a node's own settings for ${host} alone, so this registry is not written`);
      continue;
    }
    if (server !== undefined && server.replace(/\/$/, '') !== defaultServer(host)) {
      lack(['server'], `ask another server than ${host} after the mirrors`);
    }
    for (const [order, mirror] of mirrors.entries()) {
      for (const [field, what] of lacksOf(mirror)) lack(['mirrors', order, field], what);
      used.push({ mirror, origin: spec.at(['registries', index, 'mirrors', order, 'url']) });
    }
    if (mirrors.length > 0) lists.set(mirrorsNameOf(host), { endpoint: mirrors.map(endpointOf) });
  }

  const { configs, ...rest } = hostSettings(used, distribution);
  const document = {
    ...(lists.size > 0 && { mirrors: Object.fromEntries(lists) }),
    ...(Object.keys(configs).length > 0 && { configs }),
  };
  return { document, gaps, ...rest };
}

/** A registry's key in `mirrors`. */
export function mirrorsNameOf(host: string): string {
  return host === '_default' ? ANY_REGISTRY : host;
}

/** A mirror's key in `configs`, where the lookup goes by the endpoint's own spelling. */
export function configNameOf(url: string): string {
  return /^\w+:\/\/([^/]*)/.exec(url)?.[1] ?? hostOf(url);
}

function lacksOf(mirror: MirrorSpec): [field: string, what: string][] {
  const { url, capabilities = CAPABILITIES, overridePath, headers = {} } = mirror;
  const lacks: [string, string][] = [];
  if (!sameJson([...new Set(capabilities)].sort(), CAPABILITIES)) {
    lacks.push(['capabilities', 'give a mirror other capabilities than pull and resolve']);
  }
  if (Object.keys(headers).some((name) => name !== 'Authorization' || !loginOf(mirror))) {
    lacks.push(['headers', 'send headers to a mirror']);
  }
  if (overridePath && pathOfEndpoint(url) === '') lacks.push(['overridePath', 'put the root of an API at /']);
  return lacks;
}

/** An endpoint's path is always the root of its API, so the /v2 that containerd would add has to be written. */
function endpointOf({ url, overridePath }: MirrorSpec): string {
  return !overridePath && overridesPath(url) ? `${url.replace(/\/+$/, '')}/v2` : url;
}

/** A Secret's login has become a header by now. */
function loginOf({ auth, headers }: MirrorSpec): JsonObject | undefined {
  const encoded = auth && headers?.Authorization?.replace(/^Basic /, '');
  const [username, password] = cut(fromBase64(encoded ?? '') ?? '', ':') ?? [];
  return username === undefined || password === undefined ? undefined : { username, password };
}

/** Logins and TLS belong to a mirror's host, whichever registry it serves. */
function hostSettings(
  used: readonly { mirror: MirrorSpec; origin: Position }[],
  distribution: Distribution,
): Pick<RegistriesOutput, 'authorities' | 'diagnostics'> & { configs: JsonObject } {
  const configs = new Map<string, JsonObject>();
  const firstUses = new Map<string, MirrorSpec>();
  const authorities: NodeFile[] = [];
  const diagnostics: Diagnostic[] = [];
  const accessOf = (mirror: MirrorSpec): JsonObject[string] => [
    mirror.ca ?? '',
    mirror.skipVerify ?? false,
    loginOf(mirror) ?? null,
  ];
  for (const { mirror, origin } of used) {
    const host = configNameOf(mirror.url);
    const first = firstUses.get(host);
    if (first && !sameJson(accessOf(first), accessOf(mirror))) {
      const message = `${distribution.platform} has one login and one set of TLS settings for ${host}, but its mirrors differ in them.`;
      const fix = 'Give every mirror on this host the same auth, ca and skipVerify.';
      diagnostics.push(diagnose('platform-refuses', origin, message, fix));
    }
    if (first) continue;
    firstUses.set(host, mirror);

    const path = `${pathsOf(distribution).authorities}/${encodeURIComponent(host).replaceAll('%3A', '_')}.crt`;
    const mode = mirror.caFrom?.secretKeyRef ? 0o600 : 0o644;
    if (mirror.ca) authorities.push({ path, mode, content: mirror.ca, origin });
    const tls = { ...(mirror.ca && { ca_file: path }), ...(mirror.skipVerify && { insecure_skip_verify: true }) };
    const auth = loginOf(mirror);
    const config = { ...(auth && { auth }), ...(Object.keys(tls).length > 0 && { tls }) };
    if (Object.keys(config).length > 0) configs.set(host, config);
  }
  return { configs: Object.fromEntries(configs), authorities, diagnostics };
}
