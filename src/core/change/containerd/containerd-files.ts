// The files of a node's containerd configuration: as they are, as they were found, and as a change leaves them.
import { importsOf, loadConfig, type ConfigFiles, type LoadedConfig } from '../../containerd/load.ts';
import { parseContainerdVersion, type ContainerdVersion } from '../../containerd/versions.ts';
import type { HostFacts, RunningContainerd } from '../facts.ts';
import type { FileEdit } from '../files/file-edits.ts';
import { contentOf, withoutOurs } from '../files/merged-files.ts';
import { matches } from '../units/service-inputs.ts';

export type FileView = Pick<HostFacts, 'entry' | 'list' | 'linkTarget'>;
export type Daemon = RunningContainerd & { release: ContainerdVersion };
/** The text at some paths, in place of what is there; `undefined` for no file. */
export type Overlay = ReadonlyMap<string, string | undefined>;
type Start = Pick<RunningContainerd, 'configFile' | 'version'>;

const WILDCARD = /[*?[]/;

/** Absent unless containerd runs the node's pods, and says which release it is. */
export function daemonOf(host: HostFacts): Daemon | undefined {
  return host.machine.runtime === 'containerd' ? withRelease(host.containerd()) : undefined;
}

export function withRelease(running: RunningContainerd | undefined): Daemon | undefined {
  const release = running && parseContainerdVersion(running.version);
  return running && release && { ...running, release };
}

/** Where the content is that containerd finds at a path. An edit goes there, so that a link stays a link. */
export function placeOf(path: string, host: FileView): string {
  return (host.entry(path)?.kind === 'link' && host.linkTarget?.(path)) || path;
}

export function presentFiles(host: FileView, daemon: Start, overlay: Overlay = new Map()): ConfigFiles {
  return { main: daemon.configFile, texts: follow(host, daemon, overlay).texts };
}

/** Without what the actor has written. */
export function filesAsFound(host: HostFacts, daemon: Start): ConfigFiles {
  return presentFiles(host, daemon, takenBack(host));
}

export function takenBack(host: HostFacts): Map<string, string | undefined> {
  const overlay = new Map<string, string | undefined>();
  for (const path of Object.keys(host.state.files)) {
    const base = withoutOurs(path, host);
    if ('text' in base && base.text !== contentOf(host.entry(path))) overlay.set(path, base.text);
  }
  return overlay;
}

export function filesAfter(edits: readonly FileEdit[], host: FileView, daemon: Start): ConfigFiles {
  const texts = edits.map(({ path, source }) => {
    const text = source && ('copyOf' in source ? contentOf(host.entry(source.copyOf)) : source.content);
    return [path, text] as const;
  });
  return presentFiles(host, daemon, new Map(texts));
}

export function loadPresent(host: FileView, daemon: Daemon): LoadedConfig {
  return loadConfig(presentFiles(host, daemon), daemon.release);
}

/** The folders from which a wildcard imports. */
export function importFolders(host: FileView, daemon: Start): string[] {
  return follow(host, daemon, new Map()).folders;
}

/** What to watch for a change to the configuration. */
export function containerdPaths(host: HostFacts): string[] {
  const daemon = daemonOf(host);
  if (!daemon) return [];
  const { texts, folders } = follow(host, daemon, new Map());
  return [...new Set([daemon.configFile, ...Object.keys(texts), ...folders])];
}

export function folderOf(path: string): string {
  return path.slice(0, path.lastIndexOf('/')) || '/';
}

function follow(
  host: FileView,
  { configFile, version }: Start,
  overlay: Overlay,
): { texts: Record<string, string>; folders: string[] } {
  const release = parseContainerdVersion(version);
  const [paths, folders] = [new Set([configFile]), new Set<string>()];
  const texts: Record<string, string> = {};
  for (const path of paths) {
    const place = overlay.has(path) ? path : placeOf(path, host);
    const text = overlay.has(place) ? overlay.get(place) : contentOf(host.entry(place));
    if (text === undefined) continue;
    texts[path] = text;
    for (const pattern of release ? importsOf(path, text, release) : []) {
      const planned = [...overlay.keys()].filter((each) => matches(pattern, each));
      for (const each of [...expand(pattern, host, folders), ...planned]) paths.add(each);
    }
  }
  return { texts, folders: [...folders] };
}

function expand(pattern: string, host: FileView, listed: Set<string>): string[] {
  if (!WILDCARD.test(pattern)) return [pattern];
  return expand(folderOf(pattern), host, listed).flatMap((folder) => {
    const name = pattern.slice(pattern.lastIndexOf('/') + 1);
    const inside = (each: string): string => `${folder === '/' ? '' : folder}/${each}`;
    if (!WILDCARD.test(name)) return [inside(name)];
    listed.add(folder);
    return (host.list?.(folder) ?? []).filter((each) => matches(name, each)).map(inside);
  });
}
