// Translates keys between the versions of containerd's configuration. A key's neutral name is that of version 3.
import { tomlKey } from '../formats/toml-write.ts';
import { own, sameJson, type Json, type Path } from '../values/json.ts';
import { isSecretPath } from '../values/redact.ts';
import type { ConfigVersion } from './versions.ts';

export interface Key {
  path: Path;
  value: Json;
}

export const MAIN_FILE = '/etc/containerd/config.toml';
export const CRI = 'io.containerd.grpc.v1.cri';
export const CRI_IMAGES = 'io.containerd.cri.v1.images';
export const CRI_RUNTIME = 'io.containerd.cri.v1.runtime';
export const CONFIG_PATH_KEY: Path = ['plugins', CRI_IMAGES, 'registry', 'config_path'];
export const RUNTIMES_KEY: Path = ['plugins', CRI_RUNTIME, 'containerd', 'runtimes'];
export const PLUGIN_LISTS: readonly string[] = ['disabled_plugins', 'required_plugins'];
export const STREAMING_KEYS = [
  'disable_tcp_service',
  'stream_server_address',
  'stream_server_port',
  'stream_idle_timeout',
  'enable_tls_streaming',
  'x509_key_pair_streaming',
];
export const IMAGE_KEYS = [
  'registry',
  'image_decryption',
  'max_concurrent_downloads',
  'image_pull_progress_timeout',
  'image_pull_with_sync_fs',
  'stats_collect_period',
];
/**
 * Under `containerd` in the old CRI table, and directly in the new one for images.
 * containerd 2 moves them out of a file of version 2 only if that also has a table of runtimes.
 */
export const SNAPSHOT_KEYS = ['snapshotter', 'disable_snapshot_annotations', 'discard_unpacked_layers'];
/** containerd 1 exits on an integer in one of these. */
export const FLOAT_KEYS: ReadonlySet<string> = new Set(['pause_threshold', 'sampling_ratio']);

/** A key or table with another name outside version 3. `*` is any one step. A value may change its form too. */
interface Move {
  other: Path;
  neutral: Path;
  toNeutral?: (value: Json) => Json | undefined;
  fromNeutral?: (value: Json) => Json | undefined;
}

const plugin = (name: string, keys = ''): Path => ['plugins', name, ...keys.split('.').filter(Boolean)];
const cri = (from: string, name: string, to = from): Move => ({ other: plugin(CRI, from), neutral: plugin(name, to) });
const SCHED_CORE = ['SCHED_CORE=1'];

const CNI_FOLDER: Move = {
  ...cri('cni.bin_dir', CRI_RUNTIME, 'cni.bin_dirs'),
  toNeutral: (folder) => (folder === '' ? undefined : [folder]),
  fromNeutral: (folders) => (Array.isArray(folders) && folders.length === 1 ? folders[0] : undefined),
};

/** Version 2, from the `ConfigMigration` of each plugin. The first match counts. */
const VERSION_2: readonly Move[] = [
  cri('sandbox_image', CRI_IMAGES, 'pinned_images.sandbox'),
  ...IMAGE_KEYS.map((key) => cri(key, CRI_IMAGES)),
  ...SNAPSHOT_KEYS.map((key) => cri(`containerd.${key}`, CRI_IMAGES, key)),
  ...STREAMING_KEYS.map((key) => cri(key, CRI)),
  CNI_FOLDER,
  cri('containerd.runtimes.*.sandbox_mode', CRI_RUNTIME, 'containerd.runtimes.*.sandboxer'),
  cri('', CRI_RUNTIME),
  { other: plugin('io.containerd.monitor.v1.cgroups'), neutral: plugin('io.containerd.monitor.task.v1.cgroups') },
  { other: plugin('io.containerd.internal.v1.restart'), neutral: plugin('io.containerd.monitor.container.v1.restart') },
  {
    other: plugin('io.containerd.runtime.v2.task', 'sched_core'),
    neutral: plugin('io.containerd.shim.v1.manager', 'env'),
    toNeutral: (isOn) => (typeof isOn === 'boolean' ? SCHED_CORE.filter(() => isOn) : undefined),
    fromNeutral: (variables) => sameJson(variables, SCHED_CORE),
  },
];

/** Version 3 still reads `bin_dir`, but exits if `bin_dirs` is set too. */
const SINCE_3: readonly Move[] = [{ ...CNI_FOLDER, other: plugin(CRI_RUNTIME, 'cni.bin_dir') }];

const listener = (table: string, name: string, keys: string[], prefix = ''): Move[] =>
  keys.map((key) => ({ other: plugin(`io.containerd.${name}`, key), neutral: [table, prefix + key] }));
const SOCKET = ['address', 'uid', 'gid'];

/** Version 4, from `serviceMigrate`. */
const VERSION_4: readonly Move[] = [
  ...listener('grpc', 'server.v1.grpc', [...SOCKET, 'max_recv_message_size', 'max_send_message_size']),
  ...listener('grpc', 'server.v1.grpc-tcp', ['address', 'tls_ca', 'tls_cert', 'tls_key', 'tls_common_name'], 'tcp_'),
  ...listener('ttrpc', 'server.v1.ttrpc', SOCKET),
  ...listener('debug', 'server.v1.debug', SOCKET),
  ...listener('metrics', 'server.v1.metrics', ['address']),
  ...listener('metrics', 'metrics.v1.grpc-prometheus', ['grpc_histogram']),
];

const MOVES: Record<ConfigVersion, readonly Move[]> = { 1: VERSION_2, 2: VERSION_2, 3: [], 4: VERSION_4 };

/** The plugins that a version does not have. */
const LATER_PLUGINS: Record<ConfigVersion, RegExp | undefined> = {
  1: /^io\.containerd\.(cri|shim|server|metrics|image-verifier|monitor\.\w+)\.v1\./,
  2: /^io\.containerd\.(cri|shim|server|metrics|image-verifier|monitor\.\w+)\.v1\./,
  3: /^io\.containerd\.(server|metrics)\.v1\./,
  4: undefined,
};

/** Version 1 names a plugin by the last word of its name. */
const PLUGIN_TYPES: Readonly<Record<string, string>> = {
  cgroups: 'monitor.v1',
  linux: 'runtime.v1',
  task: 'runtime.v2',
  scheduler: 'gc.v1',
  bolt: 'metadata.v1',
  otlp: 'tracing.processor.v1',
  ...Object.fromEntries(['opt', 'restart', 'tracing'].map((name) => [name, 'internal.v1'])),
  ...Object.fromEntries(
    ['aufs', 'btrfs', 'devmapper', 'native', 'overlayfs', 'zfs'].map((name) => [name, 'snapshotter.v1']),
  ),
};

export function fullPluginName(name: string): string {
  if (name.includes('.')) return name;
  const type = own(PLUGIN_TYPES, name) ?? (name.endsWith('-service') ? 'service.v1' : 'grpc.v1');
  return `io.containerd.${type}.${name}`;
}

export function shortPluginName(name: string): string {
  return name.slice(name.lastIndexOf('.') + 1);
}

export function renamePlugins({ path, value }: Key, rename: (name: string) => string): Key {
  const [first, name, ...rest] = path;
  if (first === 'plugins' && name !== undefined) return { path: [first, rename(String(name)), ...rest], value };
  if (!PLUGIN_LISTS.includes(String(first)) || !Array.isArray(value)) return { path, value };
  return { path, value: value.map((item) => (typeof item === 'string' ? rename(item) : item)) };
}

export function toNeutral(key: Key, from: ConfigVersion): Key {
  const full = from === 1 ? renamePlugins(key, fullPluginName) : key;
  for (const move of [...MOVES[from], ...SINCE_3]) {
    const path = relocate(full.path, move.other, move.neutral);
    const value = path && (move.toNeutral ? move.toNeutral(full.value) : full.value);
    if (path && value !== undefined) return { path, value };
  }
  return full;
}

/** `undefined` where that version has no equivalent. A name counts only if it translates back to the same key. */
export function fromNeutral(key: Key, to: ConfigVersion): Key | undefined {
  const moved = MOVES[to].flatMap((move) => moveBack(key, move) ?? []).at(0) ?? key;
  if (moved.path[0] === 'plugins' && LATER_PLUGINS[to]?.test(String(moved.path[1]))) return undefined;
  const written = to === 1 ? renamePlugins(moved, shortPluginName) : moved;
  return sameKey(toNeutral(written, to), key) ? written : undefined;
}

/** Several CNI folders need containerd 2.1, so before it the key has only its older form. */
export function withOneCniFolder(key: Key): Key | undefined {
  const isFolders = relocate(key.path, CNI_FOLDER.neutral, []) !== undefined;
  return isFolders ? SINCE_3.flatMap((move) => moveBack(key, move) ?? []).at(0) : key;
}

function moveBack(key: Key, move: Move): Key | undefined {
  const path = relocate(key.path, move.neutral, move.other);
  const value = path && (move.fromNeutral ? move.fromNeutral(key.value) : key.value);
  return path && value !== undefined ? { path, value } : undefined;
}

function relocate(path: Path, from: Path, to: Path): Path | undefined {
  if (path.length < from.length || from.some((step, index) => step !== '*' && step !== path[index])) return undefined;
  return [...to.map((step) => (step === '*' ? (path[from.indexOf('*')] ?? step) : step)), ...path.slice(from.length)];
}

export function isSnapshotKey([, name, key]: Path): boolean {
  return name === CRI_IMAGES && SNAPSHOT_KEYS.includes(String(key));
}

function sameKey(a: Key, b: Key): boolean {
  return formatKey(a.path) === formatKey(b.path) && sameJson(a.value, b.value);
}

export function formatKey(path: Path): string {
  return tomlKey(path);
}

/** containerd finds a key in other cases too, so such a key competes with ours. The names of tables may be the user's. */
export function identifyKey(path: Path): string {
  return formatKey([...path.slice(0, -1), String(path.at(-1)).toLowerCase()]);
}

/** Logins, headers and the environment of helper programs. */
export function isSecretKey(path: Path): boolean {
  return isSecretPath(path) || path.some((step) => /^(auths?|env)$/i.test(String(step)));
}
