// Whether containerd looks in the folder that holds our mirrors, and the config_path that makes it do so.
import { CONFIG_PATH_KEY, CRI_IMAGES } from '../../containerd/names.ts';
import type { ContainerdVersion } from '../../containerd/versions.ts';
import { CONTAINERD_HOSTS } from '../../ensure/registries.ts';
import { getAt, isObject, type Json, type JsonObject } from '../../values/json.ts';
import { fewOf } from '../../values/wording.ts';
import type { FileView } from './containerd-files.ts';

const DEFAULT_PATH = `${CONTAINERD_HOSTS}:/etc/docker/certs.d`;
const EVERY_HOST = '_default';
const SINCE = {
  transferService: [2, 1, 0],
  defaultForUnset: [2, 2, 0],
  defaultForEmpty: [2, 2, 2],
} as const;

const hasKeys = (value: Json): boolean => isObject(value) && Object.keys(value).length > 0;

/** With any of these, CRI pulls by itself and not through the transfer service. */
const FORCES_LOCAL_PULLS: Readonly<Record<string, (value: Json) => boolean>> = {
  use_local_image_pull: (value) => value === true,
  disable_snapshot_annotations: (value) => value === false,
  discard_unpacked_layers: (value) => value === true,
  image_pull_with_sync_fs: (value) => value === true,
  max_concurrent_downloads: (value) => value !== 3,
  'registry.mirrors': hasKeys,
  'registry.configs': hasKeys,
  'registry.auths': hasKeys,
};

export interface HostFolders {
  /** With the release's default. */
  configPath: string;
  /** Where pulls look for a registry, in order. */
  folders: string[];
  pullMode: 'local' | 'transfer';
  hasInlineMirrors: boolean;
}

function reaches({ major, minor, patch }: ContainerdVersion, since: readonly [number, number, number]): boolean {
  return (major - since[0] || minor - since[1] || patch - since[2]) >= 0;
}

/** `config` has the names of config version 3. */
export function hostFolders(config: JsonObject, release: ContainerdVersion): HostFolders {
  const setting = (name: string): Json | undefined => getAt(config, ['plugins', CRI_IMAGES, ...name.split('.')]);
  const hasInlineMirrors = hasKeys(setting('registry.mirrors') ?? null);
  const given = getAt(config, CONFIG_PATH_KEY);
  const written = typeof given === 'string' ? given : '';
  const takesDefault =
    !given && !hasInlineMirrors && reaches(release, given === '' ? SINCE.defaultForEmpty : SINCE.defaultForUnset);
  const configPath = takesDefault ? DEFAULT_PATH : written;
  const isForced = Object.entries(FORCES_LOCAL_PULLS).some(([name, forces]) => {
    const value = setting(name);
    return value !== undefined && forces(value);
  });
  const pullMode = reaches(release, SINCE.transferService) && !isForced ? 'transfer' : 'local';
  // The transfer service takes a list for the name of one folder.
  const names = pullMode === 'local' ? configPath.split(':') : [configPath];
  const folders = names.filter(Boolean).map((name) => name.replace(/\/+/g, '/').replace(/(?<=.)\/$/, ''));
  return { configPath, folders, pullMode, hasInlineMirrors };
}

/** The first folder that has a registry, or a default for all, decides for it. */
export function readsMirrors({ folders }: HostFolders, registries: readonly string[], host: FileView): boolean {
  const index = folders.indexOf(CONTAINERD_HOSTS);
  const earlier = folders.slice(0, index).flatMap((folder) => hostsIn(folder, host));
  return index >= 0 && !registries.some((name) => earlier.includes(name) || earlier.includes(EVERY_HOST));
}

function hostsIn(folder: string, host: FileView): string[] {
  const names = (host.list?.(folder) ?? []).filter((name) => host.entry(`${folder}/${name}`)?.kind === 'folder');
  return names.map((name) => name.replace(/_(\d+)_$/, ':$1'));
}

/** A config_path under which containerd reads ours, and every other registry's settings stay in effect. */
export function configPathFor(
  present: HostFolders,
  registries: readonly string[],
  host: FileView,
): { configPath: string } | { problem: string; fix: string } {
  if (present.hasInlineMirrors) {
    return {
      problem: 'its configuration has inline mirrors, which rule out config_path',
      fix: "With both, its CRI plugin does not load. Move those mirrors into the profile, and out of the node's own file.",
    };
  }
  const others = present.folders.filter((folder) => folder !== CONTAINERD_HOSTS);
  const theirs = others.flatMap((folder) => hostsIn(folder, host));
  if (present.pullMode === 'transfer') {
    const [folder] = others;
    if (theirs.length === 0) return { configPath: CONTAINERD_HOSTS };
    return {
      problem: `config_path is ${folder}, which has settings for ${fewOf(theirs)}, and the transfer service reads only one folder`,
      fix: `Set use_local_image_pull = true in spec.containerd.config, or move those to ${CONTAINERD_HOSTS}.`,
    };
  }

  const ours = [...registries, ...hostsIn(CONTAINERD_HOSTS, host)];
  const last = [...others, CONTAINERD_HOSTS];
  if (readsMirrors({ ...present, folders: last }, registries, host)) return { configPath: last.join(':') };
  const lost = theirs.filter((name) => ours.includes(name) || ours.includes(EVERY_HOST));
  if (lost.length === 0) return { configPath: [CONTAINERD_HOSTS, ...others].join(':') };
  return {
    problem: `config_path is ${present.configPath}, whose own settings for ${fewOf(lost)} would be hidden by ours, or hide them`,
    fix: `Remove those from the node, or put ${CONTAINERD_HOSTS} first in config_path in spec.containerd.config.`,
  };
}
