// Edits containerd's files so that the wanted keys take effect, and every other key stays as it is.
import { editToml, type TomlChange } from '../formats/toml-edit.ts';
import { diagnose, hasErrors, type Diagnostic } from '../values/diagnostic.ts';
import { getAt, isObject, own, sameJson, startsWithPath, type JsonObject, type Path } from '../values/json.ts';
import { loadConfig, wholeTableOf, type ConfigFiles, type DecidedKey, type LoadedConfig } from './load.ts';
import { FLOAT_KEYS, formatKey, fromNeutral, fullPluginName, PLUGIN_LISTS, RUNTIMES_KEY } from './names.ts';
import { identifyKey, isSnapshotKey, renamePlugins, shortPluginName, withOneCniFolder, type Key } from './names.ts';
import type { Setting } from './settings.ts';
import { configVersionOf, formatContainerdVersion, loaderOf } from './versions.ts';
import type { ConfigVersion, ContainerdVersion, Loader } from './versions.ts';

export interface ConfigEdit {
  /** The new text of each file that must change. Empty if there is an error. */
  texts: Record<string, string>;
  diagnostics: Diagnostic[];
}

/** One way to put a key into effect. */
type Placement = (TomlChange & { file: string })[];

interface Attempt {
  setting: Setting;
  /** The best first. */
  placements: Placement[];
}

const RUNC: Path = [...RUNTIMES_KEY, 'runc'];
const RUNC_TYPE: Key = { path: [...RUNC, 'runtime_type'], value: 'io.containerd.runc.v2' };

export function editConfig(given: ConfigFiles, release: ContainerdVersion, wanted: readonly Setting[]): ConfigEdit {
  const [first] = wanted;
  if (!first) return { texts: {}, diagnostics: [] };
  const loader = loaderOf(release);
  const files = withVersion(given, release, wanted);
  const before = loadConfig(files, release);
  if (hasErrors(before.diagnostics)) return { texts: {}, diagnostics: before.diagnostics };

  const settings = [...wanted, ...lostDefaults(before, wanted, loader)];
  const deciders = new Map(before.keys.map((key) => [identifyKey(key.path), key]));
  const attempts = settings
    .filter((setting) => !isInEffect(setting, before))
    .map((setting) => {
      const decider = deciders.get(identifyKey(setting.path));
      return { setting, placements: placementsOf(setting, decider, before, loader) };
    });
  if (attempts.length === 0) return { texts: {}, diagnostics: [] };
  const impossible = attempts.flatMap((attempt) => obstacle(attempt, before, release) ?? []);
  if (impossible.length > 0) return { texts: {}, diagnostics: impossible };

  for (;;) {
    const texts = applyPlacements(files, attempts);
    const after = texts && loadConfig({ ...files, texts: { ...files.texts, ...texts } }, release);
    if (!texts || !after || hasErrors(after.diagnostics)) return failure([unwritable(first, files.main)]);
    const missed = attempts.filter(({ setting }) => !isInEffect(setting, after));
    const hopeless = missed.filter(({ placements }) => placements.length === 1);
    if (hopeless.length > 0) return failure(hopeless.map(({ setting }) => hidden(setting, after)));
    for (const { placements } of missed) placements.shift();
    if (missed.length > 0) continue;

    const disturbed = sideEffects(before, after, settings);
    if (disturbed.length > 0) return failure(disturbed.map((path) => disturbs(first, path)));
    const changed = Object.entries({ ...files.texts, ...texts }).filter(([path, text]) => given.texts[path] !== text);
    return { texts: Object.fromEntries(changed), diagnostics: [] };
  }
}

function failure(diagnostics: Diagnostic[]): ConfigEdit {
  return { texts: {}, diagnostics };
}

function isInEffect({ path, value }: Key, { config }: LoadedConfig): boolean {
  return sameJson(getAt(config, path), value);
}

/** Releases disagree on what a file with no version means, so one gets a version wherever that changes nothing. */
function withVersion(files: ConfigFiles, release: ContainerdVersion, wanted: readonly Setting[]): ConfigFiles {
  const text = own(files.texts, files.main) ?? '';
  const loaded = loadConfig({ ...files, texts: { [files.main]: text } }, release);
  const main = loaded.files[0]?.value;
  if (!main || main.version !== undefined || main.plugins !== undefined || main.imports !== undefined) {
    return files;
  }
  const keptLists = PLUGIN_LISTS.filter((name) => !wanted.some(({ path }) => path[0] === name));
  const changes = keptLists.map((name) => ({ path: [name], value: own(loaded.config, name) }));
  const versioned = editToml(text, [{ path: ['version'], value: loaderOf(release).newest }, ...changes]);
  return { ...files, texts: { ...files.texts, [files.main]: versioned ?? text } };
}

/**
 * containerd 1 forgets its built-in runc as soon as a file names any runtime, or any key of one.
 * And containerd 2 reads the snapshot keys of version 2 only beside a runtime.
 */
function lostDefaults(before: LoadedConfig, wanted: readonly Setting[], loader: Loader): Setting[] {
  const lacks = (table: Path): boolean => getAt(before.config, table) === undefined;
  const cause = wanted.find(({ path }) => {
    if (isSnapshotKey(path)) return before.version <= 2 && lacks(RUNTIMES_KEY);
    return !loader.mergesPlugins && [RUNTIMES_KEY, RUNC].some((table) => startsWithPath(path, table) && lacks(table));
  });
  const isGiven = wanted.some(({ path }) => startsWithPath(path, RUNC_TYPE.path));
  return cause && !isGiven ? [{ ...RUNC_TYPE, origin: cause.origin }] : [];
}

/** A key goes where it is decided: in the file that sets it last, or that replaces its table, or else in the main file. */
function placementsOf(key: Key, decider: DecidedKey | undefined, before: LoadedConfig, loader: Loader): Placement[] {
  const [main] = before.files;
  const home = before.files.find(({ path }) => path === decider?.file) ?? main;
  if (!home) return [];
  const version = loader.migrates === 'each-file' ? configVersionOf(home.value) : before.version;
  const placements = spellingsOf(key, version, loader).map((spelling): Placement => {
    const { path, value } = loader.migrates === 'never' ? spelling : asPluginIsNamed(spelling, home.value);
    const table = wholeTableOf(path, loader);
    const owner = (table && before.files.findLast((file) => getAt(file.value, table) !== undefined)) ?? home;
    const isRenamed = decider && formatKey(decider.written) !== formatKey(path);
    const removal = isRenamed ? [{ file: decider.file, path: decider.written, value: undefined }] : [];
    return [...removal, { file: owner.path, path, value }];
  });
  // Changing a value where it stands is better than renaming it.
  const sorted = placements.toSorted((a, b) => a.length - b.length);
  if (key.path[0] === 'plugins' || !sorted[0]) return sorted;
  // An import cannot empty a list or set a zero, so then every file that has the key must change.
  const holders = before.files.filter(({ value }) => getAt(value, key.path) !== undefined);
  return [...sorted, sorted[0].flatMap((change) => holders.map(({ path }) => ({ ...change, file: path })))];
}

/** containerd 2 also reads the names of version 3 in an older file. */
function spellingsOf(key: Key, version: ConfigVersion, loader: Loader): Key[] {
  const versions: ConfigVersion[] =
    loader.migrates === 'never' ? [version === 1 ? 1 : 2] : [version === 1 ? 2 : version, 3, loader.newest];
  if (!loader.hasCniBinDirs && !withOneCniFolder(key)) return [];
  return [...new Set(versions)].flatMap((each) => {
    const spelling = fromNeutral(key, each);
    return (spelling && !loader.hasCniBinDirs ? withOneCniFolder(spelling) : spelling) ?? [];
  });
}

/** containerd 2 keeps only one of two tables that a file of version 1 has for the same plugin. */
function asPluginIsNamed(key: Key, file: JsonObject): Key {
  if (key.path[0] !== 'plugins' || configVersionOf(file) > 1) return key;
  return renamePlugins(key, (name) => {
    const short = shortPluginName(name);
    return fullPluginName(short) === name && getAt(file, ['plugins', short]) !== undefined ? short : name;
  });
}

function applyPlacements(files: ConfigFiles, attempts: readonly Attempt[]): Record<string, string> | undefined {
  const changes = attempts.flatMap(({ placements }) => placements[0] ?? []);
  const texts: Record<string, string> = {};
  for (const path of new Set(changes.map(({ file }) => file))) {
    const ofFile = changes.filter(({ file }) => file === path);
    const text = editToml(files.texts[path] ?? '', ofFile, FLOAT_KEYS);
    if (text === undefined) return undefined;
    texts[path] = text;
  }
  return texts;
}

function sideEffects(before: LoadedConfig, after: LoadedConfig, settings: readonly Setting[]): Path[] {
  const wanted = new Set(settings.map(({ path }) => identifyKey(path)));
  const changed = [
    ...before.keys.filter((key) => !isInEffect(key, after)),
    ...after.keys.filter(({ path }) => getAt(before.config, path) === undefined),
  ];
  return changed.map(({ path }) => path).filter((path) => !wanted.has(identifyKey(path)));
}

function obstacle(attempt: Attempt, before: LoadedConfig, release: ContainerdVersion): Diagnostic | undefined {
  const { path, origin } = attempt.setting;
  if (attempt.placements.length === 0) {
    const where = `containerd ${formatContainerdVersion(release)} with a configuration of version ${before.version}`;
    const fix = 'Remove it, or give it to nodes with a later containerd in a profile of their own.';
    return diagnose('containerd-no-equivalent', origin, `${formatKey(path)} has no equivalent in ${where}.`, fix);
  }
  const tables = path.slice(1).map((_step, index) => getAt(before.config, path.slice(0, index + 1)) ?? {});
  if (tables.every(isObject) && !isObject(getAt(before.config, path))) return undefined;
  const message = `containerd's own files have a table where ${formatKey(path)} has a value, or the reverse.`;
  return diagnose('containerd-config', origin, message, 'Check the name of the key.');
}

function hidden({ path, origin }: Setting, after: LoadedConfig): Diagnostic {
  const message = `containerd would ignore ${formatKey(path)} in ${after.order.join(', ')}.`;
  const fix = 'Check that the key belongs in this table, in the version that containerd.config states.';
  return diagnose('containerd-config', origin, message, fix);
}

function disturbs({ origin }: Setting, path: Path): Diagnostic {
  const message = `These keys cannot be set without also changing ${formatKey(path)}.`;
  const fix = "Set that key too, or give all of containerd's files the names of one version.";
  return diagnose('containerd-config', origin, message, fix);
}

function unwritable({ origin }: Setting, main: string): Diagnostic {
  const message = `With these keys, ${main} or an import would not be a configuration that containerd can load.`;
  return diagnose('containerd-config', origin, message, "Check the keys' tables, and that no file exceeds 256 KiB.");
}
