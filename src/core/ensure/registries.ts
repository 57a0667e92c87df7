// Writes registry mirrors in the form that the node's container runtime reads.
import { tomlList, tomlString } from '../formats/toml.ts';
import { CONTAINERD_HOSTS } from '../platforms/from-hosts.ts';
import type { MirrorSpec, RegistrySpec } from '../profile/schema.ts';
import type { Position } from '../values/diagnostic.ts';
import { sortedEntries } from '../values/json.ts';
import { ensureItems, type Ensurer, type Gap, type NodeConfig, type NodeFile } from './node-config.ts';

export { CONTAINERD_HOSTS };

export const CONFIG_PATH_NOTE = `containerd uses the mirrors only if its registry config_path is ${CONTAINERD_HOSTS}.`;

type Additions = Partial<Pick<NodeConfig, 'files' | 'gaps' | 'notes'>>;

export const ensureRegistries: Ensurer = (config, { spec }, machine) => {
  const forRuntime = { containerd: forContainerd, 'cri-o': forCrio, docker: forDocker }[machine.runtime];
  const each = (spec.value.registries ?? []).map((registry, index) =>
    forRuntime(registry, spec.at(['registries', index, 'host'])),
  );
  return ensureItems(config, {
    files: each.flatMap(({ files = [] }) => files),
    gaps: each.flatMap(({ gaps = [] }) => gaps),
    notes: each.flatMap(({ notes = [] }) => notes),
  });
};

function registryFile(registry: RegistrySpec, path: string, content: string, origin: Position): NodeFile {
  return { path, content, mode: 0o644, keepExisting: registry.ifExists === 'Keep', origin };
}

export function hostsPath(host: string): string {
  return `${CONTAINERD_HOSTS}/${host}/hosts.toml`;
}

export function authorityPath(host: string, index: number): string {
  return `${CONTAINERD_HOSTS}/${host}/mirror-${index + 1}-ca.pem`;
}

function authorityFile(registry: RegistrySpec, mirror: MirrorSpec, path: string, origin: Position): NodeFile[] {
  if (!mirror.ca) return [];
  const file = registryFile(registry, path, mirror.ca, origin);
  return [mirror.caFrom?.secretKeyRef ? { ...file, mode: 0o600, isSecret: true } : file];
}

function hasHeaders({ headers = {} }: MirrorSpec): boolean {
  return Object.keys(headers).length > 0;
}

/** The parts of a hosts.toml are a blank line apart. */
export function hostsText(registry: RegistrySpec): string {
  const { host, testImage, mirrors = [] } = registry;
  const server = registry.server ?? defaultServer(host);
  return [
    // With this in the file, a new test image is a change, and gets its trial.
    ...(testImage === undefined ? [] : [`# testImage: ${testImage}\n`]),
    ...(server === undefined ? [] : [`server = ${tomlString(server)}\n`]),
    ...mirrors.map((mirror, index) => hostTable(mirror, authorityPath(host, index))),
    // containerd 1.6 and most of 1.7 ignore a file that lacks this table.
    ...(mirrors.length === 0 ? ['[host]\n'] : []),
  ].join('\n');
}

function forContainerd(registry: RegistrySpec, origin: Position): Additions {
  const { host, mirrors = [] } = registry;
  const hosts = registryFile(registry, hostsPath(host), hostsText(registry), origin);
  const authorities = mirrors.flatMap((mirror, index) =>
    authorityFile(registry, mirror, authorityPath(host, index), origin),
  );
  if (mirrors.some(hasHeaders)) hosts.mode = 0o600;
  if (mirrors.some(({ auth }) => auth)) hosts.isSecret = true;
  return {
    files: [hosts, ...authorities],
    notes: [CONFIG_PATH_NOTE],
  };
}

export function defaultServer(host: string): string | undefined {
  if (host === '_default') return undefined;
  return `https://${host === 'docker.io' ? 'registry-1.docker.io' : host}`;
}

/** A login is a header of this table, so the server and the other mirrors never get it. */
export function hostTable(mirror: MirrorSpec, caPath: string): string {
  const { url, capabilities = ['pull', 'resolve'], ca, skipVerify, overridePath, headers = {} } = mirror;
  const name = `host.${tomlString(url)}`;
  const lines = [`[${name}]`, `  capabilities = ${tomlList(capabilities)}`];
  // With this in the file, a mirror is verified once its exemption ends.
  if (mirror.verify === false) lines.push('  # verify: false');
  if (ca) lines.push(`  ca = ${tomlString(caPath)}`);
  if (skipVerify) lines.push('  skip_verify = true');
  if (overridePath) lines.push('  override_path = true');
  if (hasHeaders(mirror)) lines.push(`  [${name}.header]`);
  for (const [header, value] of sortedEntries(headers)) lines.push(`    ${tomlString(header)} = ${tomlString(value)}`);
  return `${lines.join('\n')}\n`;
}

/** CRI-O reads containers-registries.conf(5), which names a place without its scheme or `/v2`. */
function forCrio(registry: RegistrySpec, origin: Position): Additions {
  const { host, server, mirrors = [] } = registry;
  const gap = (name: string, what: string): Gap => ({ name, message: `CRI-O has no way to ${what}.`, origin });
  if (host === '_default') return { gaps: [gap('registries', 'mirror every registry at once')] };

  const location = (url: string): string => url.replace(/^https?:\/\/([^/]+)(\/v2(?=\/|$))?/, '$1').replace(/\/$/, '');
  const insecure = (url: string | undefined, skipVerify = false): string[] =>
    url?.startsWith('http:') || skipVerify ? ['insecure = true'] : [];
  const lines = [
    '[[registry]]',
    `prefix = ${tomlString(host)}`,
    `location = ${tomlString(server === undefined ? host : location(server))}`,
    ...insecure(server),
    ...mirrors.flatMap(({ url, skipVerify, capabilities }) => [
      '',
      '[[registry.mirror]]',
      `location = ${tomlString(location(url))}`,
      ...insecure(url, skipVerify),
      ...(capabilities?.includes('resolve') === false ? ['pull-from-mirror = "digest-only"'] : []),
    ]),
  ];
  const name = host.replace(/[^\w.-]/g, '_');
  const authorities = mirrors.flatMap((mirror, index) => {
    const path = `/etc/containers/certs.d/${new URL(mirror.url).host}/nodetailor-${name}-${index + 1}.crt`;
    return authorityFile(registry, mirror, path, origin);
  });
  const main = registryFile(
    registry,
    `/etc/containers/registries.conf.d/50-nodetailor-${name}.conf`,
    `${lines.join('\n')}\n`,
    origin,
  );
  const hasOwnHeaders = ({ auth, headers = {} }: MirrorSpec): boolean =>
    Object.keys(headers).some((header) => !auth || header !== 'Authorization');
  return {
    files: [main, ...authorities],
    gaps: [
      ...(mirrors.some(hasOwnHeaders) ? [gap('registry-headers', 'send headers to a mirror')] : []),
      ...(mirrors.some(({ auth }) => auth) ? [gap('registry-auth', "keep a login among a mirror's settings")] : []),
    ],
  };
}

function forDocker(_registry: RegistrySpec, origin: Position): Additions {
  const message = "Docker keeps its mirrors in the machine's own daemon.json, which nodetailor does not edit.";
  return { gaps: [{ name: 'registries', message, origin }] };
}
