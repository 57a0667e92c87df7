// Seeded configurations for containerd: a working file, with a few settings of which some are mistakes.
import { stringify } from 'smol-toml';
import { CRI, CRI_IMAGES, CRI_RUNTIME } from '../../../src/core/containerd/names.ts';
import { clone, leaves, setAt, type Json, type JsonObject, type Path } from '../../../src/core/values/json.ts';
import { seededRandom } from './generate.ts';

type Setting = [Path, Json];
type Random = ReturnType<typeof seededRandom>;

export interface Seeded {
  text: string;
  /** For each setting that was added, the file without it. */
  without: string[];
}

/** They name files, addresses, features of the machine or a choice of words, so a made-up value would test the sandbox. */
const NEEDS_A_REAL_VALUE =
  /^(version|root|state|temp|imports|plugin_dir|oom_score|.*_plugins|.*address|.*port|.*path|.*_dirs?|.*_file|tcp_.*|.*_spec|.*_template|.*_profile|[ug]id|platforms|default|env|level|format|.*_policy|snapshotter|sandbox(er|_mode)|.*_type|.*_name|unpack_config|cgroup_writable|pool_name|protocol|endpoint|key_model|enable_selinux|enable_fsverity|mkfs_options)$/;
/** A shim's options are decoded only when a pod starts. The rest is not written by hand. */
const LEFT_OUT = /options|default_runtime,|untrusted|stream_processors|tracing|aufs|zfs|btrfs/;

/** `defaults` is what the binaries print, so the keys come from them, and not from the tables under test. */
function changedDefaults(defaults: JsonObject): Setting[] {
  const usable = leaves(defaults).filter(
    ([path]) => !NEEDS_A_REAL_VALUE.test(String(path.at(-1))) && !LEFT_OUT.test(path.join()),
  );
  return usable.flatMap(([path, value]): Setting[] => {
    if (typeof value === 'boolean') return [[path, !value]];
    if (typeof value === 'number') return [[path, value + (Number.isInteger(value) ? 7 : 0.125)]];
    if (Array.isArray(value)) return [[path, ['example.com/a']]];
    if (typeof value !== 'string') return [];
    return [[path, /^\d.*s$/.test(value) || /timeout/.test(path.join()) ? '77s' : 'example']];
  });
}

/** A value that is the default of the release under test changes nothing, and would look ignored. */
export function settingsFrom(defaults: JsonObject, underTest: JsonObject): Setting[] {
  const identify = ([path, value]: Setting): string => JSON.stringify([path.at(-1), value]);
  const usual = new Set(leaves(underTest).map(identify));
  return changedDefaults(defaults).filter((setting) => !usual.has(identify(setting)));
}

/** Groups of settings that the CRI plugin's validation looks at, right and wrong. */
function scenes(version: number): Setting[][] {
  const runtime = ['plugins', version === 2 ? CRI : CRI_RUNTIME];
  const images = ['plugins', version === 2 ? CRI : CRI_IMAGES];
  const snapshotter = version === 2 ? [...runtime, 'containerd', 'snapshotter'] : [...images, 'snapshotter'];
  const runtimes = [...runtime, 'containerd', 'runtimes'];
  const named = (name: string): Setting => [[...runtime, 'containerd', 'default_runtime_name'], name];
  const nvidia: Setting = [[...runtimes, 'nvidia', 'runtime_type'], 'io.containerd.runc.v2'];
  const configPath: Setting = [[...images, 'registry', 'config_path'], '/etc/containerd/certs.d'];
  const mirror: Setting = [[...images, 'registry', 'mirrors', 'docker.io', 'endpoint'], ['https://mirror.example.com']];
  const host = [...images, 'registry', 'configs', 'mirror.example.com'];
  const tls: Setting = [[...host, 'tls', 'insecure_skip_verify'], true];
  const each = (path: Path, ...values: Json[]): Setting[][] => values.map((value) => [[path, value]]);
  return [
    [nvidia],
    [nvidia, named('nvidia')],
    [nvidia, named('nvidai')],
    [named('crun')],
    [named('')],
    [configPath],
    [mirror],
    [configPath, mirror],
    [tls],
    [configPath, tls],
    [configPath, [[...host, 'auth', 'username'], 'puller']],
    ...each([...images, 'registry', 'headers', 'X-Team'], ['a'], 'a'),
    ...each([...images, 'registry', 'mirrors', 'docker', 'io', 'endpoint'], ['https://mirror.example.com']),
    ...each(snapshotter, 'native', 'overlay', 'nydus'),
    ...each(['disabled_plugins'], ['cri'], [CRI], [CRI_IMAGES], ['zfs'], ['io.containerd.snapshotter.v1.zfs'], 'cri'),
    ...each(['disabled_plugins'], ['io.containerd.snapshotter.v1.overlayfs']),
    ...each(['required_plugins'], [CRI], ['cri'], ['io.containerd.grpc.v1.crl']),
    ...each(['debug', 'level'], 'debug', 'verbose'),
    ...each(['debug', 'format'], 'json', 'yaml'),
    ...each([...runtime, 'systemd_cgroup'], true),
    ...each([...runtime, 'SystemdCgroup'], true),
    ...each([...runtimes, 'runc', 'SystemdCgroup'], true),
    ...each([...runtimes, 'runc', 'io_type'], 'streaming', 'pipe'),
    ...each([...runtimes, 'runc', 'runtime_engine'], '/usr/bin/crun'),
    ...each(['plugins', 'cri', 'sandbox_image'], 'example.com/pause:1'),
    ...each(['plugins', `${CRI}.registry`, 'config_path'], '/etc/containerd/certs.d'),
    ...each(['plugins', CRI, 'x509_key_pair_streaming', 'tls_cert_file'], '/etc/a.crt'),
    ...each(['plugins', 'io.containerd.metadata.v1.bolt', 'content_sharing_policy'], 'isolated', 'private'),
    ...each(['plugins', 'io.containerd.gc.v1.scheduler', 'pause_threshold'], 1),
    [
      [[...runtime, 'cni', 'bin_dir'], '/opt/a'],
      [[...runtime, 'cni', 'bin_dirs'], ['/opt/b']],
    ],
  ];
}

const OTHER_TABLE: Record<string, string> = { [CRI_IMAGES]: CRI_RUNTIME, [CRI_RUNTIME]: CRI_IMAGES };

function mistaken([path, value]: Setting, { pick }: Random): Setting {
  const name = String(path.at(-1));
  const renamed = (to: string): Setting => [[...path.slice(0, -1), to], value];
  if (path[0] === 'timeouts') return [path, pick([30, 'soon'])];
  return pick<() => Setting>([
    () => renamed(name.slice(0, 2) + name.slice(3)),
    () => renamed(name.toUpperCase()),
    () => renamed(name.charAt(0).toUpperCase() + name.slice(1)),
    () => renamed(name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase())),
    () => renamed(name.replaceAll('_', '-')),
    () => [[...path.slice(0, -2), name], value],
    () => [path.map((step) => OTHER_TABLE[step] ?? step), value],
    () => [path, pick<Json>(['yes', 12, 1.5, ['a'], [1], { a: 1 }, '10', 'true'])],
    () => [path, JSON.stringify(value)],
  ])();
}

export function generateConfig(seed: number, version: number, own: Setting[], others: Setting[]): Seeded {
  const random = seededRandom(seed);
  const draw = (): Setting[] => {
    if (random.chance(0.25)) return random.pick(scenes(version));
    const setting = random.pick(random.chance(0.15) ? others : own);
    return [random.chance(0.35) ? mistaken(setting, random) : setting];
  };
  const settings = Array.from({ length: random.pick([1, 1, 2, 3]) }, draw).flat();
  const runc = ['plugins', version === 2 ? CRI : CRI_RUNTIME, 'containerd', 'runtimes', 'runc', 'runtime_type'];
  const write = (chosen: Setting[]): string => {
    const config: JsonObject = { version };
    setAt(config, runc, 'io.containerd.runc.v2');
    for (const [path, value] of chosen) setAt(config, path, clone(value));
    return stringify(config);
  };
  const text = write(settings);
  const without = settings.map(([path]) => write(settings.filter(([other]) => other.join() !== path.join())));
  return { text, without: without.filter((each) => each !== text) };
}
