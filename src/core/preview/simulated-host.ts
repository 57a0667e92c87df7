// A host as a report and its applied profiles suggest it to be, for `assess` to work on from afar.
import { CONFIG_FILE, FLAGS_FILE } from '../ensure/host-layout.ts';
import { CONTAINERD_HOSTS } from '../ensure/registries.ts';
import { MAIN_FILE } from '../containerd/names.ts';
import type { Report } from '../rollout/report.ts';
import { tomlString } from '../formats/toml.ts';
import { assess } from '../change/assess.ts';
import type { Entry, HostFacts, Observation } from '../change/facts.ts';
import type { RegistrySettings } from '../change/containerd-hosts.ts';
import { emptyState } from '../change/host-state.ts';
import { RUNTIME_UNITS } from '../values/machine.ts';
import type { Transaction } from '../change/steps.ts';
import type { Profile } from '../profile/profile.ts';
import type { Nanos } from '../values/quantity.ts';
import type { Facts } from '../inspect/reading.ts';

/** Stands for a sysctl's value, which no report holds. */
const AS_FOUND = 'as found';
const NO_PODS: Observation = { labels: {}, allocatable: {}, isReady: true, pressures: [], pods: [] };
const READS_MIRRORS: RegistrySettings = { version: '1.7.0', configPath: CONTAINERD_HOSTS, hasInlineMirrors: false };

interface Simulation {
  facts: Facts;
  applied: readonly Profile[];
  wanted: readonly Profile[];
  diskCapacity: Nanos | undefined;
}

/** What cannot be seen is taken to need the change, and to allow it. The node's agent has the last word. */
export function simulatedHost({ facts, applied, wanted, diskCapacity }: Simulation): HostFacts {
  const { source, report } = facts;
  const files = renderedFiles(report);
  const registry = source === 'configz' ? READS_MIRRORS : report.containerd;
  if (registry) files.set(MAIN_FILE, { kind: 'file', content: containerdConfig(registry), mode: 0o644 });
  const units = [...applied, ...wanted].flatMap(({ spec }) => spec.value.units ?? []);
  const asFound: HostFacts = {
    machine: report.machine,
    kubelet: report.kubelet,
    kernelArguments: report.kernelArguments,
    platform: report.platform,
    state: emptyState(),
    entry: (path) => (path.startsWith('/sys/fs/cgroup/') ? { kind: 'folder' } : files.get(path)),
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
    containerd: () =>
      registry && {
        version: registry.version,
        configFile: MAIN_FILE,
        unit: 'containerd.service',
        changedSinceStart: [],
      },
  };
  const earlier = applied.length > 0 ? assess(applied, asFound, NO_PODS, 'possible').transaction : undefined;
  return earlier ? after(earlier, asFound) : asFound;
}

function after({ files, sysctls, units, modules, state }: Transaction, host: HostFacts): HostFacts {
  const written = new Map<string, Entry | undefined>();
  for (const { path, source } of files) {
    written.set(path, source && ('copyOf' in source ? host.entry(source.copyOf) : { kind: 'file', ...source }));
  }
  return {
    ...host,
    state,
    entry: (path) => (written.has(path) ? written.get(path) : host.entry(path)),
    sysctl: (name) => sysctls.find((edit) => edit.name === name)?.to ?? AS_FOUND,
    unit: (name) => units.find((edit) => edit.name === name)?.to ?? host.unit(name),
    isModuleLoaded: (name) => modules.includes(name) || host.isModuleLoaded(name),
  };
}

function renderedFiles({ rendered }: Report): Map<string, Entry> {
  if (!rendered) return new Map();
  const file = (content: string): Entry => ({ kind: 'file', content, mode: 0o644 });
  const rules = Object.entries(rendered.flags).map(([name, text]) => `add --${name}=${text}\n`);
  return new Map([
    [CONFIG_FILE, file(JSON.stringify(rendered.config))],
    [FLAGS_FILE, file(rules.join(''))],
  ]);
}

function containerdConfig({ configPath, hasInlineMirrors }: RegistrySettings): string {
  const lines = [
    'version = 2',
    '[plugins."io.containerd.grpc.v1.cri".registry]',
    `config_path = ${tomlString(configPath)}`,
  ];
  return [...lines, ...(hasInlineMirrors ? ['mirrors = { inline = { endpoint = ["https://inline"] } }'] : [])].join(
    '\n',
  );
}
