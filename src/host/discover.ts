// Reads the facts of a host that planning needs.
import { STATE_PATH } from '../core/ensure/host-layout.ts';
import { layerConfig } from '../core/kubelet/layers.ts';
import { releaseOf } from '../core/kubelet/release.ts';
import type { Entry, HostFacts, SeenExposure, UnitState } from '../core/change/facts.ts';
import { emptyState, parseState, RESCUE_COMMAND, type HostState } from '../core/change/host-state.ts';
import { migrateState } from '../core/change/migrate-state.ts';
import { SOLE_ACTOR, UNCLAIMED, type Actor } from '../core/change/owners.ts';
import { refusalOfHost } from '../core/change/refused-platforms.ts';
import { sysctlPath } from '../core/change/steps.ts';
import type { Runtime } from '../core/values/machine.ts';
import { discoverContainerd, filesOn } from './containerd.ts';
import { readExposure } from './exposure.ts';
import { podMemory, readHardware, supplyOf } from './hardware.ts';
import { Refusal, type Host } from './host.ts';
import { discoverKubelet } from './kubelet.ts';
import { readPlatform } from './platform.ts';
import { servicesOn } from './services.ts';

/** Reads a host, and changes nothing. */
export function discover(host: Host, actor: Actor = SOLE_ACTOR): HostFacts {
  refuseUnsuitablePlatform(host);
  const { version, ...kubelet } = discoverKubelet(host);
  const effective = layerConfig(kubelet.running, releaseOf(version));
  const { containerRuntimeEndpoint: endpoint, cgroupRoot } = effective.config;
  const runtime = runtimeAt(typeof endpoint === 'string' ? endpoint : '');
  const entry = readingOnce(host);
  const files = { ...filesOn(host), entry };
  const containerd = runtime === 'containerd' ? discoverContainerd(host, effective, files) : undefined;
  let exposure: SeenExposure | undefined;
  return {
    machine: {
      kubeletVersion: version,
      runtime,
      ...readHardware(host),
    },
    kubelet,
    state: readState(host, entry, actor),
    actor,
    kernelArguments: (host.read('/proc/cmdline') ?? '').trim().split(/\s+/),
    platform: readPlatform(host),
    services: servicesOn(host),
    canonical: (path) => host.canonical(path),
    ...files,
    sysctl: (name) => host.read(sysctlPath(name))?.trim().replace(/\s+/g, ' '),
    unit: (name) => unitState(host, name),
    isModuleLoaded: (name) => isModuleLoaded(host, name),
    supply: (signal, rootDir) => supplyOf(host, signal, rootDir),
    podMemory: () => podMemory(host, typeof cgroupRoot === 'string' ? cgroupRoot : ''),
    containerd: () => containerd,
    exposure: () => (exposure ??= readExposure(host, kubelet, effective)),
  };
}

/** Runs none of the host's programs, since such a host may not even have a shell. */
export function refuseUnsuitablePlatform(host: Host): void {
  const release = host.read('/etc/os-release') ?? host.read('/usr/lib/os-release') ?? '';
  const system = /^ID=["']?([\w.-]+)/m.exec(release)?.[1] ?? '';
  const refusal = refusalOfHost({ system, exists: (path) => host.stat(path) !== undefined });
  if (refusal !== undefined) throw new Refusal(refusal);
}

/** One plan rests on one view of each file, whoever writes to it meanwhile. */
function readingOnce(host: Host): HostFacts['entry'] {
  const entries = new Map<string, Entry | undefined>();
  return (path) => {
    if (!entries.has(path)) entries.set(path, host.entry(path));
    return entries.get(path);
  };
}

function runtimeAt(endpoint: string): Runtime {
  if (endpoint.includes('crio')) return 'cri-o';
  return endpoint.includes('dockerd') ? 'docker' : 'containerd';
}

function readState(host: Host, entry: HostFacts['entry'], actor: Actor): HostState {
  if (!host.stat(STATE_PATH)) return emptyState();
  const state = parseState(host.read(STATE_PATH) ?? '');
  if (typeof state === 'string') throw new Refusal(`${state}. To start afresh, run on the node: ${RESCUE_COMMAND}`);
  return state.version === 1 ? migrateState(state, entry, actor.hasApplied ? actor.id : UNCLAIMED) : state;
}

function unitState(host: Host, name: string): UnitState {
  const answer = (question: string): string => host.run('systemctl', question, '--', name).stdout.trim();
  const enablement = answer('is-enabled');
  const isStatic = ['static', 'alias', 'indirect', 'generated'].includes(enablement);
  return {
    // A static unit cannot be disabled, so it counts as enabled.
    enabled: enablement === 'enabled' || isStatic,
    isStatic,
    active: ['active', 'activating', 'reloading'].includes(answer('is-active')),
  };
}

/** A module that is built in may have no folder under /sys. */
function isModuleLoaded(host: Host, name: string): boolean {
  const spelt = (text: string): string => text.replaceAll('-', '_');
  if (host.stat(`/sys/module/${spelt(name)}`)) return true;
  const kernel = host.read('/proc/sys/kernel/osrelease')?.trim();
  return spelt(host.read(`/lib/modules/${kernel}/modules.builtin`) ?? '').includes(`/${spelt(name)}.ko`);
}
