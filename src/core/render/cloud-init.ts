import { unitFiles } from '../ensure/host-content.ts';
import type { FilesAndUnits } from '../ensure/kubelet-files.ts';
import type { NodeConfig, NodeFile } from '../ensure/node-config.ts';
import { writeYaml } from '../formats/yaml-write.ts';
import type { JsonObject } from '../values/json.ts';
import { documentMode, firstBootContent, KEEP_RULES } from './first-boot.ts';
import type { Target } from './target.ts';

export const renderCloudInit: Target = (config, machine, name) => {
  const content = firstBootContent(config, machine);
  const files = [...content.files, ...content.units.flatMap(unitFiles)];
  const commands = activation(config, content);
  // The schema refuses an empty list.
  const document = {
    ...(files.length > 0 && { write_files: files.map(fileEntry) }),
    ...(commands.length > 0 && { runcmd: commands }),
  };
  const text = `#cloud-config\n${writeYaml(document)}`;
  return {
    files: [{ path: `${name}.cloud-config.yaml`, mode: documentMode(files), content: text }],
    gaps: [],
    notes: [],
  };
};

function fileEntry({ path, mode, content }: NodeFile): JsonObject {
  return { path, permissions: mode.toString(8).padStart(4, '0'), content };
}

/** cloud-init writes files after the boot has passed the services that read them, so these run them again. */
function activation(config: NodeConfig, { files, units }: FilesAndUnits): string[][] {
  const systemctl = (words: string[], names: string[]): string[][] =>
    names.length > 0 ? [['systemctl', ...words, ...names]] : [];
  const named = (enabled: boolean | undefined): string[] =>
    units.filter((unit) => unit.enabled === enabled).map((unit) => unit.name);
  const startable = (names: string[]): string[] => names.filter((unit) => !unit.includes('@.'));
  return [
    ...(files.some(({ path }) => path === KEEP_RULES) ? [['systemd-tmpfiles', '--create', KEEP_RULES]] : []),
    ...(units.length > 0 ? [['systemctl', 'daemon-reload']] : []),
    ...systemctl(['restart'], config.kernelModules.length > 0 ? ['systemd-modules-load.service'] : []),
    ...systemctl(['restart'], config.sysctls.length > 0 ? ['systemd-sysctl.service'] : []),
    ...systemctl(['disable', '--now'], named(false)),
    ...systemctl(['enable'], named(true)),
    // Waiting would hang on a unit that is ordered after cloud-init.
    ...systemctl(['try-restart', '--no-block'], startable(named(undefined))),
    ...systemctl(['restart', '--no-block'], startable(named(true))),
  ];
}
