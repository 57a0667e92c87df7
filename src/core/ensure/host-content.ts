// Lists the files and units that a NodeConfig puts on a host, and finds paths that conflict.
import type { Release } from '../kubelet/release.ts';
import { describePosition, diagnose, type Diagnostic } from '../values/diagnostic.ts';
import { compareText } from '../values/json.ts';
import { kubeletFiles, type FilesAndUnits } from './kubelet-files.ts';
import {
  DEFAULT_MODE,
  HARDENED_MODE,
  type NodeConfig,
  type NodeFile,
  type NodeUnit,
  type Sourced,
} from './node-config.ts';
import { MODULES_FILE, SYSCTL_FILE, UNIT_FOLDER } from './host-layout.ts';

/** Everything in a config as the files and units of a systemd machine, sorted, with one entry for each unit. */
export function hostContent(config: NodeConfig, release: Release): FilesAndUnits {
  const { files, units } = allClaims(config, release);
  return {
    files: files.toSorted((a, b) => compareText(a.path, b.path)),
    units: combineUnits(units).sort((a, b) => compareText(a.name, b.name)),
  };
}

function allClaims(config: NodeConfig, release: Release): FilesAndUnits {
  const kubelet = kubeletFiles(config, release);
  return {
    files: [...kubelet.files, ...kernelFiles(config), ...config.files],
    units: [...kubelet.units, ...config.units],
  };
}

export function kernelFiles({ sysctls, kernelModules, kubeletService }: NodeConfig): NodeFile[] {
  const file = (path: string, items: Sourced[], lines: string[]): NodeFile[] =>
    items[0] ? [{ path, mode: 0o644, content: `${lines.join('\n')}\n`, origin: items[0].origin }] : [];
  const settings = sysctls
    .toSorted((a, b) => compareText(a.name, b.name))
    .map(({ name, value, mayFail }) => `${mayFail ? '-' : ''}${name} = ${value}`);
  // The last file wins, and "zz-" sorts after the names that images use, such as 99-k8s.conf and k8s.conf.
  const sysctlFile = kubeletService ? '/etc/sysctl.d/k8s.conf' : SYSCTL_FILE;
  return [
    ...file(sysctlFile, sysctls, settings),
    ...file(
      MODULES_FILE,
      kernelModules,
      kernelModules.map(({ name }) => name),
    ),
  ];
}

export function combineUnits(units: readonly NodeUnit[]): NodeUnit[] {
  const byName = new Map<string, NodeUnit>();
  for (const unit of units) {
    const earlier = byName.get(unit.name);
    byName.set(unit.name, {
      name: unit.name,
      origin: unit.origin,
      enabled: unit.enabled ?? earlier?.enabled,
      content: unit.content ?? earlier?.content,
      ...((unit.isHardened ?? earlier?.isHardened) && { isHardened: true }),
      dropIns: [...(earlier?.dropIns ?? []), ...unit.dropIns].sort((a, b) => compareText(a.name, b.name)),
    });
  }
  return [...byName.values()];
}

/** A unit and its drop-ins as files. */
export function unitFiles({ name, content, isHardened, dropIns, origin }: NodeUnit): NodeFile[] {
  const file = (path: string, text: string, isOnlyHardened = false): NodeFile => ({
    path: `${UNIT_FOLDER}/${path}`,
    mode: DEFAULT_MODE,
    content: text,
    origin,
    ...(isOnlyHardened && { mode: HARDENED_MODE, isOnlyHardened }),
  });
  return [
    ...(content === undefined ? [] : [file(name, content, isHardened)]),
    ...dropIns.map((dropIn) => file(`${name}.d/${dropIn.name}`, dropIn.content, dropIn.isHardened)),
  ];
}

/** Paths that two parts of a profile claim, and files that stand where another needs a folder. */
export function pathConflicts(config: NodeConfig, release: Release): Diagnostic[] {
  if (config.files.length === 0 && config.units.length === 0) return [];
  const { files, units } = allClaims(config, release);
  const diagnostics: Diagnostic[] = [];
  const report = (a: NodeFile, b: NodeFile, problem: string): void => {
    // The user's own entry is the one to change, so it is the one to point at.
    const [mine, other] = /^spec\.(files|units)/.test(b.origin.path) ? [b, a] : [a, b];
    const message = `${problem} (see ${other.origin.path} at ${describePosition(other.origin)}).`;
    diagnostics.push(
      diagnose('file-conflict', mine.origin, message, 'Choose another path, or amend a unit with dropIns.'),
    );
  };

  const claims = new Map<string, NodeFile>();
  for (const file of [...files, ...units.flatMap(unitFiles)]) {
    const earlier = claims.get(file.path);
    // The same entry listed twice is reported as a duplicate.
    const isRepeat = earlier?.origin.path.split('[')[0] === file.origin.path.split('[')[0];
    if (earlier && !isRepeat) report(earlier, file, `${file.path} is written twice`);
    claims.set(file.path, file);
  }
  for (const file of claims.values()) {
    for (let end = file.path.lastIndexOf('/'); end > 0; end = file.path.lastIndexOf('/', end - 1)) {
      const parent = claims.get(file.path.slice(0, end));
      if (parent) report(file, parent, `${parent.path} is a file, but ${file.path} needs it as a folder`);
    }
  }
  return diagnostics;
}
