// Merges a profile's containerd keys into the image's own config.toml, as files that every target can write.
import type { Outcome } from '../check/check-profile.ts';
import { kubeletDriver } from '../check/containerd.ts';
import { broughtFaults } from '../containerd/brought-faults.ts';
import { editConfig, type ConfigEdit } from '../containerd/edit.ts';
import { cgroupDriverKey, cgroupDriverOf } from '../containerd/handlers.ts';
import { importsOf, isGlob } from '../containerd/imports.ts';
import { loadConfig, type ConfigFiles, type LoadedConfig } from '../containerd/load.ts';
import { CONFIG_PATH_KEY, MAIN_FILE } from '../containerd/names.ts';
import { holdsLogin } from '../containerd/logins.ts';
import type { KubeletDriver } from '../containerd/rules.ts';
import type { Setting } from '../containerd/settings.ts';
import {
  configVersionOf,
  newestConfigVersion,
  type ConfigVersion,
  type ContainerdVersion,
} from '../containerd/versions.ts';
import { DEFAULT_MODE, ensureItems, type NodeConfig, type NodeFile } from '../ensure/node-config.ts';
import { CONFIG_PATH_NOTE, CONTAINERD_HOSTS } from '../ensure/registries.ts';
import type { Source } from '../formats/source.ts';
import { valueOfToml } from '../formats/toml-edit.ts';
import { diagnose, hasErrors, startOf, type Diagnostic, type Position } from '../values/diagnostic.ts';
import { getAt, startsWithPath, type Json, type Path } from '../values/json.ts';

/** What the user has told us of the image's containerd. */
export interface ContainerdImage {
  config: Source | undefined;
  release: ContainerdVersion | undefined;
}

const release = (major: number, minor: number, patch = 0): ContainerdVersion => ({ major, minor, patch });

/** Where the release is not given: the first of these that can take the keys. Later releases read its edits alike. */
const ASSUMED: Record<ConfigVersion, readonly [ContainerdVersion, ...ContainerdVersion[]]> = {
  1: [release(1, 7, 17)],
  2: [release(1, 7, 17)],
  3: [release(2, 0), release(2, 1)],
  4: [release(2, 3)],
};

/** In the result, `containerd` is set only if a file of containerd's changes, so that it needs a restart. */
export function withContainerdFiles(outcome: Outcome, image: ContainerdImage, diagnostics: Diagnostic[]): NodeConfig {
  const { containerd: settings = [], ...config } = outcome.config;
  const { machine } = outcome;
  const { spec } = outcome.profile;
  const hasMirrors = machine.runtime === 'containerd' && (spec.value.registries ?? []).length > 0;
  if (settings.length === 0 && !hasMirrors) return config;
  const origin = spec.at(settings.length > 0 ? ['containerd', 'config'] : ['registries'], 'key');
  if (!image.config) return settings.length > 0 ? withGap(config, origin) : config;

  const ownFiles = config.files.filter(({ keepExisting }) => !keepExisting);
  const known = {
    [MAIN_FILE]: image.config.text,
    ...Object.fromEntries(ownFiles.map((file) => [file.path, file.content])),
  };
  const mirrorsAt = hasMirrors ? spec.at(['registries'], 'key') : undefined;
  const version = configVersionOf(valueOfToml(known[MAIN_FILE]) ?? {});
  if (image.release && version > newestConfigVersion(image.release)) {
    const message = `The file has version ${version}, which the containerd of --containerd-version cannot read.`;
    const fix = "Give the image's own file, and its release of containerd.";
    diagnostics.push(diagnose('containerd-config', startOf(image.config.file), message, fix));
    return config;
  }
  const request = { known, settings, mirrorsAt, origin, kubelet: kubeletDriver(outcome.effective, machine, false) };
  const [oldest, ...later] = image.release ? [image.release] : ASSUMED[version];
  const first = merge(request, oldest);
  const tries = [first, ...later.map((each) => merge(request, each))];
  const { texts, diagnostics: found } = tries.find((each) => !hasErrors(each.diagnostics)) ?? first;

  const isOwnMain = ownFiles.some(({ path }) => path === MAIN_FILE);
  // The profile's own check has seen the faults that do not depend on the image.
  const reported = new Set(diagnostics.map(placeOf));
  for (const diagnostic of found.filter((each) => !reported.has(placeOf(each)))) {
    const file = diagnostic.file === MAIN_FILE && !isOwnMain ? image.config.file : diagnostic.file;
    const isGuess = diagnostic.code === 'containerd-no-equivalent' && !image.release;
    const fix = isGuess ? "Remove it, or give the image's release with --containerd-version." : diagnostic.fix;
    diagnostics.push({ ...diagnostic, file, fix });
  }
  const files = Object.entries(texts).map(([path, content]): NodeFile => {
    const base = ownFiles.find((file) => file.path === path) ?? {
      path,
      mode: DEFAULT_MODE,
      isModeGiven: false,
      origin,
    };
    return { ...base, content, ...(!base.isModeGiven && holdsLogin(content) && { mode: 0o600, isModeGiven: true }) };
  });
  const notes = config.notes.filter((note) => note !== CONFIG_PATH_NOTE);
  return ensureItems({ ...config, notes, ...(files.length > 0 && { containerd: settings }) }, { files });
}

function placeOf({ code, severity, file, line, column }: Diagnostic): string {
  return [code, severity, file, line, column].join(' ');
}

function withGap(config: NodeConfig, origin: Position): NodeConfig {
  const message = "containerd.config is merged into the image's own config.toml, which render cannot see.";
  const fix = 'Give that file with --containerd-config FILE (an empty one if the image has none)';
  return ensureItems(config, { gaps: [{ name: 'containerd.config', message, fix, origin }] });
}

interface MergeRequest {
  known: Readonly<Record<string, string>>;
  settings: readonly Setting[];
  mirrorsAt: Position | undefined;
  origin: Position;
  /** Absent unless the profile names the kubelet's driver. */
  kubelet: KubeletDriver | undefined;
}

function merge(request: MergeRequest, containerd: ContainerdVersion): ConfigEdit {
  const { known, settings, mirrorsAt, origin } = request;
  const unseen = unseenImports(known, containerd);
  const standIns = unseen.filter((name) => !isGlob(name)).map((name) => [name, ''] as const);
  const files: ConfigFiles = { main: MAIN_FILE, texts: { ...Object.fromEntries(standIns), ...known } };
  const before = loadConfig(files, containerd);
  if (hasErrors(before.diagnostics)) return { texts: {}, diagnostics: before.diagnostics };

  const named = settings.find(({ path }) => startsWithPath(path, CONFIG_PATH_KEY));
  const configPath = named?.value ?? getAt(before.config, CONFIG_PATH_KEY);
  const added =
    mirrorsAt && !named && !configPath ? [{ path: CONFIG_PATH_KEY, value: CONTAINERD_HOSTS, origin: mirrorsAt }] : [];
  const wanted = [...settings, ...added];
  const { texts, diagnostics } = editConfig(files, containerd, wanted);
  const after = loadConfig({ ...files, texts: { ...files.texts, ...texts } }, containerd);
  if (hasErrors(diagnostics)) return { texts, diagnostics };
  const originOf = (path: Path): Position => wanted.find((key) => startsWithPath(key.path, path))?.origin ?? origin;
  // Nothing runs yet, so the image's own fatal faults count too, unless an import that we cannot see may mend them.
  const running = unseen.length > 0 ? before : loadConfig({ main: MAIN_FILE, texts: {} }, containerd);
  return {
    texts,
    diagnostics: [
      ...broughtFaults({
        release: containerd,
        running,
        present: before,
        after,
        wanted,
        hidesNames: false,
        originOf,
      }),
      ...driverFaults(request, containerd, before, after),
      ...(mirrorsAt ? configPathFaults(after, mirrorsAt) : []),
      ...unseen.map((name) => unseenImport(name, origin)),
    ],
  };
}

/** Where the profile names neither driver, the image's kubelet is taken to agree with the image's containerd. */
function driverFaults(
  { kubelet, settings, origin }: MergeRequest,
  containerd: ContainerdVersion,
  before: LoadedConfig,
  after: LoadedConfig,
): Diagnostic[] {
  const read = (path: Path): Json | undefined => getAt(after.config, path);
  const key = cgroupDriverKey(read);
  // The profile's own check has compared a driver that it names.
  if (settings.some(({ path }) => startsWithPath(path, key))) return [];
  if (kubelet?.asksRuntime && containerd.major >= 2) return [];
  const driver = cgroupDriverOf(read);
  const expected = kubelet?.name ?? cgroupDriverOf((path) => getAt(before.config, path));
  if (driver === undefined || expected === undefined || driver === expected) return [];
  const other = kubelet ? "the kubelet's" : "the image's";
  const message = `containerd's cgroup driver would be ${driver}, but ${other} is ${expected}. Pods fail to start, or keep restarting.`;
  const fix = `Write SystemdCgroup = ${expected === 'systemd'} in the default runtime's options, in containerd.config.`;
  return [diagnose('cgroup-driver-mismatch', origin, message, fix)];
}

/** A glob may match files of the image's too, beside those that the profile writes. */
function unseenImports(known: Readonly<Record<string, string>>, containerd: ContainerdVersion): string[] {
  const { order } = loadConfig({ main: MAIN_FILE, texts: known }, containerd);
  const names = order.flatMap((path) => importsOf(path, known[path] ?? '', containerd));
  return [...new Set(names)].filter((name) => !Object.hasOwn(known, name));
}

function unseenImport(name: string, origin: Position): Diagnostic {
  const message = `${MAIN_FILE} imports ${name}, which render cannot see. What the image has there loads later, and may hide these settings.`;
  const fix = 'Check that no file there sets the same keys or, before containerd 2, has a table for the same plugin.';
  return diagnose('needs-attention', origin, message, fix);
}

function configPathFaults({ config }: LoadedConfig, at: Position): Diagnostic[] {
  const configPath = getAt(config, CONFIG_PATH_KEY);
  const folders = typeof configPath === 'string' ? configPath.split(':').map((name) => name.replace(/\/+$/, '')) : [];
  const fix = `Set the registry's config_path to ${CONTAINERD_HOSTS} in containerd.config.`;
  if (!folders.includes(CONTAINERD_HOSTS)) {
    const message = `containerd's config_path does not name ${CONTAINERD_HOSTS}, so it would never use these mirrors.`;
    return [diagnose('containerd-config', at, message, fix)];
  }
  const message =
    "containerd's config_path lists several folders. From 2.1, its default way of pulling then reads none.";
  return folders.length > 1 ? [diagnose('needs-attention', at, message, fix)] : [];
}
