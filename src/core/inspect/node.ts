// What a Node object tells of its machine.
import { viewOf, type NodeObject, type NodeView } from '../rollout/objects.ts';
import { cpusIn, firstCpus, HIGHEST_CPU } from '../values/cpu-set.ts';
import type { Machine, Runtime } from '../values/machine.ts';
import { GIBI, MEBI, ONE, parseQuantity, type Nanos } from '../values/quantity.ts';
import { formatVersion, type Minor } from '../values/version.ts';
import { plural } from '../values/wording.ts';

type Amounts = Readonly<Record<string, string>>;

export type FullNodeObject = NodeObject & { status?: { addresses?: { address: string }[] } };

export interface SurveyedNode extends NodeView {
  name: string;
  capacity: Amounts;
  allocatable: Amounts;
  addresses: string[];
  osImage: string;
  runtimeVersion: string;
  architecture: string;
  /** The kubelet's version in full, with its distribution's suffix. */
  kubeletBuild: string;
}

/** A machine in the JSON output. */
export interface MachineSummary {
  kubeletVersion: string;
  cpus: number;
  memory: string;
  cgroupVersion?: number | undefined;
  cores?: number | undefined;
  numaNodes?: number | undefined;
}

export function surveyedNodeOf(object: FullNodeObject): SurveyedNode {
  const { capacity = {}, allocatable = {}, addresses = [], nodeInfo = {} } = object.status ?? {};
  return {
    ...viewOf(object),
    name: object.metadata.name,
    capacity,
    allocatable,
    addresses: addresses.map(({ address }) => address),
    osImage: nodeInfo.osImage ?? '',
    runtimeVersion: nodeInfo.containerRuntimeVersion ?? '',
    architecture: nodeInfo.architecture ?? '',
    kubeletBuild: nodeInfo.kubeletVersion ?? '',
  };
}

export function isWindows({ labels }: SurveyedNode): boolean {
  return labels['kubernetes.io/os'] === 'windows';
}

export function machineOf(node: SurveyedNode, kubeletVersion: Minor): Machine {
  const { capacity, architecture } = node;
  const cpus = Number((parseQuantity(capacity.cpu ?? '0') ?? 0n) / ONE);
  const hugePages = Object.entries(capacity)
    .filter(([resource]) => resource.startsWith('hugepages-'))
    .reduce((total, [, size]) => total + (parseQuantity(size) ?? 0n), 0n);
  return {
    kubeletVersion,
    runtime: runtimeOf(node),
    arch: architecture === 'amd64' || architecture === 'arm64' ? architecture : undefined,
    cpus: cpus > 0 && cpus <= HIGHEST_CPU + 1 ? firstCpus(cpus) : undefined,
    memory: parseQuantity(capacity.memory ?? ''),
    hugePages,
  };
}

function runtimeOf({ runtimeVersion }: SurveyedNode): Runtime {
  if (runtimeVersion.startsWith('cri-o')) return 'cri-o';
  return runtimeVersion.startsWith('docker') ? 'docker' : 'containerd';
}

export function summaryOf({ kubeletVersion, cpus, memory, cgroupVersion, cores, numa }: Machine): MachineSummary {
  return {
    kubeletVersion: formatVersion(kubeletVersion),
    cpus: cpusIn(cpus ?? 0n).length,
    memory: roundedSize(memory ?? 0n),
    cgroupVersion,
    cores: cores?.length,
    numaNodes: numa?.length,
  };
}

export function describeMachine({ kubeletVersion, cpus, memory }: MachineSummary): string {
  return `kubelet ${kubeletVersion}, ${plural(cpus, 'CPU')}, ${memory}`;
}

/** For people to read: machines of one type differ by a few kilobytes. */
export function roundedSize(size: Nanos): string {
  const mebibytes = Number(size / MEBI);
  return size < 4n * GIBI ? `${mebibytes}Mi` : `${(mebibytes / 1024).toFixed(1)}Gi`;
}
