// The huge pages that a node's profiles ask for, held against that node.
import type { NodeConfig, Sourced } from '../../ensure/node-config.ts';
import { PAGE_KILOBYTES, type Page } from '../../ensure/tuning/plan.ts';
import { diagnose, type Diagnostic } from '../../values/diagnostic.ts';
import { own } from '../../values/json.ts';
import type { HostFacts } from '../facts.ts';
import { planPages, type PageChange, type PageRecord } from './huge-pages.ts';
import { actorOf } from '../owners.ts';
import { describePool, poolIn, unmetCount, type PageCount } from './page-pools.ts';

export type WantedPage = PageCount & Sourced & { isOfTuning: boolean };

export function countOf({ size, node, count }: Page): PageCount {
  return { kilobytes: own(PAGE_KILOBYTES, size) ?? 0, node, count };
}

/** Without those of a `hugepages=` argument, which only a boot sets. */
export function pagesOf({ hugePages = [], tuning }: NodeConfig): WantedPage[] {
  const named = hugePages.map((page) => ({ ...countOf(page), origin: page.origin, isOfTuning: false }));
  if (!tuning) return named;
  const tuned = tuning.pages.map((page, index) => ({
    ...countOf(page),
    origin: tuning.at('hugepages', 'pages', index),
    isOfTuning: true,
  }));
  return [...tuned.filter((page) => !poolIn(named, page)), ...named];
}

export function missingPools(wanted: readonly WantedPage[], { platform }: HostFacts): Diagnostic[] {
  const pools = platform?.pagePools;
  const fix = 'Choose a size and a NUMA node that it has, or leave this node out of the nodeSelector.';
  return wanted
    .filter((page) => pools !== undefined && page.count > 0 && !poolIn(pools, page))
    .map((page) => diagnose('not-on-this-node', page.origin, `This kernel has no ${describePool(page)}.`, fix));
}

/** `record` is the host's. */
export function pageChange(wanted: readonly WantedPage[], host: HostFacts, record: PageRecord | undefined): PageChange {
  // Pools that cannot be seen are taken to be empty.
  const pools = host.platform?.pagePools ?? wanted.map((page) => ({ ...page, count: 0 }));
  // 0.1.0 left a tuning's pages to the boot. Setting them now would make an upgrade restart the kubelet.
  const isLeftToBoot =
    !record &&
    own(host.state.units, 'verify-boot-tuning.service') !== undefined &&
    wanted.every(({ isOfTuning }) => isOfTuning) &&
    unmetCount(wanted, pools) !== undefined;
  const possible = isLeftToBoot ? [] : wanted.filter((page) => poolIn(pools, page));
  return planPages({ owner: actorOf(host), wanted: possible, pools, record });
}
