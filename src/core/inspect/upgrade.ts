// What a later kubelet would make of the files and flags that nodes run with today.
import { withValue } from '../formats/located.ts';
import { checkKubelet } from '../kubelet/check-kubelet.ts';
import { CONFIG_HEADER } from '../kubelet/decode.ts';
import { layerConfig, type KubeletSetup } from '../kubelet/layers.ts';
import { releaseOf, type Release } from '../kubelet/release.ts';
import { sameSetting } from '../kubelet/same-setting.ts';
import { startOf, type Diagnostic } from '../values/diagnostic.ts';
import { compareText, getAt, leaves, setAt, type JsonObject } from '../values/json.ts';
import type { Minor } from '../values/version.ts';
import type { Inspected } from './groups.ts';
import { CONFIGZ, factsKey, type Facts } from './reading.ts';
import { ownersPath } from './set-by.ts';

export interface UpgradeFault extends Pick<Diagnostic, 'code' | 'severity' | 'effect' | 'message' | 'fix'> {
  /** Absent where no file is at fault, or none is known. */
  file?: string | undefined;
  nodes: string[];
}

const NO_FILE = 'the machine';

/** Errors first, and among them those that hit most nodes. */
export function upgradeFaults(inspected: readonly Inspected[], version: Minor): UpgradeFault[] {
  const byFacts = new Map<string, Diagnostic[]>();
  const faults = new Map<string, UpgradeFault>();
  for (const { node, facts } of inspected) {
    // A probe reports the binary on the disk, which may be the new one already.
    const running = node.kubeletVersion ?? facts.report.machine.kubeletVersion;
    const key = `${running} ${factsKey(facts, node)}`;
    if (!byFacts.has(key)) byFacts.set(key, newFaults(facts, running, version));
    for (const { code, severity, effect, message, fix, file: source } of byFacts.get(key)!) {
      const file = [NO_FILE, CONFIGZ].includes(source) ? undefined : ownersPath(source, facts.report);
      const identity = [code, message, file].join('\n');
      const fault = faults.get(identity) ?? { code, severity, effect, message, fix, file, nodes: [] };
      if (fault.nodes.at(-1) !== node.name) fault.nodes.push(node.name);
      faults.set(identity, fault);
    }
  }
  return [...faults.values()].sort(
    (a, b) => compareText(a.severity, b.severity) || b.nodes.length - a.nodes.length || compareText(a.code, b.code),
  );
}

/** What the kubelet lives with today is not the upgrade's doing. */
function newFaults({ source, report }: Facts, running: Minor, kubeletVersion: Minor): Diagnostic[] {
  const { kubelet } = report;
  const machine = { ...report.machine, kubeletVersion: running };
  const setup =
    source === 'configz' ? withoutDefaults(kubelet.running, releaseOf(machine.kubeletVersion)) : kubelet.running;
  const identify = ({ code, severity, file, message }: Diagnostic): string =>
    [code, severity, file, message.replace(/^Kubelet 1\.\d+/, '')].join('\n');
  const present = new Set(checkKubelet(setup, machine, startOf(NO_FILE)).diagnostics.map(identify));
  const { diagnostics } = checkKubelet(setup, { ...machine, kubeletVersion }, startOf(NO_FILE));
  // A partial evictionHard is worded by each release's defaults, but no upgrade brings it about.
  return diagnostics.filter((found) => !present.has(identify(found)) && found.code !== 'partial-eviction');
}

/** `/configz` spells out every default, and a default that a later kubelet drops or changes is no fault. */
function withoutDefaults({ file }: KubeletSetup, release: Release): KubeletSetup {
  const defaults = layerConfig({ file: withValue(file!, CONFIG_HEADER), flags: [] }, release).config;
  const chosen: JsonObject = {};
  for (const [path, value] of leaves(file!.value as JsonObject)) {
    const isDefault = path[0] !== 'evictionHard' && sameSetting(path, value, getAt(defaults, path), release);
    if (!isDefault) setAt(chosen, path, value);
  }
  return { file: withValue(file!, { ...chosen, ...CONFIG_HEADER }), flags: [] };
}
