// What a profile needs of the host that it is applied to.
import { CONTAINERD_HOSTS } from '../ensure/registries.ts';
import type { NodeConfig, NodeFile } from '../ensure/node-config.ts';
import { readToml } from '../formats/toml.ts';
import type { Profile } from '../profile/profile.ts';
import { diagnose, type Diagnostic } from '../values/diagnostic.ts';
import { getAt, isObject, own } from '../values/json.ts';
import { listOf } from '../values/wording.ts';
import type { HostFacts } from './facts.ts';

const CRI_PLUGINS = ['io.containerd.cri.v1.images', 'io.containerd.grpc.v1.cri'];
/** Releases that take a list of folders for one folder's name. */
const IGNORES_FOLDER_LISTS = ['2.2.0'];

export function parentsOf(path: string): string[] {
  const names = path.split('/').slice(1, -1);
  return names.map((_, index) => `/${names.slice(0, index + 1).join('/')}`);
}

export function unwritableFiles(files: readonly NodeFile[], host: HostFacts): Diagnostic[] {
  return files.flatMap(({ path, origin }) => {
    const refuse = (message: string, fix = 'Choose another path.'): Diagnostic[] => [
      diagnose('file-conflict', origin, message, fix),
    ];
    const kind = host.entry(path)?.kind;
    if (kind === 'folder' || kind === 'special') return refuse(`${path} is not a plain file on this node.`);
    const blocker = parentsOf(path).find((parent) => (host.entry(parent)?.kind ?? 'folder') !== 'folder');
    if (blocker) return refuse(`${blocker} is a file on this node, but ${path} needs it as a folder.`);
    if (!host.kubelet.sources.includes(path) || own(host.state.files, path)) return [];
    return refuse(`${path} is one of the distribution's kubelet files.`, 'Put the settings under spec.kubelet.');
  });
}

export function unknownSysctls({ sysctls, kernelModules }: NodeConfig, host: HostFacts): Diagnostic[] {
  // A module may bring the key with it.
  if (kernelModules.some(({ name }) => !host.isModuleLoaded(name))) return [];
  const fix = 'Correct the name, or add its module to kernelModules.';
  return sysctls
    .filter(({ name, mayFail }) => !mayFail && host.sysctl(name) === undefined)
    .map(({ name, origin }) => diagnose('not-on-this-node', origin, `This kernel has no sysctl ${name}.`, fix));
}

/** A node that has booted with a tuning was rendered with these allowed to be missing. */
const SETTLED_AT_RENDER = ['real-time-kernel', 'kernel-page-size', 'crio-annotations', 'long-kernel-arguments'];

export function unmetNeeds({ gaps }: NodeConfig): Diagnostic[] {
  return gaps.map(({ name, origin, message }) =>
    SETTLED_AT_RENDER.includes(name)
      ? diagnose('needs-attention', origin, message, "Make sure that the node's image provides what you need.")
      : diagnose('not-on-this-node', origin, message, 'Remove it from the profile.'),
  );
}

/** Tuning that the node has booted with is accepted. */
export function needsReboot({ kernelArguments }: NodeConfig, host: HostFacts): Diagnostic[] {
  if (!kernelArguments || occurInOrder(kernelArguments.words, host.kernelArguments)) return [];
  const missing = kernelArguments.words.filter((word) => !host.kernelArguments.includes(word));
  const lack = missing.length > 0 ? listOf(missing) : `"${kernelArguments.words.join(' ')}" in that order`;
  const message = `The kernel was not started with ${lack}, and nodetailor does not reboot nodes.`;
  const fix = 'Replace the node with one made by: nodetailor render FILE --to cloud-init (or ignition).';
  return [diagnose('needs-new-node', kernelArguments.origin, message, fix)];
}

/** Others may stand between them. The order matters, since a huge page count belongs to the size before it. */
function occurInOrder(words: readonly string[], commandLine: readonly string[]): boolean {
  let found = 0;
  for (const word of commandLine) if (word === words[found]) found++;
  return found === words.length;
}

/** What decides whether containerd reads a hosts.toml. */
export interface RegistrySettings {
  version: string;
  configPath: string;
  hasInlineMirrors: boolean;
}

export function registrySettingsOf(host: HostFacts): RegistrySettings | undefined {
  const containerd = host.containerd();
  const config = containerd && readToml({ file: 'containerd', text: containerd.config }, [])?.value;
  if (!containerd || !config) return undefined;
  const registries = CRI_PLUGINS.map((plugin) => getAt(config, ['plugins', plugin, 'registry'])).filter(isObject);
  const setting = registries.map((registry) => registry.config_path).find(Boolean);
  return {
    version: containerd.version,
    configPath: typeof setting === 'string' ? setting : '',
    hasInlineMirrors: registries.some(({ mirrors }) => isObject(mirrors) && Object.keys(mirrors).length > 0),
  };
}

export function unreadMirrors({ spec }: Profile, host: HostFacts): Diagnostic[] {
  if (!spec.value.registries?.length || host.machine.runtime !== 'containerd') return [];
  const refuse = (problem: string, fix: string): Diagnostic[] => [
    diagnose('not-on-this-node', spec.at(['registries']), `containerd would not read the mirrors: ${problem}.`, fix),
  ];
  const containerd = registrySettingsOf(host);
  if (!containerd) return refuse('"containerd config dump" fails', "Repair containerd's configuration.");

  const folders = containerd.configPath.split(':').map((path) => path.replace(/\/+$/, ''));
  const setPath = `set its registry config_path to ${CONTAINERD_HOSTS} in the image, and restart containerd.`;
  if (containerd.hasInlineMirrors) {
    const fix = `With both, its CRI plugin does not load. Move those mirrors into the profile, then ${setPath}`;
    return refuse('its configuration has inline mirrors, which rule out config_path', fix);
  }
  if (!folders.includes(CONTAINERD_HOSTS)) return refuse(`config_path is "${folders.join(':')}"`, `First ${setPath}`);
  if (folders.length === 1 || !IGNORES_FOLDER_LISTS.includes(containerd.version)) return [];
  const message = `containerd ${containerd.version} ignores a config_path with several folders, so it may skip the mirrors.`;
  return [diagnose('needs-attention', spec.at(['registries']), message, `To be sure, ${setPath}`)];
}
