// Checks `spec.tuning`, by itself and against the machine.
import type { Located } from '../../formats/located.ts';
import type { TuningSpec } from '../../profile/tuning-schema.ts';
import type { Code } from '../../values/codes.ts';
import {
  CPU_LIST_FIX,
  cpusIn,
  firstCpus,
  formatCpuSet,
  parseCpuSet,
  union,
  type CpuSet,
} from '../../values/cpu-set.ts';
import { diagnose, type Diagnostic } from '../../values/diagnostic.ts';
import { own, type Path } from '../../values/json.ts';
import { isSafeArgumentText } from '../../values/kernel-arguments.ts';
import type { Machine } from '../../values/machine.ts';
import { formatBytes, ONE, type Nanos } from '../../values/quantity.ts';
import { listOf, plural, show } from '../../values/wording.ts';
import { PAGE_KILOBYTES } from './plan.ts';

type Fault = [code: Code, path: Path, message: string, fix: string];
type Rule = (tuning: TuningSpec, machine: Machine) => Iterable<Fault>;

const CPU_LISTS = ['reserved', 'isolated', 'offlined', 'shared', 'ovsDpdk'] as const;
export const PAGE_SIZES = {
  amd64: ['2M', '1G'],
  'arm64 with 4k pages': ['64k', '2M', '32M', '1G'],
  'arm64 with 64k pages': ['2M', '512M', '16G'],
};

export function checkTuning(tuning: Located<TuningSpec>, machine: Machine): Diagnostic[] {
  const rules = [
    cpuLists,
    cpuOverlaps,
    cpuCoverage,
    pageSizes,
    pageCounts,
    pageMemory,
    netDevices,
    hints,
    kernel,
    frequencies,
  ];
  return rules
    .flatMap((rule: Rule) => [...rule(tuning.value, machine)])
    .map(([code, path, message, fix]) => diagnose(code, tuning.at(path), message, fix));
}

/** The lists that were given and can be read. */
function setsOf({ cpu = {} }: TuningSpec): [name: string, set: CpuSet][] {
  return CPU_LISTS.flatMap((name): [string, CpuSet][] => {
    const set = cpu[name] === undefined ? undefined : parseCpuSet(cpu[name]);
    return set === undefined ? [] : [[name, set]];
  });
}

function* cpuLists({ cpu = {} }: TuningSpec): Iterable<Fault> {
  if (Object.keys(cpu).length === 0) {
    yield [
      'missing-setting',
      ['cpu'],
      'Tuning needs cpu, with reserved and isolated.',
      'Add cpu: {reserved: "0-1", isolated: "2-7"}.',
    ];
    return;
  }
  for (const name of CPU_LISTS) {
    const list = cpu[name];
    const isRequired = name === 'reserved' || name === 'isolated';
    if (isRequired && !list) {
      yield [
        'missing-setting',
        ['cpu', name],
        `cpu.${name} must name at least one CPU.`,
        `Write a list such as ${name}: "2-3".`,
      ];
    } else if (parseCpuSet(list ?? '') === undefined) {
      yield [
        'invalid-value',
        ['cpu', name],
        `cpu.${name} is ${show(list)}, which is not a list of CPUs.`,
        CPU_LIST_FIX,
      ];
    }
  }
}

function* cpuOverlaps(tuning: TuningSpec): Iterable<Fault> {
  const sets = setsOf(tuning);
  for (const [index, [name, set]] of sets.entries()) {
    for (const [other, otherSet] of sets.slice(0, index).filter(([, earlier]) => (earlier & set) !== 0n)) {
      yield [
        'conflicting-settings',
        ['cpu', name],
        `CPU ${formatCpuSet(set & otherSet)} is both ${other} and ${name}.`,
        'Put each CPU in one list.',
      ];
    }
  }
}

function* cpuCoverage(tuning: TuningSpec, machine: Machine): Iterable<Fault> {
  const sets = setsOf(tuning);
  for (const [name, set] of sets) {
    const absent = set & ~(machine.cpus ?? set);
    if (absent !== 0n) {
      const message = `cpu.${name} names CPU ${formatCpuSet(absent)}, but the machine has only ${formatCpuSet(machine.cpus!)}.`;
      yield ['not-on-machine', ['cpu', name], message, 'Name only CPUs that the machine has.'];
    }
    if (name === 'offlined' && (set & 1n) !== 0n && machine.arch !== 'arm64') {
      yield ['invalid-value', ['cpu', name], 'CPU 0 cannot be switched off.', 'Reserve it instead.'];
    }
  }
  const given = CPU_LISTS.filter((name) => tuning.cpu?.[name] !== undefined);
  if (sets.length < given.length || !tuning.cpu?.reserved || !tuning.cpu.isolated) return;

  const named = union(sets.map(([, set]) => set));
  const unnamed = (machine.cpus ?? firstCpus(cpusIn(named).at(-1)! + 1)) & ~named;
  if (unnamed === 0n) return;
  const message = `CPU ${formatCpuSet(unnamed)} is neither reserved nor isolated, so pods get pinned to it without any isolation.`;
  yield ['unassigned-cpus', ['cpu'], message, 'Add it to reserved, isolated or offlined.'];
}

function* pageSizes({ hugepages = {}, kernelPageSize = '4k' }: TuningSpec, { arch }: Machine): Iterable<Fault> {
  const kind = arch === 'arm64' || kernelPageSize === '64k' ? (`arm64 with ${kernelPageSize} pages` as const) : 'amd64';
  const sizes: [Path, string | undefined][] = [
    [['hugepages', 'defaultHugepagesSize'], hugepages.defaultHugepagesSize],
    ...(hugepages.pages ?? []).map(({ size }, index): [Path, string] => [['hugepages', 'pages', index, 'size'], size]),
  ];
  for (const [path, size] of sizes) {
    if (size === undefined || PAGE_SIZES[kind].includes(size)) continue;
    const message = `${show(size)} is not a huge page size on ${kind}.`;
    const fix = `Use ${listOf(PAGE_SIZES[kind], 'or')}`;
    // With no architecture given, the size may be right for another one.
    const isPossible = arch === undefined && own(PAGE_KILOBYTES, size) !== undefined;
    yield isPossible
      ? ['needs-attention', path, message, `${fix}, or give machine.arch.`]
      : ['invalid-value', path, message, `${fix}.`];
  }
}

function* pageCounts({ hugepages }: TuningSpec, { numa }: Machine): Iterable<Fault> {
  const seen = new Set<string>();
  for (const [index, { size, count = 0, node }] of (hugepages?.pages ?? []).entries()) {
    const path = ['hugepages', 'pages', index];
    if (count < 0) yield ['invalid-value', [...path, 'count'], `The count ${count} is negative.`, 'Write 0 or more.'];
    if (node !== undefined && node < 0) {
      yield ['invalid-value', [...path, 'node'], `The NUMA node ${node} is negative.`, 'NUMA nodes count from 0.'];
    } else if (node !== undefined && numa && node >= numa.length) {
      const message = `Pages are asked for on NUMA node ${node}, but the machine has ${plural(numa.length, 'node')}.`;
      yield ['not-on-machine', [...path, 'node'], message, 'NUMA nodes count from 0.'];
    }
    const identity = `${size} pages ${node === undefined ? 'with no node' : `on node ${node}`}`;
    if (seen.has(identity)) {
      yield ['duplicate-entry', path, `There is already an entry for ${identity}.`, 'Add the counts up in one entry.'];
    }
    seen.add(identity);
  }
}

export function hugePageBytes(pages: readonly { size: string; count?: number | undefined }[]): Nanos {
  return pages.reduce(
    (total, { size, count = 0 }) =>
      total + BigInt(own(PAGE_KILOBYTES, size) ?? 0) * BigInt(Math.max(count, 0)) * 1024n * ONE,
    0n,
  );
}

function* pageMemory({ hugepages }: TuningSpec, { memory, numa = [] }: Machine): Iterable<Fault> {
  const pages = hugepages?.pages ?? [];
  const path = ['hugepages', 'pages'];
  if (memory === undefined) return;
  if (hugePageBytes(pages) >= memory) {
    const message = `The huge pages take ${formatBytes(hugePageBytes(pages))}, but the machine has only ${formatBytes(memory)}.`;
    yield [
      'reservation-exceeds-capacity',
      path,
      message,
      'Ask for fewer, and leave memory for the system and other pods.',
    ];
    return;
  }
  for (const node of numa.keys()) {
    const onNode = hugePageBytes(pages.filter((page) => page.node === node));
    if (onNode * BigInt(numa.length) < memory) continue;
    const message = `The huge pages on NUMA node ${node} take ${formatBytes(onNode)}, which is all of it if the memory is spread evenly.`;
    yield ['needs-attention', path, message, "Check that node's memory with numactl --hardware."];
  }
}

function* netDevices({ net }: TuningSpec): Iterable<Fault> {
  for (const [index, device] of (net?.devices ?? []).entries()) {
    const path = ['net', 'devices', index];
    const { interfaceName: name, vendorID, deviceID } = device;
    if (name !== undefined && !/^!?[\w.*:@-]+$/.test(name)) {
      const fix = 'Use letters, digits, ".", "-" and "_", with * for anything and a leading ! to negate.';
      yield ['invalid-value', [...path, 'interfaceName'], `${show(name)} is not an interface name.`, fix];
    }
    for (const field of ['vendorID', 'deviceID'] as const) {
      if (/^0x[\da-fA-F]{1,4}$/.test(device[field] ?? '0x0')) continue;
      yield [
        'invalid-value',
        [...path, field],
        `${field} is ${show(device[field])}, which is not a PCI id.`,
        'Write 0x and up to four hex digits.',
      ];
    }
    if (deviceID !== undefined && vendorID === undefined) {
      yield ['missing-setting', path, 'deviceID needs vendorID.', 'Add vendorID.'];
    }
  }
  if (net?.devices?.length && !net.userLevelNetworking) {
    yield [
      'left-out',
      ['net', 'devices'],
      'net.devices does nothing without userLevelNetworking.',
      'Set userLevelNetworking: true, or remove them.',
    ];
  }
}

function* hints({ workloadHints = {}, cpu }: TuningSpec): Iterable<Fault> {
  if (workloadHints.highPowerConsumption && workloadHints.perPodPowerManagement) {
    const message = 'highPowerConsumption and perPodPowerManagement exclude each other.';
    yield ['conflicting-settings', ['workloadHints', 'highPowerConsumption'], message, 'Keep one of them.'];
  }
  if (workloadHints.mixedCpus && !cpu?.shared) {
    yield [
      'missing-setting',
      ['workloadHints', 'mixedCpus'],
      'mixedCpus needs cpu.shared.',
      'Add cpu.shared, or remove the hint.',
    ];
  }
}

function* kernel(tuning: TuningSpec, { arch }: Machine): Iterable<Fault> {
  const isRealTime = tuning.realTimeKernel?.enabled === true;
  if (isRealTime && tuning.workloadHints?.realTime === false) {
    yield [
      'conflicting-settings',
      ['workloadHints', 'realTime'],
      'The real-time kernel needs the realTime hint.',
      'Remove one of the two settings.',
    ];
  }
  if (tuning.kernelPageSize === '64k' && (isRealTime || arch === 'amd64')) {
    const message = isRealTime
      ? 'There is no real-time kernel with 64k pages.'
      : 'Only arm64 has a kernel with 64k pages.';
    yield ['conflicting-settings', ['kernelPageSize'], message, 'Use 4k.'];
  }
  for (const [index, text] of (tuning.additionalKernelArgs ?? []).entries()) {
    if (isSafeArgumentText(text)) continue;
    const fix =
      'Remove line breaks, quotes, "$", ";" and brackets: TuneD and the boot loader would run or expand them.';
    yield [
      'invalid-value',
      ['additionalKernelArgs', index],
      `${show(text)} cannot be passed to the kernel safely.`,
      fix,
    ];
  }
}

function* frequencies({ hardwareTuning = {} }: TuningSpec): Iterable<Fault> {
  if (Object.keys(hardwareTuning).length === 0) return;
  for (const field of ['isolatedCpuFreq', 'reservedCpuFreq'] as const) {
    if ((hardwareTuning[field] ?? 0) > 0) continue;
    yield [
      'invalid-value',
      ['hardwareTuning', field],
      `hardwareTuning needs ${field}, above zero.`,
      'Give both frequencies in kHz, such as 2500000.',
    ];
  }
}
