// A host as a report and its applied profiles suggest it to be, for `assess` to work on from afar.
import { CONFIG_FILE, FLAGS_FILE } from '../ensure/host-layout.ts';
import { locatedAt } from '../formats/located.ts';
import { formatRules, removalRules } from '../kubelet/override.ts';
import { startOf } from '../values/diagnostic.ts';
import type { Report } from '../rollout/report/report.ts';
import { assess } from '../change/assess.ts';
import type { Entry, HostFacts, Observation, PlatformFacts } from '../change/facts.ts';
import { bytesOf, pageResource } from '../change/kernel/page-pools.ts';
import { PAGE_KILOBYTES } from '../ensure/tuning/plan.ts';
import { emptyState } from '../change/host-state.ts';
import { RUNTIME_UNITS } from '../values/machine.ts';
import type { Transaction } from '../change/steps.ts';
import type { Profile } from '../profile/profile.ts';
import { parseQuantity } from '../values/quantity.ts';
import { viewOf } from '../inspect/containerd.ts';
import type { Facts } from '../inspect/reading.ts';
import type { Entries, SimulatedContainerd } from './simulated-containerd.ts';

/** Stands for a sysctl's value, which no report holds. */
const AS_FOUND = 'as found';
const NO_PODS: Observation = { labels: {}, allocatable: {}, isReady: true, pressures: [], pods: [] };

const PLAIN_PLATFORM: PlatformFacts = { storage: [], hasSwap: false, failedTuning: [] };

interface Simulation {
  facts: Facts;
  applied: readonly Profile[];
  wanted: readonly Profile[];
  /** The Node's. */
  capacity: Readonly<Record<string, string>>;
  containerd: SimulatedContainerd | undefined;
}

/** What cannot be seen is taken to need the change, and to allow it. The node's agent has the last word. */
export function simulatedHost({ facts, applied, wanted, capacity, containerd }: Simulation): HostFacts {
  const { report } = facts;
  const diskCapacity = parseQuantity(capacity['ephemeral-storage'] ?? '');
  const platform = withPools(withBootLoader(facts), capacity, wanted);
  const entries: Entries = new Map([...renderedFiles(report), ...(containerd?.asFound.entries ?? [])]);
  const units = [...applied, ...wanted].flatMap(({ spec }) => spec.value.units ?? []);
  const asFound: HostFacts = {
    machine: report.machine,
    kubelet: report.kubelet,
    ...kernelAsFound(report.kernelArguments, platform),
    state: emptyState(),
    ...filesOf(entries),
    ...(containerd?.services && { services: containerd.services }),
    sysctl: () => AS_FOUND,
    unit(name) {
      const isRuntime = RUNTIME_UNITS[report.machine.runtime].includes(name);
      const isOn = isRuntime || units.some((unit) => unit.name === name && unit.enabled === false);
      return { enabled: isOn, active: isOn };
    },
    // A container is refused only a module that is not loaded yet, which no report shows.
    isModuleLoaded: () => report.platform?.container !== undefined,
    supply: (signal) =>
      signal === 'nodefs.available' && diskCapacity ? { capacity: diskCapacity, available: diskCapacity } : undefined,
    podMemory: () => 0n,
    containerd: () => containerd?.asFound.daemon,
  };
  const earlier = applied.length > 0 ? assess(applied, asFound, NO_PODS, 'possible').transaction : undefined;
  const replayed = withEdits(entries, earlier?.files ?? []);
  const present = containerd?.present(replayed);
  return {
    ...(earlier ? after(earlier, asFound) : asFound),
    kernelArguments: report.kernelArguments,
    platform,
    ...filesOf(present?.entries ?? replayed),
    containerd: () => present?.daemon,
  };
}

/** `/configz` shows neither boot loader nor kernel, so both are taken to suit, and to have no arguments of ours. */
function withBootLoader({ source, report: { platform } }: Facts): PlatformFacts | undefined {
  if (source !== 'configz') return platform;
  return { ...PLAIN_PLATFORM, ...platform, isRealTime: true, boot: { loader: 'grub', base: [], kept: [], found: [] } };
}

/** No report says what the pools of huge pages held before our profiles. Most machines start with none. */
function kernelAsFound(
  running: readonly string[],
  platform: PlatformFacts | undefined,
): Pick<HostFacts, 'kernelArguments' | 'platform'> {
  const { boot, pagePools } = platform ?? {};
  const { kept = [], found = [] } = boot ?? {};
  return {
    kernelArguments: [...running.filter((word) => !kept.includes(word)), ...found],
    platform: platform && {
      ...platform,
      boot: boot && { ...boot, kept: found },
      pagePools: pagePools?.map((pool) => ({ ...pool, count: 0 })),
    },
  };
}

/** Where only the Node has been read, its capacity gives the counts. All pages are taken to be on NUMA node 0. */
function withPools(
  platform: PlatformFacts | undefined,
  capacity: Simulation['capacity'],
  wanted: readonly Profile[],
): PlatformFacts | undefined {
  const pages = wanted.flatMap(({ spec: { value } }) => [
    ...(value.hugepages ?? []),
    ...(value.tuning?.hugepages?.pages ?? []),
  ]);
  if (platform?.pagePools || pages.length === 0) return platform;
  const nodes = new Set([undefined, 0, ...pages.map(({ node }) => node)]);
  const pagePools = Object.values(PAGE_KILOBYTES).flatMap((kilobytes) => {
    const bytes = parseQuantity(capacity[pageResource(kilobytes)] ?? '0') ?? 0n;
    const count = Number(bytes / bytesOf(kilobytes));
    return [...nodes].map((node) => ({ kilobytes, node, count: node ? 0 : count }));
  });
  return { ...PLAIN_PLATFORM, ...platform, pagePools };
}

function filesOf(entries: Entries): Pick<HostFacts, 'entry' | 'list'> {
  const { entry, list } = viewOf(entries);
  return { entry: (path) => (path.startsWith('/sys/fs/cgroup/') ? { kind: 'folder' } : entry(path)), list };
}

function withEdits(entries: Entries, edits: Transaction['files']): Entries {
  const edited = new Map(entries);
  for (const { path, source } of edits) {
    edited.set(path, source && ('copyOf' in source ? entries.get(source.copyOf) : { kind: 'file', ...source }));
  }
  return edited;
}

function after({ sysctls, units, modules, state }: Transaction, host: HostFacts): HostFacts {
  return {
    ...host,
    state,
    sysctl: (name) => sysctls.find((edit) => edit.name === name)?.to ?? AS_FOUND,
    unit: (name) => units.find((edit) => edit.name === name)?.to ?? host.unit(name),
    isModuleLoaded: (name) => modules.includes(name) || host.isModuleLoaded(name),
  };
}

function renderedFiles({ rendered }: Report): Map<string, Entry> {
  if (!rendered) return new Map();
  const file = (content: string): Entry => ({ kind: 'file', content, mode: 0o644 });
  const rules = Object.entries(rendered.flags).map(([name, text]) => `add --${name}=${text}\n`);
  const removals = formatRules(removalRules(locatedAt(rendered, startOf(FLAGS_FILE))));
  return new Map([
    [CONFIG_FILE, file(JSON.stringify(rendered.config))],
    [FLAGS_FILE, file(removals + rules.join(''))],
  ]);
}
