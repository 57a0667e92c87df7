// What a change must not do to the kubelet's and the runtime's own services.
import { KUBELET_UNIT } from '../../ensure/host-layout.ts';
import { readToml } from '../../formats/toml.ts';
import { parseUnit } from '../../formats/unit.ts';
import { diagnose, startOf, type Diagnostic } from '../../values/diagnostic.ts';
import { daemonOf } from '../containerd/containerd-files.ts';
import type { Wanted } from '../edits.ts';
import type { HostFacts } from '../facts.ts';
import type { WantedFile } from '../files/file-edits.ts';
import { RESCUE_COMMAND } from '../host-state.ts';
import { CONTAINERD_UNIT, runtimeUnitsOf } from './runtime-units.ts';
import { readBy } from './service-inputs.ts';
import { textOf } from '../files/shared-files.ts';
import { shapesUnit, unitFileAt } from './unit-paths.ts';

/** With any other KillMode, stopping containerd's unit ends the shims that hold the containers. */
export const SPARES_CONTAINERS = ['process', 'none'];
const CONTAINERD_FOLDERS = { root: '/var/lib/containerd', state: '/run/containerd' };
const SPARE_THEM = 'On the node, give that unit KillMode=process by a drop-in, and run: systemctl daemon-reload';
const RENDER_IT = 'Give it to new nodes instead, with nodetailor render.';

/** A unit is known by its aliases too, and an empty unit file masks it. */
export function disabledServices({ units, files }: Wanted, host: HostFacts): Diagnostic[] {
  const disabled = units.filter(({ enabled }) => enabled === false);
  const masked = files.flatMap(({ path, content, origin }) => {
    const file = content.trim() === '' ? unitFileAt(path) : undefined;
    return file && !file.isDropIn ? [{ name: file.name, origin }] : [];
  });
  if (disabled.length + masked.length === 0) return [];
  const vital = [KUBELET_UNIT, ...runtimeUnitsOf(host)].flatMap(
    (unit) => host.services?.inputsOf(unit)?.names ?? [unit],
  );
  const refuse = (found: typeof masked, state: string, fix: string): Diagnostic[] =>
    found
      .filter(({ name }) => vital.includes(name))
      .map(({ name, origin }) =>
        diagnose('stops-node-service', origin, `With ${name} ${state}, the node could start no pod.`, fix),
      );
  return [
    ...refuse(disabled, 'stopped or disabled', 'Remove enabled: false from that unit.'),
    ...refuse(masked, 'masked by an empty unit file', 'Remove that file from the profile.'),
  ];
}

/** The agent is one of the containers, so such a restart could be neither verified nor undone. */
export function lostContainers(restarted: readonly string[], written: WantedFile[], host: HostFacts): Diagnostic[] {
  const refusals = restarted.flatMap((unit) => {
    const reason = host.services?.inputsOf(unit)?.killsContainers;
    if (reason === undefined) return [];
    const message = `This change restarts ${unit}, which would end every container on the node: ${reason}.`;
    const otherwise = unit === CONTAINERD_UNIT ? SPARE_THEM : `Drain the node, and run on it: ${RESCUE_COMMAND}`;
    const fix = written.length > 0 ? RENDER_IT : otherwise;
    return [diagnose('needs-new-node', written[0]?.origin ?? startOf(unit), message, fix)];
  });
  if (!restarted.includes(CONTAINERD_UNIT)) return refusals;
  return [...refusals, ...written.flatMap((file) => [...killsShims(file), ...movesContainerd(file, host)])];
}

function killsShims({ path, content, origin }: WantedFile): Diagnostic[] {
  if (!shapesUnit(path, CONTAINERD_UNIT)) return [];
  const set = parseUnit(content).findLast(({ section, key }) => section === 'Service' && key === 'KillMode');
  const isWholeUnit = unitFileAt(path)?.isDropIn === false;
  if (set ? SPARES_CONTAINERS.includes(set.value) : !isWholeUnit) return [];
  const message = `With ${path}, each restart of containerd would end every container on the node.`;
  return [diagnose('stops-node-service', origin, message, 'Set KillMode=process under [Service].')];
}

/** For a daemon that does not say which release it is, so that its files cannot be loaded as it loads them. */
function movesContainerd({ path, content, origin }: WantedFile, host: HostFacts): Diagnostic[] {
  if (daemonOf(host)) return [];
  if (!path.endsWith('.toml') || readBy(CONTAINERD_UNIT, [path], host).length === 0) return [];
  const [before, after] = [textOf(host.entry(path)), content].map((text) => readToml({ file: path, text }, [])?.value);
  // From afar the present file is unknown. One that does not parse is not what the daemon runs with.
  if (!host.canonical || !before || !after) return [];
  return Object.entries(CONTAINERD_FOLDERS).flatMap(([key, usual]) => {
    const folderIn = (config: typeof before): string =>
      ((typeof config[key] === 'string' && config[key]) || usual).replace(/\/+$/, '');
    if (folderIn(before) === folderIn(after)) return [];
    const message = `${path} moves containerd's ${key} from ${folderIn(before)} to ${folderIn(after)}, so it would lose track of the running containers.`;
    return [diagnose('needs-new-node', origin, message, RENDER_IT)];
  });
}
