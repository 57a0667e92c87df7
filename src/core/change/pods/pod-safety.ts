// Whether the running pods survive a kubelet restart with new settings. A restore cannot bring back a killed pod.
import { reservedCpu, reservedMemory, sum, thresholdAmount } from '../../kubelet/reservations.ts';
import { cpusIn } from '../../values/cpu-set.ts';
import { diagnose, startOf, type Diagnostic } from '../../values/diagnostic.ts';
import { getAt, type JsonObject } from '../../values/json.ts';
import { formatCount, formatMebibytes, MEBI, parseQuantity, type Nanos } from '../../values/quantity.ts';
import { plural } from '../../values/wording.ts';
import type { HostFacts, Observation, Supply } from '../facts.ts';
import type { PageTotal } from '../kernel/huge-pages.ts';
import { bytesOf, pageResource } from '../kernel/page-pools.ts';
import type { SettingChange } from '../kubelet/kubelet-changes.ts';
import { NAMESPACE } from '../../k8s/kinds.ts';
import { isDaemon, isRunning, leavesInDrain, requestOf, somePods, stillSelects, type Pod } from '../../k8s/pods.ts';

export interface Restart {
  host: HostFacts;
  seen: Observation;
  before: JsonObject;
  after: JsonObject;
  changes: readonly SettingChange[];
  rootDir: string;
  /** The sizes of huge pages whose count changes. */
  pages?: readonly PageTotal[] | undefined;
}

export const RESOURCES = ['cpu', 'memory', 'ephemeral-storage'] as const;
type Resource = (typeof RESOURCES)[number];

/** Why the pods have to leave first. Empty if they can stay. */
export function reasonsToDrain(restart: Restart): string[] {
  return [
    ...restart.changes.filter(({ cost }) => cost === 'drain').map(({ name, reason }) => `${name} changes: ${reason}`),
    ...(resetsMemoryManager(restart) ? ['the huge pages change: the Static memory manager has to start afresh'] : []),
    ...reasonsAfterDrain(restart),
  ];
}

/** Its checkpoint holds the number of huge pages, and the kubelet exits if the machine has another. */
export function resetsMemoryManager({ pages = [], before, after }: Restart): boolean {
  return pages.length > 0 && [before, after].some(({ memoryManagerPolicy }) => memoryManagerPolicy === 'Static');
}

/** The memory that the change turns into huge pages. It is negative where pages are given up. */
function pageGrowth({ pages = [] }: Restart): Nanos {
  return pages.reduce((total, { kilobytes, before, after }) => total + bytesOf(kilobytes, after - before), 0n);
}

/** The profile's own check cannot know of pages of another size that the node has. */
function noMemoryLeft(restart: Restart): string[] {
  const isAllTaken = pageGrowth(restart) > 0n && allocatable('memory', restart).after === 0n;
  return isAllTaken ? ['with the huge pages that the node has already, no memory would be allocatable'] : [];
}

function tooFewPages({ pages = [] }: Restart, pods: readonly Pod[]): string[] {
  return pages.flatMap(({ kilobytes, after }) => {
    const [resource, room] = [pageResource(kilobytes), bytesOf(kilobytes, after)];
    const requested = pods.reduce((total, pod) => total + requestOf(pod, resource), 0n);
    if (requested <= room) return [];
    return [
      `its pods request ${formatMebibytes(requested)} of ${resource}, and only ${formatMebibytes(room)} would be allocatable`,
    ];
  });
}

/** The kernel takes pages from whatever it can reclaim, and the kubelet's own measure does not see them go. */
function tooLittleForPages(restart: Restart): string[] {
  const { host, after, rootDir } = restart;
  const growth = pageGrowth(restart);
  const supply = growth > 0n ? host.supply('memory.available', rootDir) : undefined;
  if (!supply) return [];
  const threshold = (getAt(after, ['evictionHard', 'memory.available']) as string | undefined) ?? '0';
  const free = supply.available - (host.machine.hugePages ?? 0n) - (thresholdAmount(threshold, supply.capacity) ?? 0n);
  if (growth <= free) return [];
  const spare = free > 0n ? free - (free % MEBI) : 0n;
  return [`the new huge pages take ${formatMebibytes(growth)}, and the node can spare only ${formatMebibytes(spare)}`];
}

/** Why even a drain would not do: the pods that it leaves would not survive. */
function reasonsBeyondDrain(restart: Restart): string[] {
  return misfits(
    restart,
    restart.seen.pods.filter((pod) => isRunning(pod) && !leavesInDrain(pod)),
  );
}

/** What would harm the pods that are there now, once a drain has done what it can. */
function reasonsAfterDrain(restart: Restart): string[] {
  return [
    ...misfits(restart, restart.seen.pods.filter(isRunning)),
    ...tooMuchInUse(restart),
    ...tooLittleForPages(restart),
  ];
}

function misfits(restart: Restart, pods: readonly Pod[]): string[] {
  // A DaemonSet deletes such a pod anyway, and ours are no loss.
  const strays = pods
    .filter((pod) => !isDaemon(pod) && pod.metadata.namespace !== NAMESPACE)
    .filter((pod) => !stillSelects(pod, restart.seen.labels));
  return [
    ...tooManyPods(restart, pods),
    ...RESOURCES.flatMap((resource) => tooLittle(resource, restart, pods)),
    ...tooFewPages(restart, pods),
    ...noMemoryLeft(restart),
    ...forbiddenSysctls(restart, pods),
    ...(strays.length > 0 ? [`any restart rejects ${somePods(strays)}, whose node selector no longer matches`] : []),
  ];
}

export function podLimit({ after, host }: Restart): number {
  const byCores = Number(after.podsPerCore ?? 0) * cpusIn(host.machine.cpus ?? 0n).length;
  return Math.min(Number(after.maxPods), byCores > 0 ? byCores : Infinity);
}

function tooManyPods(restart: Restart, pods: readonly Pod[]): string[] {
  const limit = podLimit(restart);
  return pods.length > limit ? [`the node runs ${plural(pods.length, 'pod')}, and would admit only ${limit}`] : [];
}

function reserved(resource: Resource, config: JsonObject, { host, rootDir }: Restart): Nanos {
  if (resource === 'cpu') return sum(reservedCpu(config) ?? []);
  if (resource === 'memory') return sum(reservedMemory(config, host.machine.memory) ?? []);
  const text = (field: string, key: string): string => (getAt(config, [field, key]) as string | undefined) ?? '0';
  const amounts = [
    parseQuantity(text('kubeReserved', resource)),
    parseQuantity(text('systemReserved', resource)),
    thresholdAmount(text('evictionHard', 'nodefs.available'), host.supply('nodefs.available', rootDir)?.capacity),
  ];
  return amounts.reduce<Nanos>((total, amount) => total + (amount ?? 0n), 0n);
}

/** From the node's own figure, which already allows for huge pages and the like. */
export function allocatable(resource: Resource, restart: Restart): { before: Nanos; after: Nanos } {
  const before = parseQuantity(restart.seen.allocatable[resource] ?? '0') ?? 0n;
  const reservation = reserved(resource, restart.after, restart) - reserved(resource, restart.before, restart);
  const lost = reservation + (resource === 'memory' ? pageGrowth(restart) : 0n);
  return { before, after: before > lost ? before - lost : 0n };
}

function tooLittle(resource: Resource, restart: Restart, pods: readonly Pod[]): string[] {
  const { after } = allocatable(resource, restart);
  const requested = pods.reduce((total, pod) => total + requestOf(pod, resource), 0n);
  if (requested <= after) return [];
  const format = resource === 'cpu' ? formatCount : formatMebibytes;
  return [`its pods request ${format(requested)} of ${resource}, and only ${format(after)} would be allocatable`];
}

/** Pods may use more than they request, and the kubelet evicts as soon as their use passes what is allocatable. */
function tooMuchInUse(restart: Restart): string[] {
  const { before, after } = allocatable('memory', restart);
  if (after >= before) return [];
  const room = `only ${formatMebibytes(after)} would be allocatable`;
  const used = restart.host.podMemory();
  if (used !== undefined) return used <= after ? [] : [`its pods use ${formatMebibytes(used)} of memory, and ${room}`];
  // They cannot use more than the whole machine does.
  const machine = restart.host.supply('memory.available', restart.rootDir);
  if (machine && machine.capacity - machine.available <= after) return [];
  return [`the memory that its pods use cannot be read, and ${room}`];
}

function forbiddenSysctls({ before, after }: Restart, pods: readonly Pod[]): string[] {
  const allows = (config: JsonObject, name: string): boolean =>
    ((config.allowedUnsafeSysctls ?? []) as string[]).some((pattern) =>
      pattern.endsWith('*') ? name.startsWith(pattern.slice(0, -1)) : name === pattern,
    );
  const affected = pods.filter(({ spec }) =>
    spec.securityContext?.sysctls?.some(({ name }) => allows(before, name) && !allows(after, name)),
  );
  return affected.length > 0 ? [`allowedUnsafeSysctls would no longer admit ${somePods(affected)}`] : [];
}

/** Thresholds that the node is past already. A drain would not help: the node would stay under pressure. */
export function crossedThresholds({ changes, host, rootDir }: Restart): Diagnostic[] {
  return changes.flatMap(({ name, path, after, at }) => {
    if ((path[0] !== 'evictionHard' && path[0] !== 'evictionSoft') || typeof after !== 'string') return [];
    const signal = String(path[1]);
    const supply = host.supply(signal, rootDir);
    if (!supply || supply.available >= (thresholdAmount(after, supply.capacity) ?? 0n)) return [];
    const message = `${name} would be ${after}, but only ${describeSupply(signal, supply)} is free: pods would be evicted.`;
    return [diagnose('threshold-crossed', at, message, 'Lower the threshold, or free that resource first.')];
  });
}

function describeSupply(signal: string, { available, capacity }: Supply): string {
  const format = /inodes|pid/.test(signal) ? formatCount : formatMebibytes;
  return `${format(available)} of ${format(capacity)}`;
}

/** Whether the node's pods can be moved away for a change, or have been. */
export type Drain = 'impossible' | 'possible' | 'done';

/** The error, if running pods would not survive the restart. */
export function harmToPods(restart: Restart, drain: Drain): Diagnostic[] {
  const reasons = { impossible: reasonsToDrain, possible: reasonsBeyondDrain, done: reasonsAfterDrain }[drain](restart);
  if (reasons.length === 0) return [];
  const lead = drain === 'impossible' ? 'This change needs a drain' : 'Even drained, the node would lose pods';
  const fix = 'Make room on the node, or give the setting to new nodes with nodetailor render.';
  return [diagnose('needs-drain', startOf('the node'), `${lead}: ${reasons.join('; ')}.`, fix)];
}
