// The machine's size, and how much of it is free.
import { statfsSync } from 'node:fs';
import type { Supply } from '../core/change/facts.ts';
import { parseCpuSet, type CpuSet } from '../core/values/cpu-set.ts';
import type { Machine } from '../core/values/machine.ts';
import { ONE, type Nanos } from '../core/values/quantity.ts';
import type { Host } from './host.ts';

const CGROUPS = '/sys/fs/cgroup';
const IMAGE_FOLDERS = ['/var/lib/containerd', '/var/lib/containers', '/var/lib/docker'];
const ARCHITECTURES: Partial<Record<string, Machine['arch']>> = { x64: 'amd64', arm64: 'arm64' };

export function readHardware(host: Host): Omit<Machine, 'kubeletVersion' | 'runtime'> {
  const cpuSets = (folder: string, prefix: string, file: string): CpuSet[] =>
    host
      .list(folder)
      .filter((name) => new RegExp(`^${prefix}\\d+$`).test(name))
      .sort((a, b) => a.length - b.length)
      .flatMap((name) => cpuSetIn(host, `${folder}/${name}/${file}`) ?? []);
  const cores = [...new Set(cpuSets('/sys/devices/system/cpu', 'cpu', 'topology/thread_siblings_list'))];
  const numa = cpuSets('/sys/devices/system/node', 'node', 'cpulist');
  return {
    arch: ARCHITECTURES[process.arch],
    cpus: cpuSetIn(host, '/sys/devices/system/cpu/online'),
    memory: memoryFigure(host, 'MemTotal'),
    hugePages: memoryFigure(host, 'Hugetlb'),
    cores: cores.length > 0 ? cores : undefined,
    numa: numa.length > 0 ? numa : undefined,
    cgroupVersion: isUnified(host) ? 2 : 1,
  };
}

export function cpuSetIn(host: Host, path: string): CpuSet | undefined {
  const text = host.read(path);
  return text === undefined ? undefined : parseCpuSet(text.trim());
}

function isUnified(host: Host): boolean {
  return host.stat(`${CGROUPS}/cgroup.controllers`) !== undefined;
}

/** A number in a file, or the one after `key` there. */
function figure(host: Host, path: string, key = ''): Nanos | undefined {
  const digits = new RegExp(`^${key}[:\\s]*(\\d+)`, 'm').exec(host.read(path) ?? '')?.[1];
  return digits === undefined ? undefined : BigInt(digits) * ONE;
}

function memoryFigure(host: Host, key: string): Nanos | undefined {
  const kilobytes = figure(host, '/proc/meminfo', key);
  return kilobytes && kilobytes * 1024n;
}

/** As the kubelet counts it: what a cgroup uses, less the file cache that is not in active use. */
function workingSet(host: Host, cgroup: string): Nanos | undefined {
  const unified = isUnified(host);
  const folder = `${CGROUPS}${unified ? '' : '/memory'}${cgroup}`;
  const stat = (key: string): Nanos => figure(host, `${folder}/memory.stat`, key) ?? 0n;
  if (!host.stat(`${folder}/memory.stat`)) return undefined;
  // The root of cgroup v2 has no total.
  const used =
    figure(host, `${folder}/${unified ? 'memory.current' : 'memory.usage_in_bytes'}`) ?? stat('anon') + stat('file');
  return used - stat(unified ? 'inactive_file' : 'total_inactive_file');
}

/** Both drivers' names are tried, since the runtime may overrule the kubelet's own cgroupDriver. */
export function podMemory(host: Host, cgroupRoot: string): Nanos | undefined {
  const names = [...cgroupRoot.split('/').filter(Boolean), 'kubepods'];
  // A slice repeats the names of those above it, with dashes between them.
  const escaped = names.map((name) => name.replaceAll('-', '_'));
  const slices = escaped.map((_, index) => `${escaped.slice(0, index + 1).join('-')}.slice`);
  return workingSet(host, `/${slices.join('/')}`) ?? workingSet(host, `/${names.join('/')}`);
}

export function supplyOf(host: Host, signal: string, rootDir: string): Supply | undefined {
  const less = (capacity: Nanos | undefined, used: Nanos | undefined): Supply | undefined =>
    capacity === undefined || used === undefined ? undefined : { capacity, available: capacity - used };
  const [resource, measure] = signal.split('.');
  if (resource === 'memory') {
    const [total, free] = [memoryFigure(host, 'MemTotal'), memoryFigure(host, 'MemAvailable')];
    return less(total, workingSet(host, '') ?? less(total, free)?.available);
  }
  if (resource === 'pid') {
    return less(figure(host, '/proc/sys/kernel/pid_max'), figure(host, '/proc/loadavg', '[^/]*/'));
  }
  const folder = resource === 'nodefs' ? rootDir : IMAGE_FOLDERS.find((path) => host.stat(path));
  if (!resource?.endsWith('fs') || !folder || !host.stat(folder)) return undefined;
  const { bavail, blocks, bsize, ffree, files } = statfsSync(host.locate(folder), { bigint: true });
  if (measure === 'available') return { available: bavail * bsize * ONE, capacity: blocks * bsize * ONE };
  // Some file systems have no fixed number of inodes.
  return files > 0n ? { available: ffree * ONE, capacity: files * ONE } : undefined;
}
