// The files and preKubeadmCommands of a Cluster API bootstrap configuration.
import { KUBELET_UNIT } from '../../ensure/host-layout.ts';
import { allocationUnitName } from '../../ensure/huge-pages.ts';
import type { FilesAndUnits } from '../../ensure/kubelet-files.ts';
import type { Gap, NodeConfig, NodeFile } from '../../ensure/node-config.ts';
import { shellWord } from '../../ensure/script.ts';
import { toBase64 } from '../../formats/base64.ts';
import { gzipBase64 } from '../../formats/gzip.ts';
import { LIMITS, OWN_COMMAND } from '../../platforms/cluster-api/cluster-api-tables.ts';
import { formatMode } from '../../values/file-mode.ts';
import type { JsonObject } from '../../values/json.ts';
import { show } from '../../values/wording.ts';
import { KEEP_RULES } from '../first-boot.ts';

/** cloud-init runs Cluster API's cloud-config through Jinja. */
export const JINJA = /\{[{%#]/;
/** clusterctl and Flux substitute these in a manifest. */
const SUBSTITUTED = /\$[{$]/;
/** Cluster API puts a path into its cloud-config without quotes. */
const BREAKS_PLAIN_YAML = /: | #|[: ]$|[\p{C}\u2028\u2029]/u;

/** `undefined` for a file that Cluster API cannot carry, which is then a gap. Ignition takes no gzip. */
export function fileEntry(file: NodeFile, isIgnition: boolean, gaps: Gap[]): JsonObject | undefined {
  const { path, mode, content, origin } = file;
  const refuse = (problem: string, fix: string): undefined => {
    gaps.push({ name: 'files', message: `Cluster API cannot write ${show(path)}: ${problem}.`, fix, origin });
    return undefined;
  };
  if (JINJA.test(path) || BREAKS_PLAIN_YAML.test(path) || path.length > LIMITS.path) {
    return refuse('its path is too long, or would be read as YAML or Jinja', 'Choose a plainer path');
  }
  const entry = { path, permissions: formatMode(mode) };
  // The schema refuses an empty text.
  if (content === '') return entry;
  const forms: JsonObject[] = [
    ...(survivesAsText(content) ? [{ content }] : []),
    { encoding: 'base64', content: toBase64(content) },
    ...(isIgnition ? [] : [{ encoding: 'gzip+base64', content: gzipBase64(content) }]),
  ];
  const fitting = forms.find((form) => (form.content as string).length <= LIMITS.content);
  if (fitting) return { ...entry, ...fitting };
  const fix = "Put it in the image, or in a Secret that the object's own files name with contentFrom";
  return refuse(`it takes more than the ${LIMITS.content} characters that a file may have`, fix);
}

/** Cluster API puts the text into a `|` block, which ends in exactly one line break. */
function survivesAsText(text: string): boolean {
  return /^[!-~][ -~\t\n]*$/.test(text) && /\S\n$/.test(text) && !JINJA.test(text) && !SUBSTITUTED.test(text);
}

/** The files are written after the boot has passed the services that read them. kubeadm itself starts the kubelet. */
export function commandsFor(config: NodeConfig, { files, units }: FilesAndUnits): string[] {
  const systemctl = (verb: string, names: string[]): string[] =>
    names.length > 0 ? [`systemctl ${verb} ${names.map(word).join(' ')}`] : [];
  const named = (enabled: boolean | undefined): string[] =>
    units.filter((unit) => unit.enabled === enabled).map(({ name }) => name);
  const allocations = [...new Set(config.hugePages?.map(({ size }) => allocationUnitName(size)))];
  const startable = (names: string[]): string[] =>
    names.filter((name) => !name.includes('@.') && name !== KUBELET_UNIT && !allocations.includes(name));
  // kubeadm fails if the runtime is restarting as it starts, so these are waited for.
  const isRuntime = (name: string): boolean => ['containerd.service', 'crio.service'].includes(name);
  const changed = [...named(undefined), ...(config.containerd ? ['containerd.service'] : [])];
  const others = (names: string[]): string[] => startable(names).filter((name) => !isRuntime(name));
  const commands = [
    ...(files.some(({ path }) => path === KEEP_RULES) ? [`systemd-tmpfiles --create ${KEEP_RULES}`] : []),
    ...(units.length > 0 ? ['systemctl daemon-reload'] : []),
    ...systemctl('restart', config.kernelModules.length > 0 ? ['systemd-modules-load.service'] : []),
    ...systemctl('restart', config.sysctls.length > 0 ? ['systemd-sysctl.service'] : []),
    ...systemctl('disable --now', named(false)),
    ...systemctl('enable', named(true)),
    ...systemctl('try-restart', [...new Set(changed.filter(isRuntime))]),
    ...systemctl('restart', [...named(true).filter(isRuntime), ...allocations]),
    // Waiting would hang on a unit that is ordered after cloud-init.
    ...systemctl('try-restart --no-block', others(changed)),
    ...systemctl('restart --no-block', others(named(true))),
  ];
  return commands.map((command) => command + OWN_COMMAND);
}

function word(name: string): string {
  return /^\w[\w.@:-]*$/.test(name) ? name : shellWord(name);
}
