// NodeConfig: what is to change on a node, in the one form that every target reads.
import type { Setting } from '../containerd/settings.ts';
import { locatedAt } from '../formats/located.ts';
import type { KubeletSettings } from '../kubelet/override.ts';
import type { Profile } from '../profile/profile.ts';
import type { Diagnostic, Position } from '../values/diagnostic.ts';
import type { Machine } from '../values/machine.ts';
import type { Taint } from '../k8s/taint.ts';
import type { Page, TuningPlan } from './tuning/plan.ts';

/** The part of a profile that asked for something. */
export interface Sourced {
  origin: Position;
}

export interface NodeFile extends Sourced {
  path: string;
  mode: number;
  /** The profile names the mode. */
  isModeGiven?: boolean;
  content: string;
  /** Its content comes from a Secret. */
  isSecret?: boolean;
  /** Its mode is private only because a benchmark asks for that, so a document that carries it need not be. */
  isOnlyHardened?: boolean;
  /** Leave the machine's own file alone, if it has one. */
  keepExisting?: boolean;
}

export const DEFAULT_MODE = 0o644;
/** What the CIS Kubernetes Benchmark asks of the kubelet's unit and configuration file. */
export const HARDENED_MODE = 0o600;

/** Whether a file that this one replaces keeps its own mode. It keeps its owner in any case. */
export function keepsExistingMode({ mode, isModeGiven, isOnlyHardened = false }: NodeFile): boolean {
  return isOnlyHardened || (!isModeGiven && mode === DEFAULT_MODE);
}

export interface NodeUnit extends Sourced {
  name: string;
  enabled?: boolean | undefined;
  content?: string | undefined;
  /** The file of `content` gets HARDENED_MODE, here and in a drop-in. */
  isHardened?: boolean;
  dropIns: { name: string; content: string; isHardened?: boolean }[];
}

export interface Sysctl extends Sourced {
  name: string;
  value: string;
  /** A kernel that refuses it does not fail the boot's sysctl service. */
  mayFail?: boolean;
}

/** Something that a profile asks for and that cannot be expressed. `name` is what `--allow-missing` takes. */
export interface Gap extends Sourced {
  name: string;
  message: string;
  /** What to do about it, where leaving it out is not the only way. */
  fix?: string;
  /** A target with other traits can express it. */
  dependsOnTarget?: true;
}

/** The kubelet's own unit, for a machine that has none. */
export interface KubeletService extends Sourced {
  runtimeUnit: string;
  runtimeDependency: 'Wants' | 'Requires';
  /** Scripts to run before each start. */
  preparations: string[];
  /** Flags whose value is a variable that a script sets at each start. */
  variableFlags: Record<string, string>;
}

/** What is to change on a node, before any target has had its say. It is a delta: what it does not name stays. */
export interface NodeConfig {
  files: NodeFile[];
  units: NodeUnit[];
  sysctls: Sysctl[];
  kernelModules: (Sourced & { name: string })[];
  /** Those of the tuning, then the profile's own: in order, and with any repeats. */
  kernelArguments?: Sourced & { words: string[] };
  /** The profile's `hugepages`, which need no kernel argument. Those of a tuning are in its plan. */
  hugePages?: (Sourced & Page)[];
  /** For the kernel type, the runtime class and TuneD, which only OpenShift has. */
  tuning?: TuningPlan;
  workloadPartitioning?: Sourced;
  /** The keys of `containerd.config`. They are in no file yet, since they merge into the machine's own. */
  containerd?: Setting[];
  kubelet: KubeletSettings;
  kubeletService?: KubeletService;
  /** Taints beyond those that the node has of its own. */
  taints: (Sourced & { taint: Taint })[];
  gaps: Gap[];
  /** What the user must still do for the result to work. */
  notes: string[];
  /** Faults that show only once a feature meets this machine. */
  diagnostics: Diagnostic[];
}

/** One feature. Pure and idempotent: it returns a new config, and running it again changes nothing. */
export type Ensurer = (config: NodeConfig, profile: Profile, machine: Machine) => NodeConfig;

export function emptyConfig(origin: Position): NodeConfig {
  const kubelet = { config: locatedAt({}, origin), flags: locatedAt({}, origin) };
  return {
    files: [],
    units: [],
    sysctls: [],
    kernelModules: [],
    kubelet,
    taints: [],
    gaps: [],
    notes: [],
    diagnostics: [],
  };
}

type ListName = { [Name in keyof NodeConfig]-?: NodeConfig[Name] extends unknown[] ? Name : never }[keyof NodeConfig];

/** Files and units are told apart by who asked for them too, so that two claims on one path both stay to be reported. */
const IDENTITY: { [Name in ListName]: (item: NodeConfig[Name][number]) => string } = {
  files: ({ path, origin }) => `${path} ${origin.path}`,
  units: ({ name, origin }) => `${name} ${origin.path}`,
  sysctls: ({ name }) => name,
  kernelModules: ({ name }) => name,
  taints: ({ taint }) => `${taint.key}:${taint.effect}`,
  gaps: ({ message }) => message,
  notes: (note) => note,
  diagnostics: ({ message, path }) => `${message} ${path}`,
};

/** Adds items to the config's lists. An item that is already there is replaced where it stands. */
export function ensureItems(config: NodeConfig, additions: Partial<Pick<NodeConfig, ListName>>): NodeConfig {
  const next = { ...config };
  for (const name of Object.keys(additions) as ListName[]) {
    const identify = IDENTITY[name] as (item: unknown) => string;
    const items = [...config[name], ...additions[name]!];
    Object.assign(next, { [name]: [...new Map(items.map((item) => [identify(item), item])).values()] });
  }
  return next;
}
