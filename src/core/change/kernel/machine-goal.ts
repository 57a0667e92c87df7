// What a node's kernel and kubelet must show of its CPUs and huge pages before a change may stay.
import { wantedPages } from '../../ensure/huge-pages.ts';
import type { NodeConfig } from '../../ensure/node-config.ts';
import type { EffectiveConfig } from '../../kubelet/layers.ts';
import { formatCpuSet } from '../../values/cpu-set.ts';
import type { PageTotal } from './huge-pages.ts';
import { rootDirOf } from '../kubelet/kubelet-changes.ts';
import type { PageCount } from './page-pools.ts';
import { countOf } from './wanted-pages.ts';

/** Plain JSON, since it has to outlast a reboot. */
export interface MachineGoal {
  /** The counts that the kernel must have. */
  pages: PageCount[];
  /** The page sizes, in kilobytes, whose allocatable must match the kernel's count. */
  sizes: number[];
  tuning?: TuningGoal | undefined;
}

/** CPUs are given as lists. */
export interface TuningGoal {
  reserved: string;
  isolated: string;
  offlined: string;
  /** The scheduler leaves the isolated CPUs alone. */
  isUnbalanced: boolean;
  /** The policy that each of the kubelet's checkpoints must name, by its path. */
  policies: Record<string, string>;
}

export function machineGoal(config: NodeConfig, effective: EffectiveConfig): MachineGoal {
  const pages = wantedPages(config).map(countOf);
  return { pages, sizes: [...new Set(pages.map(({ kilobytes }) => kilobytes))], tuning: tuningGoal(config, effective) };
}

/** A boot has to deliver the whole goal. Without one, a change answers only for the pages that it sets. */
export function goalOfTrial(
  goal: MachineGoal | undefined,
  totals: readonly PageTotal[],
  reboots: boolean,
): MachineGoal | undefined {
  const changed = totals.map(({ kilobytes }) => kilobytes);
  const pages = goal?.pages ?? [];
  if (reboots) return { ...goal, pages, sizes: [...new Set([...(goal?.sizes ?? []), ...changed])] };
  if (changed.length === 0) return undefined;
  return { pages: pages.filter(({ kilobytes }) => changed.includes(kilobytes)), sizes: changed };
}

function tuningGoal({ tuning }: NodeConfig, effective: EffectiveConfig): TuningGoal | undefined {
  if (!tuning) return undefined;
  const hasStaticMemory = effective.config.memoryManagerPolicy === 'Static';
  return {
    reserved: formatCpuSet(tuning.reserved | tuning.shared),
    isolated: formatCpuSet(tuning.isolated),
    offlined: formatCpuSet(tuning.offlined),
    isUnbalanced: !tuning.balanceIsolated,
    policies: {
      [`${rootDirOf(effective)}/cpu_manager_state`]: 'static',
      ...(hasStaticMemory && { [`${rootDirOf(effective)}/memory_manager_state`]: 'Static' }),
    },
  };
}
