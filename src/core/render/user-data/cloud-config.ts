// The cloud-config that writes a NodeConfig's files and puts them into effect.
import { unitFiles } from '../../ensure/host-content.ts';
import { KUBELET_UNIT } from '../../ensure/host-layout.ts';
import { allocationUnitName } from '../../ensure/huge-pages.ts';
import type { FilesAndUnits } from '../../ensure/kubelet-files.ts';
import type { NodeConfig, NodeFile } from '../../ensure/node-config.ts';
import type { JsonObject } from '../../values/json.ts';
import type { Machine } from '../../values/machine.ts';
import { bootLoaderFiles, REBOOT_NEEDED, SET_ARGUMENTS } from '../boot-loader.ts';
import { firstBootContent, KEEP_RULES } from '../first-boot.ts';
import { keepAttributes } from './keep-attributes.ts';

/** A drop-in under /run keeps the kubelet from starting, and goes with the reboot. */
const HOLD_KUBELET = [
  'mkdir -p /run/systemd/system/kubelet.service.d',
  "printf '[Unit]\\nConditionPathExists=/run/nodetailor/held-until-reboot\\n' >/run/systemd/system/kubelet.service.d/nodetailor-hold.conf",
  'systemctl daemon-reload',
  '{ systemctl stop --no-block kubelet.service || true; }',
].join(' && ');

/** cloud-init does each of these once for an instance, so the second boot goes straight through. */
const REBOOT_ONCE = {
  bootcmd: [['cloud-init-per', 'instance', 'nodetailor-hold-kubelet', 'sh', '-c', HOLD_KUBELET]],
  power_state: {
    mode: 'reboot',
    message: 'Rebooting for new kernel arguments',
    condition: ['test', '-e', REBOOT_NEEDED],
  },
};

export interface CloudConfig {
  /** For `write_files`. */
  files: NodeFile[];
  /** Its other keys. */
  commands: JsonObject;
}

/** `startedLater` are the units that the platform starts itself, once cloud-init has finished. */
export function cloudConfigOf(config: NodeConfig, machine: Machine, startedLater: readonly string[] = []): CloudConfig {
  const content = firstBootContent(config, machine);
  const { before, after } = keepAttributes(config.files);
  const early = [...before, ...(config.kernelArguments ? REBOOT_ONCE.bootcmd : [])];
  const late = [...after, ...activation(config, content, startedLater)];
  return {
    files: [...content.files, ...bootLoaderFiles(config), ...content.units.flatMap(unitFiles)],
    // The schema refuses an empty list.
    commands: {
      ...(late.length > 0 && { runcmd: late }),
      ...(early.length > 0 && { bootcmd: early }),
      ...(config.kernelArguments && { power_state: REBOOT_ONCE.power_state }),
    },
  };
}

/** cloud-init writes files after the boot has passed the services that read them, so these run them again, or a reboot does. */
function activation(config: NodeConfig, { files, units }: FilesAndUnits, startedLater: readonly string[]): string[][] {
  const systemctl = (words: string[], names: string[]): string[][] =>
    names.length > 0 ? [['systemctl', ...words, ...names]] : [];
  const named = (enabled: boolean | undefined): string[] =>
    units.filter((unit) => unit.enabled === enabled).map((unit) => unit.name);
  const startable = (names: string[]): string[] =>
    names.filter((unit) => !unit.includes('@.') && !startedLater.includes(unit));
  const switches = [...systemctl(['disable', '--now'], named(false)), ...systemctl(['enable'], named(true))];
  // containerd reads its files only as it starts. If it has not started yet, this does nothing.
  const runtime = systemctl(['try-restart', '--no-block'], startable(config.containerd ? ['containerd.service'] : []));
  if (config.kernelArguments) return [...switches, ...runtime, [SET_ARGUMENTS]];
  const allocations = [...new Set(config.hugePages?.map(({ size }) => allocationUnitName(size)))];
  // The kubelet counts huge pages only as it starts.
  const changed = new Set([...named(undefined), ...(allocations.length > 0 ? [KUBELET_UNIT] : [])]);
  return [
    ...(files.some(({ path }) => path === KEEP_RULES) ? [['systemd-tmpfiles', '--create', KEEP_RULES]] : []),
    ...(units.length > 0 ? [['systemctl', 'daemon-reload']] : []),
    ...systemctl(['restart'], config.kernelModules.length > 0 ? ['systemd-modules-load.service'] : []),
    ...systemctl(['restart'], config.sysctls.length > 0 ? ['systemd-sysctl.service'] : []),
    ...switches,
    ...runtime,
    ...systemctl(['restart'], allocations),
    // Waiting would hang on a unit that is ordered after cloud-init.
    ...systemctl(['try-restart', '--no-block'], startable([...changed])),
    ...systemctl(['restart', '--no-block'], startable(named(true).filter((unit) => !allocations.includes(unit)))),
  ];
}
