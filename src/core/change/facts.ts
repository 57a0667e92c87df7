// What planning needs to know of a running node. `host/` and `kube/` supply it.
import type { KubeletSetup } from '../kubelet/layers.ts';
import type { Exposure } from './exposure.ts';
import type { JsonObject } from '../values/json.ts';
import type { Machine } from '../values/machine.ts';
import type { Nanos } from '../values/quantity.ts';
import type { Labels } from '../k8s/selector.ts';
import type { HostState } from './host-state.ts';
import type { PagePool } from './kernel/page-pools.ts';
import type { Pod } from '../k8s/pods.ts';

export interface Account {
  uid: number;
  gid: number;
}

/** What stands at a path. A link counts as itself, unless it leads to a folder; its mode and account are its target's. */
export type Entry = { digest?: string; account?: Account | undefined } & (
  { kind: 'file'; content: string; mode: number } | { kind: 'folder' | 'link' | 'special'; mode?: number }
);

export interface UnitState {
  enabled: boolean;
  active: boolean;
  /** systemctl can neither enable nor disable it, as when it has no [Install] section. */
  isStatic?: boolean;
}

export interface Supply {
  available: Nanos;
  capacity: Nanos;
}

/** A distribution that starts the kubelet itself. */
export interface Supervisor {
  name: 'k3s' | 'RKE2';
  unit: string;
}

export interface RunningKubelet {
  /** Absent if the kubelet has its own unit. */
  supervisor?: Supervisor | undefined;
  /** What it runs with now. */
  running: KubeletSetup;
  /** What it would run with if nothing of ours were there. */
  base: KubeletSetup;
  /** The files that make up `base`, including its units and environment files. */
  sources: string[];
  /** Those among them, and its binary, that have changed since it started. */
  changedSinceStart: string[];
  /** Those that were written since, where only the kubelet itself can tell whether their content changed. */
  writtenSinceStart?: string[] | undefined;
  isWrapped: boolean;
  /** The error with which it refused our settings, if the host has set them aside. */
  setAsideBecause: string | undefined;
}

/** How a path, and all that is under it, is stored. */
export interface Storage {
  path: string;
  isReadOnly: boolean;
  /** A reboot loses what is written there. */
  isVolatile: boolean;
}

/** What the boot loader would give the kernel at an ordinary boot. */
export interface BootFacts {
  /** Absent if it is neither GRUB with update-grub nor GRUB with BLS entries. */
  loader?: 'grub' | 'bls' | undefined;
  /** Why a one-time boot cannot be proved to work, as a clause about the node. */
  refusal?: string | undefined;
  /** The arguments that are not ours. Ours follow them. */
  base: string[];
  /** Ours. */
  kept: string[];
  /** Ours before any live change: those that `render` gave the machine. */
  found: string[];
  /** How many characters ours may have together. */
  room?: number | undefined;
}

export interface PlatformFacts {
  /** The longest path that fits counts. Where none does, the path is on a writable disk. */
  storage: Storage[];
  /** What runs the node, if it is a container. */
  container?: string | undefined;
  hasSwap: boolean;
  /** The tuning's units that have failed. */
  failedTuning: string[];
  /** Absent in the report of an older agent. */
  boot?: BootFacts | undefined;
  pagePools?: PagePool[] | undefined;
  /** As a CPU list. */
  offlineCpus?: string | undefined;
  /** The running kernel is a real-time one. */
  isRealTime?: boolean | undefined;
}

export interface ServiceInputs {
  /** Its name and its aliases. */
  names: string[];
  /** Paths, in which `*` and `?` are wildcards and `**` crosses folders. */
  patterns: string[];
  /** Why stopping it would end the node's containers, if it would. */
  killsContainers?: string | undefined;
}

export interface Services {
  /** What the unit's program reads as it starts. Absent if there is no such unit. */
  inputsOf(unit: string): ServiceInputs | undefined;
}

/** The containerd that serves the kubelet. Its files are read through `HostFacts`. */
export interface RunningContainerd {
  /** Such as `1.6.20`. */
  version: string;
  /** What its process was given as `--config`, or the default. It need not exist. */
  configFile: string;
  /** Absent if something other than containerd.service starts it, so that nodetailor cannot restart it. */
  unit?: string | undefined;
  /** The files of its configuration that differ from what it started with or, without `startedWith`, may differ. */
  changedSinceStart: string[];
  /** The text of each file as it started, if the node has a record of that. It never leaves the node. */
  startedWith?: Record<string, string> | undefined;
  /** Its binary is not the one that it started from. */
  isReplaced?: boolean | undefined;
  /** `info.config` of CRI's Status, in its JSON names, without logins, headers and mirrors' addresses. */
  reported?: JsonObject | undefined;
}

/** Whoever looks at a node or changes it. */
export interface Actor {
  /** For profiles, the uid of the NodeState, so that a new installation owns nothing of an earlier one's. */
  id: string;
  /** It has changed this node before, so a record that names no owner is its own. */
  hasApplied: boolean;
}

export interface SeenExposure {
  report: Exposure;
  /** Where those files are on the host. */
  files: string[];
  proxyPid: string | undefined;
}

/** A read-only view of one host. */
export interface HostFacts {
  machine: Machine;
  kubelet: RunningKubelet;
  state: HostState;
  actor?: Actor;
  kernelArguments: string[];
  /** Absent in the report of an older agent. */
  platform?: PlatformFacts | undefined;
  /** Without it, the usual paths are assumed. */
  services?: Services;
  /** The names in a folder. */
  list?(folder: string): string[];
  /** The path with the links among its folders resolved. Absent where the host cannot be seen, as in `plan`. */
  canonical?(path: string): string;
  /** The path with every link resolved. */
  linkTarget?(path: string): string;
  entry(path: string): Entry | undefined;
  sysctl(name: string): string | undefined;
  unit(name: string): UnitState;
  isModuleLoaded(name: string): boolean;
  /** What an eviction signal stands at, if it can be measured. `rootDir` is the kubelet's. */
  supply(signal: string, rootDir: string): Supply | undefined;
  /** The working set of all pods together, if it can be read. */
  podMemory(): Nanos | undefined;
  containerd(): RunningContainerd | undefined;
  /** Absent where the host cannot be seen, as in `plan`. */
  exposure?(): SeenExposure;
}

/** One node as the API server sees it. */
export interface Observation {
  labels: Labels;
  allocatable: Readonly<Record<string, string>>;
  isReady: boolean;
  /** The pressure conditions that are true. */
  pressures: string[];
  pods: Pod[];
}
