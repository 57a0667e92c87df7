// containerd's configuration, as files of its own and inside profiles, checked as the layers of one node.
import { parse } from 'smol-toml';
import { asksForDriver } from '../containerd/cgroup-driver.ts';
import { judgeConfig, namesCgroupDriver, type JudgeOptions, type KubeletDriver } from '../containerd/rules.ts';
import { CRI_IMAGES, CRI_RUNTIME } from '../containerd/names.ts';
import type { Finding } from '../containerd/finding.ts';
import { parseContainerdVersion } from '../containerd/versions.ts';
import type { Located } from '../formats/located.ts';
import type { EffectiveConfig } from '../kubelet/layers.ts';
import { CODES } from '../values/codes.ts';
import { diagnose, startOf, type Diagnostic } from '../values/diagnostic.ts';
import { getAt, keysOf, type Json, type JsonObject, type Path } from '../values/json.ts';
import type { Machine } from '../values/machine.ts';
import { show } from '../values/wording.ts';
import { reportAt, type Fault } from './content/embedded.ts';
import { OTHER_RUNTIME_FIX } from './content/node-services.ts';

export interface Layer {
  config: JsonObject;
  text: string;
  options: JudgeOptions;
  report(fault: Fault, path: Path): Diagnostic;
}

export interface Surroundings {
  machine: Machine;
  release?: string | undefined;
  kubelet?: KubeletDriver | undefined;
}

/** Finding a position takes time, and a large file of the wrong kind has a fault on every line. */
const MOST_REPORTED = 200;
const DROP_IN = /\.d[\\/][^\\/]+$|(^|[\\/])\d\d-[^\\/]+$/;

export function readContainerdVersion(text: string | undefined, diagnostics: Diagnostic[]): string | undefined {
  if (text === undefined || parseContainerdVersion(text)) return text;
  const message = `${show(text)} is not a version of containerd.`;
  diagnostics.push(diagnose('invalid-value', startOf('--containerd-version'), message, 'Write a version such as 1.7.'));
  return undefined;
}

/** `name` is the file's path, which tells a drop-in from a main file. */
export function fileLayer(name: string, document: Located<JsonObject>, text: string): Layer {
  const { imports, version } = document.value;
  const isDropIn = DROP_IN.test(name);
  const config = isDropIn && version === undefined ? withImpliedVersion(document.value) : document.value;
  const options = { isPartial: isDropIn || (Array.isArray(imports) && imports.length > 0) };
  return { config, text, options, report: (fault, path) => reportAt(document.at(path), fault) };
}

/** An import with no version has the main file's, which its names suggest. */
export function withImpliedVersion(config: JsonObject): JsonObject {
  const names = keysOf(config.plugins);
  if (names.includes(CRI_RUNTIME) || names.includes(CRI_IMAGES)) return { ...config, version: 3 };
  return names.some((name) => name.includes('.')) ? { ...config, version: 2 } : config;
}

/** The default counts only if the kubelet's own main file is in sight. */
export function kubeletDriver(
  effective: EffectiveConfig,
  machine: Machine,
  isWhole: boolean,
): KubeletDriver | undefined {
  const { cgroupDriver: name } = effective.config;
  const isWritten = effective.originOf(['cgroupDriver']).layer !== 'default';
  if ((name !== 'systemd' && name !== 'cgroupfs') || !(isWritten || isWhole)) return undefined;
  const asksRuntime = asksForDriver(effective.config, machine.kubeletVersion);
  return { name, isWritten, asksRuntime };
}

/** A later layer overrides an earlier one, so only the one that decides the cgroup driver answers for it. */
export function checkLayers(layers: readonly Layer[], { machine, release, kubelet }: Surroundings): Diagnostic[] {
  const isRuntime = machine.runtime === 'containerd';
  const naming = kubelet && layers.findLast(({ config }) => namesCgroupDriver(config));
  const deciding = naming ?? layers.findLast(({ options }) => !options.isPartial);
  return layers.flatMap((layer) => {
    const options = { ...layer.options, release, isFloat: floatsOf(layer.text) };
    const findings = judgeConfig(layer.config, {
      ...options,
      kubelet: isRuntime && layer === deciding ? kubelet : undefined,
    });
    return errorsFirst(findings)
      .slice(0, MOST_REPORTED)
      .flatMap((finding) => {
        if (finding.code !== 'stops-node-service') return layer.report(finding, finding.path);
        return isRuntime ? layer.report(withOtherRuntime(finding), finding.path) : [];
      });
  });
}

function errorsFirst(findings: readonly Finding[]): Finding[] {
  const isWarning = ({ code, warnOnly }: Finding): number =>
    Number(warnOnly === true || CODES[code].outcome === 'warning');
  return findings.toSorted((a, b) => isWarning(a) - isWarning(b));
}

function withOtherRuntime(finding: Finding): Fault {
  return { ...finding, fix: `${finding.fix} ${OTHER_RUNTIME_FIX}` };
}

/** With integers read as bigint, what is left as a number was written as a float. The text is known to parse. */
function floatsOf(text: string): (path: Path) => boolean {
  const typed = parse(text.replace(/^\uFEFF/, ''), { integersAsBigInt: true }) as Json;
  return (path) => typeof getAt(typed, path) === 'number';
}
