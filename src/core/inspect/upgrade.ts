// What a later kubelet would make of the files and flags that nodes will next start with.
import { CONFIG_FILE, FLAGS_FILE, OWN_FOLDER } from '../ensure/host-layout.ts';
import { withValue } from '../formats/located.ts';
import { checkKubelet } from '../kubelet/check-kubelet.ts';
import { CONFIG_HEADER } from '../kubelet/decode.ts';
import { layerConfig, type KubeletSetup } from '../kubelet/layers.ts';
import { releaseOf, type Release } from '../kubelet/release.ts';
import { faultIdentity, remedyFor, withSpec } from '../kubelet/remedies.ts';
import { sameSetting } from '../kubelet/same-setting.ts';
import { adviceFor, type Advice } from '../kubelet/upgrade-advice.ts';
import { startOf, type Diagnostic } from '../values/diagnostic.ts';
import { compareText, getAt, leaves, setAt, type JsonObject } from '../values/json.ts';
import type { Minor } from '../values/version.ts';
import type { SurveyedNode } from './node.ts';
import { CONFIGZ, factsKey, type Facts } from './reading.ts';
import { ownersPath } from './set-by.ts';

export interface UpgradeFault extends Pick<Diagnostic, 'code' | 'severity' | 'effect' | 'message'>, Advice {
  /** Absent where no file is at fault, or none is known. */
  file?: string | undefined;
  nodes: string[];
}

export interface UpgradedNode {
  node: SurveyedNode;
  facts: Facts;
}

type NodeFault = Omit<UpgradeFault, 'nodes'>;

const NO_FILE = 'the machine';
const OWN_FILES = { config: startOf(CONFIG_FILE), flags: startOf(FLAGS_FILE) };

/** Errors first, and among them those that hit most nodes. */
export function upgradeFaults(nodes: readonly UpgradedNode[], version: Minor): UpgradeFault[] {
  const byFacts = new Map<string, NodeFault[]>();
  const faults = new Map<string, UpgradeFault>();
  for (const { node, facts } of nodes) {
    // A probe reports the binary on the disk, which may be the new one already.
    const running = node.kubeletVersion ?? facts.report.machine.kubeletVersion;
    const key = [running, JSON.stringify(facts.report.written), factsKey(facts, node)].join('\n');
    const brought = byFacts.get(key) ?? newFaults(facts, running, version);
    byFacts.set(key, brought);
    for (const found of brought) {
      const identity = [found.code, found.message, found.file, found.fix].join('\n');
      const fault = faults.get(identity) ?? { ...found, nodes: [] };
      if (fault.nodes.at(-1) !== node.name) fault.nodes.push(node.name);
      faults.set(identity, fault);
    }
  }
  return [...faults.values()].sort(
    (a, b) => compareText(a.severity, b.severity) || b.nodes.length - a.nodes.length || compareText(a.code, b.code),
  );
}

/** What the kubelet lives with today is not the upgrade's doing. */
function newFaults(facts: Facts, running: Minor, target: Minor): NodeFault[] {
  const { report } = facts;
  const machine = { ...report.machine, kubeletVersion: running };
  const setup = nextSetup(facts, releaseOf(running));
  const identify = (found: Diagnostic): string => `${found.file}\n${faultIdentity(found)}`;
  const present = new Set(checkKubelet(setup, machine, startOf(NO_FILE)).diagnostics.map(identify));
  const verdict = checkKubelet(setup, { ...machine, kubeletVersion: target }, startOf(NO_FILE));
  // A partial evictionHard is worded by each release's defaults, but no upgrade brings it about.
  const brought = verdict.diagnostics.filter(
    (found) => !present.has(identify(found)) && found.code !== 'partial-eviction',
  );
  return brought.map((found) => {
    const { code, severity, effect, message, fix } = found;
    const file = [NO_FILE, CONFIGZ].includes(found.file) ? undefined : ownersPath(found.file, report);
    const remedy = remedyFor(found, verdict, { setup, machine, target });
    const isOurs = file?.startsWith(`${OWN_FOLDER}/`) === true;
    const node = { rendered: report.rendered, supervisor: report.kubelet.supervisor?.name, running };
    return { code, severity, effect, message, file, ...adviceFor(remedy, { fix, isOurs, ...node, target }) };
  });
}

/** Our files count, and not the running process: a change that alters no value today restarts no kubelet. */
function nextSetup({ source, report: { kubelet, written } }: Facts, release: Release): KubeletSetup {
  const setup = written ? kubelet.base : kubelet.running;
  const chosen = source === 'configz' ? withoutDefaults(setup, release) : setup;
  return written ? withSpec(chosen, written, release, OWN_FILES) : chosen;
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
