// Seeded files of containerd, in the layouts that TOML allows, and keys to put into them.
import fc from 'fast-check';
import type { ConfigFiles } from '../../src/core/containerd/load.ts';
import { CRI, CRI_IMAGES, CRI_RUNTIME, FLOAT_KEYS, fromNeutral, type Key } from '../../src/core/containerd/names.ts';
import type { Setting } from '../../src/core/containerd/settings.ts';
import type { ConfigVersion } from '../../src/core/containerd/versions.ts';
import { tomlKey, tomlPair } from '../../src/core/formats/toml-write.ts';
import { startOf } from '../../src/core/values/diagnostic.ts';
import { isObject, leaves, setAt, type Json, type JsonObject, type Path } from '../../src/core/values/json.ts';

const images = (keys: string): Path => ['plugins', CRI_IMAGES, ...keys.split('.')];
const runtime = (keys: string): Path => ['plugins', CRI_RUNTIME, ...keys.split('.')];
const TEXTS = ['plain', 'a "quoted" \\ #text', 'zwölf\n[lines]'];

/** Keys that containerd 1.6 to 2.1 all have, by their neutral names. */
const POOL: [Path, Json[]][] = [
  [images('pinned_images.sandbox'), ['example.com/pause:1', 'example.com/pause:2']],
  [images('max_concurrent_downloads'), [0, 5, 8]],
  [images('snapshotter'), ['native', 'overlayfs']],
  [images('discard_unpacked_layers'), [true, false]],
  [images('registry.config_path'), ['/etc/containerd/certs.d', '/other']],
  [[...images('registry.configs'), 'mirror.example.com:5000', 'auth', 'password'], TEXTS],
  [runtime('enable_selinux'), [true, false]],
  [runtime('cni.bin_dirs'), [['/opt/a'], ['/opt/b']]],
  [runtime('cni.conf_dir'), TEXTS],
  [runtime('containerd.default_runtime_name'), ['runc', 'nvidia']],
  [runtime('containerd.runtimes.runc.options.SystemdCgroup'), [true, false]],
  [runtime('containerd.runtimes.runc.pod_annotations'), [['a'], ['b', 'c']]],
  [runtime('containerd.runtimes.nvidia.runtime_type'), ['io.containerd.runc.v2', 'io.containerd.other.v1']],
  [runtime('containerd.runtimes.nvidia.options.BinaryName'), TEXTS],
  [
    ['plugins', CRI, 'stream_server_port'],
    ['10010', '0'],
  ],
  [
    ['plugins', 'io.containerd.gc.v1.scheduler', 'pause_threshold'],
    [0, 0.25],
  ],
  [
    ['plugins', 'io.containerd.monitor.task.v1.cgroups', 'no_prometheus'],
    [true, false],
  ],
  [
    ['plugins', 'io.containerd.monitor.container.v1.restart', 'interval'],
    ['5s', '20s'],
  ],
  [['oom_score'], [0, -999, 5]],
  [
    ['debug', 'level'],
    ['', 'debug', 'warn'],
  ],
  [
    ['metrics', 'address'],
    ['127.0.0.1:1338', '127.0.0.1:1339'],
  ],
  [
    ['timeouts', 'io.containerd.timeout.task.state'],
    ['3s', '4s'],
  ],
  [['disabled_plugins'], [[], ['io.containerd.grpc.v1.example']]],
];

export const RUNC_TYPE = runtime('containerd.runtimes.runc.runtime_type');

export function asSettings(keys: readonly Key[]): Setting[] {
  return keys.map((key) => ({ ...key, origin: startOf('profile.yaml') }));
}

export const anyKeys: fc.Arbitrary<Key[]> = fc
  .shuffledSubarray(POOL, { minLength: 1, maxLength: 9 })
  .chain((rows) =>
    fc.tuple(...rows.map(([path, values]) => fc.constantFrom(...values).map((value) => ({ path, value })))),
  );

type Layout = 'headers' | 'dotted' | 'inline';

function tableLines(path: Path, table: JsonObject, layout: Layout): string[] {
  const isFolded = layout !== 'headers' && path.length >= 2;
  const entries = Object.entries(table);
  const own = entries.filter(([, value]) => isFolded || !isObject(value));
  const pairs =
    layout === 'dotted' ? leaves(Object.fromEntries(own)) : own.map(([name, value]): [Path, Json] => [[name], value]);
  return [
    ...(path.length > 0 && pairs.length > 0 ? ['', '# a table', `[${tomlKey(path)}] # its header`] : []),
    ...pairs.map(([key, value]) => `${' '.repeat(path.length)}${tomlPair(key, value, FLOAT_KEYS)} # a note`),
    ...entries.flatMap(([name, value]) =>
      isObject(value) && !isFolded ? tableLines([...path, name], value, layout) : [],
    ),
  ];
}

function anyFile(version: ConfigVersion, top: JsonObject): fc.Arbitrary<string> {
  const layout = fc.constantFrom<Layout>('headers', 'headers', 'dotted', 'inline');
  return fc
    .tuple(anyKeys, layout, fc.constantFrom('\n', '\n', '\r\n'), fc.boolean())
    .map(([keys, style, lineEnd, isEnded]) => {
      const root: JsonObject = { ...(version > 1 && { version }), ...top };
      for (const { path, value } of keys.flatMap((key) => fromNeutral(key, version) ?? [])) setAt(root, path, value);
      return tableLines([], root, style).join(lineEnd) + (isEnded ? lineEnd : '');
    });
}

/** No file, a main file alone, or one with up to two imports, whose versions may differ from its own. */
export function anyConfigFiles(folder: string, versions: readonly ConfigVersion[]): fc.Arbitrary<ConfigFiles> {
  const main = `${folder}/config.toml`;
  const withFiles = fc.constantFrom(...versions).chain((version) => {
    const other = fc.constantFrom(version, version, ...versions).chain((each) => anyFile(each, {}));
    return fc.array(other, { maxLength: 2 }).chain((imported) =>
      anyFile(version, imported.length > 0 ? { imports: [`${folder}/conf.d/*.toml`] } : {}).map((text) => ({
        [main]: text,
        ...Object.fromEntries(imported.map((each, index) => [`${folder}/conf.d/${index}.toml`, each])),
      })),
    );
  });
  return fc
    .oneof({ weight: 1, arbitrary: fc.constant({}) }, { weight: 12, arbitrary: withFiles })
    .map((texts) => ({ main, texts }));
}
