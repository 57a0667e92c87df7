// What a profile needs of the host that it is applied to.
import type { NodeConfig, NodeFile } from '../ensure/node-config.ts';
import { diagnose, type Diagnostic } from '../values/diagnostic.ts';
import { own } from '../values/json.ts';
import type { HostFacts } from './facts.ts';

export function parentsOf(path: string): string[] {
  const names = path.split('/').slice(1, -1);
  return names.map((_, index) => `/${names.slice(0, index + 1).join('/')}`);
}

export function unwritableFiles(files: readonly NodeFile[], host: HostFacts): Diagnostic[] {
  return files.flatMap(({ path, origin, isSecret }) => {
    const refuse = (message: string, fix = 'Choose another path.'): Diagnostic[] => [
      diagnose('file-conflict', origin, message, fix),
    ];
    const kind = host.entry(path)?.kind;
    if (kind === 'folder' || kind === 'special') return refuse(`${path} is not a plain file on this node.`);
    const blocker = parentsOf(path).find((parent) => (host.entry(parent)?.kind ?? 'folder') !== 'folder');
    if (blocker) return refuse(`${blocker} is a file on this node, but ${path} needs it as a folder.`);
    if (isSecret && isKubeletDropIn(path, host)) {
      const message = `${path} configures the kubelet, which shows its settings to others, so it cannot be from a Secret.`;
      return refuse(message, 'Put the settings under spec.kubelet.');
    }
    if (!host.kubelet.sources.includes(path) || own(host.state.files, path)) return [];
    return refuse(`${path} is one of the distribution's kubelet files.`, 'Put the settings under spec.kubelet.');
  });
}

function isKubeletDropIn(path: string, { kubelet }: HostFacts): boolean {
  const folder = kubelet.base.flags.findLast(({ name }) => name === 'config-dir')?.text?.replace(/\/+$/, '');
  return Boolean(folder) && path.startsWith(`${folder}/`) && path.endsWith('.conf');
}

export function unknownSysctls({ sysctls, kernelModules }: NodeConfig, host: HostFacts): Diagnostic[] {
  // A module may bring the key with it.
  if (kernelModules.some(({ name }) => !host.isModuleLoaded(name))) return [];
  const fix = 'Correct the name, or add its module to kernelModules.';
  return sysctls
    .filter(({ name, mayFail }) => !mayFail && host.sysctl(name) === undefined)
    .map(({ name, origin }) => diagnose('not-on-this-node', origin, `This kernel has no sysctl ${name}.`, fix));
}

/** `unmetTuning` refuses these, where the profile asks for them and the node has not booted with it. */
const JUDGED_WITH_TUNING = ['real-time-kernel', 'kernel-page-size', 'long-kernel-arguments'];

export function unmetNeeds({ gaps, tuning }: NodeConfig, { platform, machine }: HostFacts): Diagnostic[] {
  const found = gaps
    .filter(({ name }) => name !== 'crio-annotations' && (name !== 'real-time-kernel' || !platform?.isRealTime))
    .map(({ name, origin, message }) =>
      JUDGED_WITH_TUNING.includes(name)
        ? diagnose('needs-attention', origin, message, "Make sure that the node's image provides what you need.")
        : diagnose('not-on-this-node', origin, message, 'Remove it from the profile.'),
    );
  if (!tuning || machine.runtime === 'cri-o') return found;
  const message = `Not available: ${machine.runtime} has none of CRI-O's annotations, by which a pod asks for no CPU quota, no interrupts, power settings or shared CPUs.`;
  return [...found, diagnose('needs-attention', tuning.at(), message, 'The rest of the tuning does not need them.')];
}
