// The values that keep containerd or its CRI plugin from starting, or pods from running.
import { parseDuration } from '../values/duration.ts';
import { keysOf, sameJson } from '../values/json.ts';
import { chooseFrom, closest, listOf } from '../values/wording.ts';
import { isMalformedName, wholeName } from './decode.ts';
import { nameOf, readAt, textOf, type Context, type Finding, type Read } from './finding.ts';
import { NEW_CRI_PLUGINS, schemaOf } from './keys.ts';
import { CRI, CRI_IMAGES, CRI_RUNTIME, SNAPSHOT_KEYS } from './names.ts';
import { SYSTEMD_CGROUP_FIX } from './unknown-keys.ts';

type Rule = (root: Read, context: Context) => Iterable<Finding>;

const NO_CRI = 'so the CRI plugin does not load, and the node runs no pods';
const LINUX_V1 = 'io.containerd.runtime.v1.linux';
const SNAPSHOTTER = 'io.containerd.snapshotter.v1.';
/** Built into the containerd of k3s and others. */
const OTHER_SNAPSHOTTERS = ['stargz', 'fuse-overlayfs', 'nix'];
const CRI_DURATIONS = [
  'stream_idle_timeout',
  'image_pull_progress_timeout',
  'drain_exec_sync_io_timeout',
  'stats_collect_period',
  'stats_retention_period',
];

/** A CRI setting, in whichever of the plugin's tables this release reads it. */
export function criAt(root: Read, ...steps: string[]): Read | undefined {
  const found = [CRI_RUNTIME, CRI_IMAGES, CRI].map((plugin) => readAt(root, 'plugins', plugin, ...steps));
  return found.find((read) => read !== undefined);
}

function entriesOf(read: Read | undefined): [string, Read][] {
  return [...(read?.keys ?? [])];
}

function namesIn(root: Read, list: string): { name: string; path: Read['path'] }[] {
  return entriesOf(readAt(root, list)).map(([, read]) => ({ name: textOf(read) ?? '', path: read.path }));
}

export function defaultRuntimeName(root: Read): string {
  return textOf(criAt(root, 'containerd', 'default_runtime_name')) ?? 'runc';
}

function snapshotterOf(root: Read): Read | undefined {
  return criAt(root, 'containerd', 'snapshotter') ?? criAt(root, 'snapshotter');
}

function* pluginLists(root: Read, context: Context): Iterable<Finding> {
  const plugins = schemaOf(context.release, context.version).file.keys.get('plugins')?.keys;
  const snapshotter = SNAPSHOTTER + (textOf(snapshotterOf(root)) ?? (context.isPartial ? '' : 'overlayfs'));
  const isCri = (name: string): boolean => [CRI, ...NEW_CRI_PLUGINS].includes(name) && !!plugins?.has(name);
  const disabled = new Set<string>();
  for (const list of ['disabled_plugins', 'required_plugins']) {
    for (const { name, path } of namesIn(root, list)) {
      const whole = wholeName(name, context) ?? '';
      const isDisabling = list === 'disabled_plugins';
      if (isDisabling) disabled.add(whole);
      if (isDisabling && (name === 'cri' || isCri(whole))) {
        const message = 'disabled_plugins switches off the CRI plugin, through which the kubelet runs every pod.';
        yield { code: 'stops-node-service', path, message, fix: 'Take it off the list.' };
      } else if (isMalformedName(name, context)) {
        const message = `With version ${context.version}, containerd exits on a short plugin name in ${list}.`;
        yield { code: 'containerd-config', path, message, fix: `Write the whole name, such as "${SNAPSHOTTER}zfs".` };
      } else if (isDisabling && whole === snapshotter) {
        const message = `disabled_plugins switches off the snapshotter that is in use, ${NO_CRI}.`;
        yield {
          code: 'conflicting-settings',
          path,
          message,
          fix: 'Take it off the list, or choose another snapshotter.',
        };
      } else if (!isDisabling && (disabled.has(whole) || !plugins?.has(whole))) {
        const message = 'containerd exits if a plugin in required_plugins is disabled, or is not one that it has.';
        const meant = plugins?.has(whole) ? undefined : closest(name, plugins?.keys() ?? []);
        const fix = meant
          ? `Did you mean ${meant}?`
          : 'Take it off the list, unless a proxy plugin or your build has it.';
        const warnOnly = !meant && !disabled.has(whole);
        yield { code: 'containerd-config', path, message, fix, warnOnly, ifOnlySome: 'warn' };
      }
    }
  }
}

function* choices(root: Read, { release }: Context): Iterable<Finding> {
  const levels = ['trace', 'debug', 'info', 'warn', 'warning', 'error', 'fatal', 'panic'];
  const level = readAt(root, 'debug', 'level');
  const proxyTypes = ['snapshot', 'content', 'diff', ...(release.isSecondGeneration ? ['sandbox'] : [])];
  const limited: (readonly [Read | undefined, string[]])[] = [
    [level && { ...level, value: textOf(level)?.toLowerCase() ?? '' }, levels],
    [readAt(root, 'debug', 'format'), ['text', 'json']],
    [readAt(root, 'plugins', 'io.containerd.metadata.v1.bolt', 'content_sharing_policy'), ['shared', 'isolated']],
    ...entriesOf(readAt(root, 'proxy_plugins')).map(([, proxy]) => [readAt(proxy, 'type'), proxyTypes] as const),
    ...entriesOf(criAt(root, 'containerd', 'runtimes')).map(([, runtime]): [Read | undefined, string[]] => [
      readAt(runtime, 'io_type'),
      ['fifo', 'streaming'],
    ]),
  ];
  for (const [read, allowed] of limited) {
    const text = textOf(read);
    if (!read || !text || allowed.includes(text)) continue;
    const message = `containerd cannot run pods unless ${read.path.at(-1)} is ${listOf(allowed, 'or')}.`;
    yield { code: 'invalid-value', path: read.path, message, fix: chooseFrom(text, allowed) };
  }
}

function* durations(root: Read): Iterable<Finding> {
  const timeouts = entriesOf(readAt(root, 'timeouts')).map(([, read]) => read);
  const ofCri = CRI_DURATIONS.flatMap((name) => criAt(root, name) ?? []).filter(({ value }) => value !== '');
  for (const read of [...timeouts, ...ofCri]) {
    if (typeof read.value !== 'string' || parseDuration(read.value) !== undefined) continue;
    const message = ofCri.includes(read)
      ? `${read.path.at(-1)} is not a duration, ${NO_CRI}.`
      : 'containerd exits on an entry of timeouts that is not a duration.';
    yield {
      code: 'invalid-value',
      path: read.path,
      message,
      fix: 'Write a number with a unit, such as "30s" or "5m".',
    };
  }
}

function* defaultRuntime(root: Read, context: Context): Iterable<Finding> {
  const named = criAt(root, 'containerd', 'default_runtime_name');
  const runtimes = criAt(root, 'containerd', 'runtimes');
  if (criAt(root, 'containerd', 'default_runtime', 'runtime_type')?.value) return;
  const name = defaultRuntimeName(root);
  // containerd 1 has its own runc only until a file has any runtimes.
  const hasOwnRunc = context.release.isSecondGeneration || context.isPartial || !runtimes;
  const defined = [...keysOf(runtimes?.value), ...(hasOwnRunc ? ['runc'] : [])];
  if (defined.includes(name)) return;
  const meant = closest(name, context.hidesNames ? [] : defined);
  const definition = `Define containerd.runtimes.${nameOf(name, 'NAME', context)}, with its runtime_type.`;
  const warnOnly = context.isPartial === true && name !== '';
  const subject = `The default runtime (default_runtime_name), ${nameOf(name, 'as named', context)},`;
  yield {
    code: 'missing-setting',
    path: named?.path ?? runtimes?.path ?? [],
    message: warnOnly
      ? `${subject} is not defined here. Unless another of the node's files defines it, the CRI plugin does not load.`
      : `${subject} is not defined, ${NO_CRI}.`,
    fix: meant && named ? `Did you mean ${meant}? ${definition}` : definition,
    warnOnly,
  };
}

function* eachRuntime(root: Read, context: Context): Iterable<Finding> {
  for (const [name, runtime] of entriesOf(criAt(root, 'containerd', 'runtimes'))) {
    const type = readAt(runtime, 'runtime_type');
    const hasOwnType = !type && (context.isPartial || (name === 'runc' && context.release.isSecondGeneration));
    if (!type?.value && !hasOwnType) {
      const message = `The runtime ${nameOf(name, 'here', context)} has no runtime_type, so no pod can start with it.`;
      const fix = 'Add runtime_type, such as "io.containerd.runc.v2", to its table.';
      yield { code: 'missing-setting', path: runtime.path, message, fix, ifOnlySome: 'warn' };
    }
    for (const [key, option] of Object.entries({ runtime_engine: 'BinaryName', runtime_root: 'Root' })) {
      const read = readAt(runtime, key);
      if (!read?.value || type?.value === LINUX_V1) continue;
      const message = `${key} works only with the runtime ${LINUX_V1}, ${NO_CRI}.`;
      yield {
        code: 'conflicting-settings',
        path: read.path,
        message,
        fix: `Write ${option} in the runtime's options.`,
      };
    }
    const allDevices = readAt(runtime, 'privileged_without_host_devices_all_devices_allowed');
    if (allDevices?.value && !(readAt(runtime, 'privileged_without_host_devices')?.value ?? context.isPartial)) {
      const message = `This key needs privileged_without_host_devices, ${NO_CRI}.`;
      yield { code: 'missing-setting', path: allDevices.path, message, fix: 'Set that to true, or remove this.' };
    }
  }
}

function* oldRuntimeKeys(root: Read): Iterable<Finding> {
  const settings = (...steps: string[]): Read | undefined => criAt(root, 'containerd', ...steps);
  const type =
    settings('default_runtime', 'runtime_type')?.value ||
    settings('runtimes', defaultRuntimeName(root), 'runtime_type')?.value;
  const old = [
    [criAt(root, 'systemd_cgroup'), SYSTEMD_CGROUP_FIX],
    [settings('no_pivot'), "Remove it, and write NoPivotRoot = true in the runtime's options."],
  ] as const;
  for (const [read, fix] of old) {
    if (!read?.value || type === LINUX_V1) continue;
    const message = `${read.path.at(-1)} works only with the runtime ${LINUX_V1}, ${NO_CRI}.`;
    yield { code: 'conflicting-settings', path: read.path, message, fix };
  }
  const untrusted = settings('untrusted_workload_runtime', 'runtime_type');
  if (untrusted?.value && settings('runtimes', 'untrusted')) {
    const message = `untrusted_workload_runtime and runtimes.untrusted are both defined, ${NO_CRI}.`;
    yield { code: 'conflicting-settings', path: untrusted.path, message, fix: 'Keep only runtimes.untrusted.' };
  }
}

function* registry(root: Read, { hostsFolder, isMerged }: Context): Iterable<Finding> {
  const configPath = criAt(root, 'registry', 'config_path');
  const mirrors = criAt(root, 'registry', 'mirrors');
  const hosts = entriesOf(criAt(root, 'registry', 'configs')).map(([, host]) => host);
  const inline = [mirrors?.keys.size ? mirrors : undefined, ...hosts.map((host) => readAt(host, 'tls'))];
  for (const read of configPath?.value || hostsFolder ? inline : []) {
    if (!read) continue;
    const beside = configPath?.value ? 'config_path' : "the config_path that this profile's registries need";
    const message = `${read === mirrors ? 'mirrors' : 'configs.tls'} cannot stand beside ${beside}, ${NO_CRI}.`;
    const fix = `Move it to ${isMerged ? 'spec.registries' : "the registry's hosts.toml under config_path"}.`;
    yield { code: 'conflicting-settings', path: read.path, message, fix };
  }
  const folders = textOf(configPath)?.split(':') ?? [];
  if (hostsFolder && configPath && !folders.some((folder) => folder.replace(/\/+$/, '') === hostsFolder)) {
    const message = `config_path leaves out ${hostsFolder}, so containerd would not use this profile's registries.`;
    yield { code: 'conflicting-settings', path: configPath.path, message, fix: 'Remove it: registries sets it.' };
  }

  const logins = [
    ...hosts.map((host) => readAt(host, 'auth')),
    ...entriesOf(criAt(root, 'registry', 'auths')).map(([, login]) => login),
  ];
  const secrets = [
    ...logins.flatMap((login) => ['password', 'auth', 'identitytoken'].map((key) => readAt(login, key))),
    ...entriesOf(criAt(root, 'registry', 'headers')).map(([name, read]) =>
      /^authorization$/i.test(name) ? read : undefined,
    ),
  ];
  for (const read of isMerged ? secrets : []) {
    if (!read?.value) continue;
    const message = "This is a registry's credential, which everyone who can read the profile can read.";
    const fix = 'Put the login in a Secret, and name that in auth.secretRef of a mirror under spec.registries.';
    yield { code: 'inline-password', path: read.path, message, fix };
  }
}

function* snapshots(root: Read, context: Context): Iterable<Finding> {
  const old = readAt(root, 'plugins', CRI, 'containerd');
  const isDropped = context.release.isSecondGeneration && !context.isPartial && !readAt(old, 'runtimes');
  for (const key of isDropped ? SNAPSHOT_KEYS : []) {
    const read = readAt(old, key);
    if (!read || read.value === 'overlayfs') continue;
    const message = `containerd 2 drops ${key} from a file of version ${context.version} that defines no runtimes.`;
    const fix = 'Define containerd.runtimes.runc, with its runtime_type.';
    yield { code: 'containerd-ignores', path: read.path, message, fix, ifOnlySome: 'warn' };
  }

  const chosen = snapshotterOf(root);
  if (!chosen || (isDropped && chosen === readAt(old, 'snapshotter'))) return;
  const name = textOf(chosen) ?? '';
  const plugins = schemaOf(context.release, context.version).file.keys.get('plugins')?.keys.keys() ?? [];
  const builtIn = [...plugins].flatMap((each) => (each.startsWith(SNAPSHOTTER) ? each.slice(SNAPSHOTTER.length) : []));
  if (builtIn.includes(name) || readAt(root, 'proxy_plugins', name)) return;
  const meant = closest(name, builtIn);
  yield {
    code: 'invalid-value',
    path: chosen.path,
    message: `The snapshotter ${nameOf(name, 'here', context)} is neither built in nor under proxy_plugins. Without it the CRI plugin does not load.`,
    fix: meant ? `Did you mean ${meant}?` : 'Use overlayfs, or add it to proxy_plugins.',
    warnOnly: !meant && (context.isPartial === true || OTHER_SNAPSHOTTERS.includes(name)),
    ifOnlySome: 'drop',
  };
}

/** Migration copies the old table's runtimes only where the new table has none. */
function* hiddenRuntimes(root: Read): Iterable<Finding> {
  const [old, current] = [CRI, CRI_RUNTIME].map((plugin) => readAt(root, 'plugins', plugin, 'containerd', 'runtimes'));
  if (!old || !current || [...old.keys.keys()].every((name) => current.keys.has(name))) return;
  const message = `containerd ignores these runtimes, since ${CRI_RUNTIME} has runtimes too.`;
  yield { code: 'containerd-ignores', path: old.path, message, fix: 'Move them there.', ifOnlySome: 'warn' };
}

function* pairs(root: Read, { isPartial }: Context): Iterable<Finding> {
  const cni = readAt(root, 'plugins', CRI_RUNTIME, 'cni');
  const [one, many] = [readAt(cni, 'bin_dir'), readAt(cni, 'bin_dirs')];
  if (one?.value && many?.keys.size && !sameJson(many.value, ['/opt/cni/bin'])) {
    const message = `bin_dir and bin_dirs are both set, ${NO_CRI}.`;
    yield { code: 'conflicting-settings', path: one.path, message, fix: 'Keep only bin_dirs.' };
  }
  const files = ['tls_cert_file', 'tls_key_file'].map((key) => criAt(root, 'x509_key_pair_streaming', key));
  const given = files.find((file) => file?.value);
  if (given && !isPartial && !(files.every((file) => file?.value) && criAt(root, 'enable_tls_streaming')?.value)) {
    const message = `A certificate for streaming needs tls_cert_file, tls_key_file and enable_tls_streaming, ${NO_CRI}.`;
    yield { code: 'missing-setting', path: given.path, message, fix: 'Set all three, or remove this.' };
  }
}

export const RULES: readonly Rule[] = [
  pluginLists,
  choices,
  durations,
  defaultRuntime,
  eachRuntime,
  oldRuntimeKeys,
  registry,
  snapshots,
  hiddenRuntimes,
  pairs,
];
