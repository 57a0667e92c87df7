// Whether the kernel and the kubelet show the CPUs, the huge pages and the managers that a change promised.
import type { Observation } from '../core/change/facts.ts';
import type { MachineGoal, TuningGoal } from '../core/change/kernel/machine-goal.ts';
import { bytesOf, describePool, pageResource, poolIn, poolPath, unmetCount } from '../core/change/kernel/page-pools.ts';
import { cpusIn, formatCpuSet, parseCpuSet, type CpuSet } from '../core/values/cpu-set.ts';
import { getAt, parseJson } from '../core/values/json.ts';
import { formatBytes, ONE, parseQuantity } from '../core/values/quantity.ts';
import { listOf, show } from '../core/values/wording.ts';
import { cpuSetIn } from './hardware.ts';
import type { Host } from './host.ts';
import { readPools } from './huge-pages.ts';
import { readPlatform } from './platform.ts';

const CPUS = '/sys/devices/system/cpu';

/** A clause that can follow "because". The Node lags behind its kubelet, so ask again for a while. */
export function machineFault(host: Host, expected: MachineGoal, seen: Observation): string | undefined {
  const { tuning } = expected;
  return (
    pageFault(host, expected, seen) ??
    (tuning && (cpuFault(host, tuning, seen) ?? managerFault(host, tuning) ?? unitFault(host)))
  );
}

function pageFault(host: Host, { pages, sizes }: MachineGoal, seen: Observation): string | undefined {
  const pools = readPools(host);
  const unmet = unmetCount(pages, pools);
  if (unmet) return `the kernel has ${poolIn(pools, unmet)?.count ?? 0} ${describePool(unmet)}, not ${unmet.count}`;
  for (const kilobytes of sizes) {
    const resource = pageResource(kilobytes);
    const shown = parseQuantity(seen.allocatable[resource] ?? '0') ?? 0n;
    const least = bytesOf(kilobytes, poolIn(pools, { kilobytes })?.count ?? 0);
    // The kubelet counts surplus pages too.
    const most = bytesOf(kilobytes, Number(host.read(poolPath({ kilobytes })) ?? 0));
    if (shown < least || shown > most) {
      return `the node's allocatable ${resource} is ${formatBytes(shown)}, not ${formatBytes(least)}`;
    }
  }
  return undefined;
}

function cpuFault(host: Host, tuning: TuningGoal, seen: Observation): string | undefined {
  const setOf = (list: string): CpuSet => parseCpuSet(list) ?? 0n;
  const [reserved, isolated, offlined] = [setOf(tuning.reserved), setOf(tuning.isolated), setOf(tuning.offlined)];
  const online = cpuSetIn(host, `${CPUS}/online`) ?? 0n;
  if ((reserved & ~online) !== 0n) return `the reserved CPU ${formatCpuSet(reserved & ~online)} is not online`;
  if ((offlined & online) !== 0n) return `CPU ${formatCpuSet(offlined & online)} is still online`;
  // An argument such as nosmt may take some of them away, but not all.
  if ((isolated & online) === 0n) return `none of the isolated CPUs ${tuning.isolated} is online`;

  const balanced = isolated & online & ~(cpuSetIn(host, `${CPUS}/isolated`) ?? 0n);
  if (tuning.isUnbalanced && balanced !== 0n) return `the kernel has not isolated CPU ${formatCpuSet(balanced)}`;

  const forPods = cpusIn(online & ~reserved).length;
  const { cpu = '0' } = seen.allocatable;
  return parseQuantity(cpu) === BigInt(forPods) * ONE
    ? undefined
    : `the node's allocatable cpu is ${cpu}, not ${forPods}`;
}

function managerFault(host: Host, { policies }: TuningGoal): string | undefined {
  for (const [path, policy] of Object.entries(policies)) {
    const found = getAt(parseJson(host.read(path) ?? ''), ['policyName']);
    if (found === undefined) return `the kubelet has not written ${path}`;
    if (found !== policy) return `${path} names the policy ${show(found)}, not ${policy}`;
  }
  return undefined;
}

function unitFault(host: Host): string | undefined {
  const { failedTuning } = readPlatform(host);
  const [first] = failedTuning;
  if (first === undefined) return undefined;
  // The journal may not outlast the boot that falls back.
  const { stdout } = host.run('journalctl', '--boot', '--output=cat', '--lines=1', '--quiet', `_SYSTEMD_UNIT=${first}`);
  const words = stdout.trim();
  return `${listOf(failedTuning)} failed${words ? ` (${words})` : ''}`;
}
