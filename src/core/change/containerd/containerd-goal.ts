// The files that give a node's containerd the profile's keys, and a config_path for its mirrors.
import { editConfig } from '../../containerd/edit.ts';
import { loadConfig, type ConfigFiles } from '../../containerd/load.ts';
import { CONFIG_PATH_KEY, isSecretKey } from '../../containerd/names.ts';
import type { Setting } from '../../containerd/settings.ts';
import type { NodeConfig } from '../../ensure/node-config.ts';
import { CONTAINERD_HOSTS } from '../../ensure/registries.ts';
import type { Profile } from '../../profile/profile.ts';
import { diagnose, hasErrors, type Diagnostic, type Position } from '../../values/diagnostic.ts';
import { own, sortedEntries, startsWithPath } from '../../values/json.ts';
import { daemonOf, placeOf, presentFiles, takenBack, type Daemon } from './containerd-files.ts';
import { configPathFor, hostFolders, readsMirrors } from './containerd-hosts.ts';
import { differingKeys } from './containerd-keys.ts';
import type { HostFacts } from '../facts.ts';
import type { WantedFile } from '../files/file-edits.ts';
import { contentOf, isWholeText, type MergedFile } from '../files/merged-files.ts';
import { actorOf } from '../owners.ts';
import { storageOf } from '../files/storage.ts';

export interface ContainerdGoal {
  needs: { settings: readonly Setting[]; registries: readonly string[]; origin: Position };
  /** The profile's own, where one that containerd reads has our keys too. */
  files: readonly WantedFile[];
  merged: MergedFile[];
  diagnostics: Diagnostic[];
}

type Needs = ContainerdGoal['needs'];

export function containerdGoal(
  { spec }: Profile,
  { containerd: settings = [] }: NodeConfig,
  files: readonly WantedFile[],
  host: HostFacts,
): ContainerdGoal {
  const registries = (spec.value.registries ?? []).map((registry) => registry.host);
  const origin = spec.at(settings.length > 0 ? ['containerd', 'config'] : ['registries']);
  if (host.machine.runtime !== 'containerd' || settings.length + registries.length === 0) {
    return { needs: { settings: [], registries: [], origin }, files, merged: [], diagnostics: [] };
  }
  const needs = { settings, registries, origin };
  const refused = (diagnostics: Diagnostic[]): ContainerdGoal => ({ needs, files, merged: [], diagnostics });
  const daemon = daemonOf(host);
  if (!daemon) {
    const message = 'No running containerd was found that serves the kubelet and prints its version.';
    return refused([diagnose('not-on-this-node', origin, message, 'See on the node: systemctl status containerd')]);
  }

  const written = files.filter(({ path, keepExisting }) => !keepExisting || !host.entry(path));
  const overlay = takenBack(host);
  for (const { path } of files) overlay.delete(path);
  for (const { path, content } of written) overlay.set(path, content);
  const base = presentFiles(host, daemon, overlay);
  const { texts, diagnostics } = withOurKeys(base, needs, spec.at(['registries']), daemon, host);
  if (hasErrors(diagnostics)) return refused(diagnostics);

  const isPrivate = settings.some(({ path }) => isSecretKey(path));
  const byPlace = new Map(written.map((file) => [file.path, file]));
  const rewritten = new Map<string, string>();
  const merged: MergedFile[] = [];
  for (const [name, content] of sortedEntries(texts)) {
    const path = byPlace.has(name) ? name : placeOf(name, host);
    if (byPlace.get(path)?.keepExisting === true || !byPlace.has(path)) {
      merged.push({ path, content, base: own(base.texts, name), isPrivate });
    } else {
      rewritten.set(path, content);
    }
  }
  for (const [path, content] of rewritten) overlay.set(path, content);
  const kept = presentIfSame(merged, overlay, isPrivate, daemon, host);
  const changed = kept.filter(({ path, content }) => content !== contentOf(host.entry(path)));
  const withKeys = (file: WantedFile): WantedFile => {
    const content = rewritten.get(file.path);
    if (content === undefined) return file;
    return { ...file, content, ...(isPrivate && { mode: file.mode & 0o700, isModeGiven: true }) };
  };
  return {
    needs,
    files: files.filter((file) => !kept.some(({ path }) => path === file.path)).map(withKeys),
    merged: kept,
    diagnostics: [...diagnostics, ...changed.flatMap(({ path }) => uneditable(path, origin, host))],
  };
}

function withOurKeys(
  base: ConfigFiles,
  { settings, registries }: Needs,
  origin: Position,
  { release }: Daemon,
  host: HostFacts,
): ReturnType<typeof editConfig> {
  const edited = settings.length > 0 ? editConfig(base, release, settings) : { texts: {}, diagnostics: [] };
  if (registries.length === 0 || hasErrors(edited.diagnostics)) return edited;
  const { config } = loadConfig({ ...base, texts: { ...base.texts, ...edited.texts } }, release);
  const folders = hostFolders(config, release);
  if (readsMirrors(folders, registries, host)) return edited;

  const solution = settings.some(({ path }) => startsWithPath(path, CONFIG_PATH_KEY))
    ? {
        problem: `spec.containerd.config sets config_path to "${folders.configPath}"`,
        fix: `Leave config_path out, or set it to ${CONTAINERD_HOSTS}.`,
      }
    : configPathFor(folders, registries, host);
  if ('configPath' in solution) {
    return editConfig(base, release, [...settings, { path: CONFIG_PATH_KEY, value: solution.configPath, origin }]);
  }
  const message = `containerd would not read the mirrors: ${solution.problem}.`;
  return { texts: {}, diagnostics: [diagnose('not-on-this-node', origin, message, solution.fix)] };
}

/** Files that somebody has edited stay as they are, for as long as they come to the same configuration. */
function presentIfSame(
  merged: MergedFile[],
  overlay: ReadonlyMap<string, string | undefined>,
  isPrivate: boolean,
  daemon: Daemon,
  host: HostFacts,
): MergedFile[] {
  const present = sortedEntries(host.state.files).flatMap(([path, known]): MergedFile[] => {
    const content = contentOf(host.entry(path));
    const isOurs = known.owner === actorOf(host) && known.merged !== undefined;
    const holdsOurKeys = overlay.has(path) && overlay.get(path) === takenBack(host).get(path);
    return isOurs && holdsOurKeys && content !== undefined
      ? [{ path, content, base: overlay.get(path), isPrivate }]
      : [];
  });
  const loadWith = (files: readonly MergedFile[]): ReturnType<typeof loadConfig> => {
    const texts = new Map([...overlay, ...files.map(({ path, content }) => [path, content] as const)]);
    return loadConfig(presentFiles(host, daemon, texts), daemon.release);
  };
  if (present.length === 0) return merged;
  return differingKeys(loadWith(present).config, loadWith(merged).config).length === 0 ? present : merged;
}

function uneditable(path: string, origin: Position, host: HostFacts): Diagnostic[] {
  const storage = storageOf(host, path);
  if (storage.isReadOnly) {
    const message = `containerd starts with ${path}, and ${storage.path} is read-only on this node.`;
    const fix = 'Start it with a --config in /etc/containerd, by a drop-in of containerd.service.';
    return [diagnose('read-only-path', origin, message, fix)];
  }
  if (isWholeText(host.entry(path))) return [];
  const message = `${path} is not a plain file of UTF-8 text, so it cannot be edited.`;
  return [diagnose('file-conflict', origin, message, 'Repair it on the node.')];
}
