// How each kubelet version behaves, where only its source shows it.
import { valueAt, type Minor, type Timeline } from '../values/version.ts';

export type OptionStage = 'alpha' | 'beta' | 'stable';

/** Differences between kubelets that a binary does not reveal. They were read from its source. */
export interface Behaviours {
  /** Whether a drop-in leaves alone the settings that it does not mention. */
  dropInsMerge: boolean;
  /**
   * Whether drop-ins patch the file's own form, after which defaults apply again. Older kubelets patch
   * their internal form: there null and resolvConf do nothing, zero stays zero, and case does not matter.
   */
  dropInsPatchFileForm: boolean;
  /** Whether each file's gates are checked as it is loaded, even if a flag overrides them. */
  checksGatesOnLoad: boolean;
  /** Providers that are built in; `any` before they were put behind the gate DisableCloudProviders. */
  builtInCloudProviders: 'any' | readonly string[];
  /** Docker needs cri-dockerd from 1.24, but only these versions get its endpoint by default. */
  setsDockerEndpoint: boolean;
  swapBehaviours: readonly string[];
  limitedSwapNeedsCgroupV2: boolean;
  enforcements: readonly string[];
  /** Whether repeats in enforceNodeAllocatable are refused, and `none` is allowed without cgroupsPerQOS. */
  checksEachEnforcement: boolean;
  allowsRunOnce: boolean;
  allowsNegativeImageAge: boolean;
  allowsEmptyTracingEndpoint: boolean;
  throttlingFactorNeedsGate: boolean;
  splitsTopologyOptions: boolean;
  cpuManagerOptions: Readonly<Record<string, OptionStage>>;
  topologyManagerOptions: Readonly<Record<string, OptionStage>>;
  /** Fields that are older than the generated facts, and that this version has only as a flag. */
  flagOnlyFields: readonly string[];
}

const ENFORCEMENTS = ['pods', 'system-reserved', 'kube-reserved', 'none'];
const ADDED_IN_1_27 = ['containerRuntimeEndpoint', 'imageServiceEndpoint'];

const TIMELINES = {
  dropInsMerge: { 0: false, 29: true },
  dropInsPatchFileForm: { 0: false, 32: true },
  checksGatesOnLoad: { 0: false, 32: true },
  builtInCloudProviders: { 0: 'any', 29: ['azure', 'gce', 'vsphere'], 30: ['gce'], 31: [] },
  setsDockerEndpoint: { 0: false, 29: true },
  swapBehaviours: { 0: ['LimitedSwap', 'UnlimitedSwap'], 30: ['NoSwap', 'LimitedSwap'] },
  limitedSwapNeedsCgroupV2: { 0: false, 30: true },
  enforcements: {
    0: ENFORCEMENTS,
    32: [...ENFORCEMENTS, 'system-reserved-compressible', 'kube-reserved-compressible'],
  },
  checksEachEnforcement: { 0: false, 31: true },
  allowsRunOnce: { 0: true, 32: false },
  allowsNegativeImageAge: { 0: true, 36: false },
  allowsEmptyTracingEndpoint: { 0: false, 31: true },
  throttlingFactorNeedsGate: { 0: false, 37: true },
  splitsTopologyOptions: { 0: false, 31: true },
  flagOnlyFields: {
    0: ['registerWithTaints', 'registerNode', 'localStorageCapacityIsolation', ...ADDED_IN_1_27],
    23: ['localStorageCapacityIsolation', ...ADDED_IN_1_27],
    25: ADDED_IN_1_27,
    27: [],
  },
} satisfies { [Name in keyof Behaviours]?: Timeline<Behaviours[Name]> };

const CPU_MANAGER_OPTIONS: Record<string, Timeline<OptionStage>> = {
  'full-pcpus-only': { 0: 'beta', 33: 'stable' },
  'distribute-cpus-across-numa': { 0: 'alpha', 33: 'beta' },
  'align-by-socket': { 0: 'alpha' },
  'distribute-cpus-across-cores': { 31: 'alpha' },
  'strict-cpu-reservation': { 32: 'alpha', 33: 'beta', 35: 'stable' },
  'prefer-align-cpus-by-uncorecache': { 32: 'alpha', 34: 'beta', 36: 'stable' },
};

const TOPOLOGY_MANAGER_OPTIONS: Record<string, Timeline<OptionStage>> = {
  'prefer-closest-numa-nodes': { 0: 'beta', 32: 'stable' },
  'max-allowable-numa-nodes': { 31: 'beta', 35: 'stable' },
};

export function behavioursAt(version: Minor): Behaviours {
  return {
    ...allAt(TIMELINES, version),
    cpuManagerOptions: allAt(CPU_MANAGER_OPTIONS, version),
    topologyManagerOptions: allAt(TOPOLOGY_MANAGER_OPTIONS, version),
  } as Behaviours;
}

function allAt(timelines: Record<string, Timeline<unknown>>, version: Minor): Record<string, unknown> {
  const entries = Object.entries(timelines).map(([name, timeline]) => [name, valueAt(timeline, version)] as const);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}
