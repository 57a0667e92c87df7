// What `tuning` needs on a running node, beyond what a new one is given.
import { cpuLossOf, writtenArguments } from '../../ensure/argument-effects.ts';
import type { NodeConfig } from '../../ensure/node-config.ts';
import type { Profile } from '../../profile/profile.ts';
import { parseCpuSet, union, type CpuSet } from '../../values/cpu-set.ts';
import { diagnose, type Diagnostic } from '../../values/diagnostic.ts';
import { own } from '../../values/json.ts';
import { traitsOf, type Machine } from '../../values/machine.ts';
import { digestOf } from '../digest.ts';
import type { HostFacts } from '../facts.ts';
import type { WantedFile } from '../files/file-edits.ts';
import { actorOf } from '../owners.ts';
import { textOf } from '../files/shared-files.ts';

const OFFLINE_UNIT = 'set-cpus-offline.service';
const RPS_SYSCTL = 'net.core.rps_default_mask';
/** Only a kernel with 64k pages has huge pages of 512M. */
const PAGE_OF_64K_KERNEL = 512 * 1024;
/** What they set, nothing but a boot takes back. */
const BOOT_SCRIPTS = ['tune-kernel', 'set-net-queues', 'clear-irqbalance-banned-cpus'];

/** With the CPUs that the profiles themselves have switched off, so that they mean the same after the boot as before it. */
export function machineUntuned(profiles: readonly Profile[], { machine, platform, state }: HostFacts): Machine {
  const offline = parseCpuSet(platform?.offlineCpus ?? '') ?? 0n;
  if (offline === 0n || machine.cpus === undefined) return machine;
  const specs = profiles.map(({ spec }) => spec.value);
  const named = (...lists: ('reserved' | 'isolated' | 'offlined' | 'shared')[]): CpuSet =>
    union(specs.flatMap(({ tuning }) => lists.map((list) => parseCpuSet(tuning?.cpu?.[list] ?? '') ?? 0n)));
  const takesCpus = (word: string): boolean => cpuLossOf(word, machine) !== undefined;
  const willLoseCpus = profiles.some(({ spec }) => writtenArguments(spec).some(({ word }) => takesCpus(word)));
  let ours = named('offlined');
  if (willLoseCpus || own(state.units, OFFLINE_UNIT)) ours |= named('reserved', 'isolated', 'shared');
  // The next boot brings them all back.
  if (!willLoseCpus && platform?.boot?.kept.some(takesCpus)) ours = offline;
  return { ...machine, cpus: machine.cpus | (offline & ours), switchedOff: offline & ours };
}

/** What the profile asks for in so many words, and this node cannot give. A node that has booted with it may keep it. */
export function unmetTuning({ tuning, kernelArguments, gaps }: NodeConfig, host: HostFacts): Diagnostic[] {
  if (!tuning || kernelArguments?.words.every((word) => host.kernelArguments.includes(word))) return [];
  const found: Diagnostic[] = [];
  const refuse = (path: string[], message: string, fix: string): void => {
    found.push(diagnose('not-on-this-node', tuning.at(...path), message, fix));
  };
  const { runtime } = host.machine;
  const needsCrio = (what: string): string =>
    `${what} works through CRI-O's annotations, and this node runs ${runtime}.`;
  if (runtime !== 'cri-o' && tuning.perPodPower) {
    refuse(['workloadHints', 'perPodPowerManagement'], needsCrio('perPodPowerManagement'), 'Remove it.');
  }
  if (runtime !== 'cri-o' && tuning.shared !== 0n) {
    refuse(['cpu', 'shared'], needsCrio('cpu.shared'), 'Add those CPUs to cpu.reserved, and remove mixedCpus.');
  }
  if (tuning.kernelType === 'realtime' && !host.platform?.isRealTime) {
    const fix = 'Boot the node with a real-time kernel first, or remove realTimeKernel.';
    refuse(
      ['realTimeKernel', 'enabled'],
      'This node does not run a real-time kernel, and nodetailor installs none.',
      fix,
    );
  }
  const has64kPages = host.platform?.pagePools?.some(({ kilobytes }) => kilobytes === PAGE_OF_64K_KERNEL);
  if (tuning.kernelType === '64k-pages' && !has64kPages) {
    refuse(['kernelPageSize'], 'nodetailor does not install the kernel with 64k pages.', 'Use an image that has it.');
  }
  if (tuning.rps !== 'None' && host.sysctl(RPS_SYSCTL) === undefined) {
    const message = `This kernel has no ${RPS_SYSCTL}, which came in Linux 6.3, so it cannot steer received packets to the reserved CPUs.`;
    refuse(['rps'], message, 'Set tuning.rps to None.');
  }
  const tooLong = gaps.find(({ name }) => name === 'long-kernel-arguments');
  if (tooLong) refuse(['cpu'], tooLong.message, 'Shorten the lists.');
  return found;
}

/** New values in a script that has run in this boot. A repair, and a newer script with the same values, need no boot. */
export function retunedScripts(files: readonly WantedFile[], host: HostFacts): string[] {
  const values = (script: string): string[] => script.match(/^[A-Z_]+='.*'$/gm) ?? [];
  return BOOT_SCRIPTS.flatMap((name) => {
    const path = `${traitsOf(host.machine).scriptFolder}/${name}.sh`;
    const [known, wanted] = [own(host.state.files, path), files.find((file) => file.path === path)];
    if (!known || known.written === digestOf(wanted?.content ?? '')) return [];
    const goesAway = !known.hadOriginal && known.owner === actorOf(host);
    if (!wanted) return goesAway ? [`only a boot takes back what ${name} has set`] : [];
    const isRetuned = values(textOf(host.entry(path))).some((line) => !values(wanted.content).includes(line));
    return isRetuned ? [`${name} gets new values, and runs only at boot`] : [];
  });
}
