// The `cloud-init` target.
import { unitFiles } from '../ensure/host-content.ts';
import { KUBELET_UNIT } from '../ensure/host-layout.ts';
import { allocationUnitName } from '../ensure/huge-pages.ts';
import type { FilesAndUnits } from '../ensure/kubelet-files.ts';
import type { NodeConfig, NodeFile } from '../ensure/node-config.ts';
import { writeYaml } from '../formats/yaml-write.ts';
import type { JsonObject } from '../values/json.ts';
import { bootLoaderFiles, REBOOT_NEEDED, SET_ARGUMENTS } from './boot-loader.ts';
import { documentMode, firstBootContent, KEEP_RULES } from './first-boot.ts';
import { keepAttributes } from './keep-attributes.ts';
import type { Target } from './target.ts';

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

/** In multi-part user data, our lists would otherwise replace those of the parts before, such as their join command. */
const KEEP_EARLIER_PARTS = 'list(append)+dict(no_replace,recurse_list)+str()';

export const renderCloudInit: Target = (config, machine, { name }) => {
  const content = firstBootContent(config, machine);
  const files = [...content.files, ...bootLoaderFiles(config), ...content.units.flatMap(unitFiles)];
  const { before, after } = keepAttributes(config.files);
  const early = [...before, ...(config.kernelArguments ? REBOOT_ONCE.bootcmd : [])];
  const commands = [...after, ...activation(config, content)];
  // The schema refuses an empty list.
  const document = {
    merge_how: KEEP_EARLIER_PARTS,
    ...(files.length > 0 && { write_files: files.map(fileEntry) }),
    ...(commands.length > 0 && { runcmd: commands }),
    ...(early.length > 0 && { bootcmd: early }),
    ...(config.kernelArguments && { power_state: REBOOT_ONCE.power_state }),
  };
  const text = `#cloud-config\n${writeYaml(document)}`;
  return {
    files: [{ path: `${name}.cloud-config.yaml`, mode: documentMode(files), content: text }],
    gaps: [],
    notes: config.kernelArguments
      ? ['The machine reboots once, and its kubelet cannot start before that: join the cluster afterwards.']
      : [],
  };
};

function fileEntry({ path, mode, content }: NodeFile): JsonObject {
  return { path, permissions: mode.toString(8).padStart(4, '0'), content };
}

/** cloud-init writes files after the boot has passed the services that read them, so these run them again, or a reboot does. */
function activation(config: NodeConfig, { files, units }: FilesAndUnits): string[][] {
  const systemctl = (words: string[], names: string[]): string[][] =>
    names.length > 0 ? [['systemctl', ...words, ...names]] : [];
  const named = (enabled: boolean | undefined): string[] =>
    units.filter((unit) => unit.enabled === enabled).map((unit) => unit.name);
  const startable = (names: string[]): string[] => names.filter((unit) => !unit.includes('@.'));
  const switches = [...systemctl(['disable', '--now'], named(false)), ...systemctl(['enable'], named(true))];
  // containerd reads its files only as it starts. If it has not started yet, this does nothing.
  const runtime = systemctl(['try-restart', '--no-block'], config.containerd ? ['containerd.service'] : []);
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
