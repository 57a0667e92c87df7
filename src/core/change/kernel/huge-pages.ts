// What it takes to give a running node its huge pages, and to give back those that no profile names any more.
import { sameJson, type Json } from '../../values/json.ts';
import { describePool, poolIn, unmetCount, type PageCount, type PagePool } from './page-pools.ts';

/** `found` has every pool of each size in `written`, as it was before we first set one. */
export interface PageRecord {
  owner: string;
  found: PageCount[];
  written: PageCount[];
}

export interface PageTotal {
  kilobytes: number;
  before: number;
  after: number;
}

export interface PageChange {
  /** Counts to set, in order. */
  set: PageCount[];
  /** What puts every NUMA node back as it is now. */
  undo: PageCount[];
  /** The whole machine's count, for each size in `set`. */
  totals: PageTotal[];
  /** Pools that stop being ours, and stay as somebody else has set them. */
  left: string[];
  record: PageRecord | undefined;
  /** The pages cannot be had now, so the unit that allocates them at boot has to. */
  rebootReasons: string[];
}

export interface PageRequest {
  owner: string;
  wanted: readonly PageCount[];
  pools: readonly PagePool[];
  record: PageRecord | undefined;
}

export function planPages({ owner, wanted, pools, record }: PageRequest): PageChange {
  const change: PageChange = { set: [], undo: [], totals: [], left: [], record, rebootReasons: [] };
  if (wanted.length === 0 && record?.owner !== owner) return change;

  const next: PageRecord = { owner, found: [], written: [] };
  for (const kilobytes of new Set([...wanted, ...(record?.written ?? [])].map((each) => each.kilobytes))) {
    const [now, asked] = [countsOf(kilobytes, pools), countsOf(kilobytes, wanted)];
    const written = countsOf(kilobytes, record?.written ?? []);
    const found = written.length > 0 ? countsOf(kilobytes, record?.found ?? []) : now;
    if (asked.length > 0) {
      next.found.push(...found);
      next.written.push(...asked);
    } else if (unmetCount(written, now)) {
      if (unmetCount(found, now)) change.left.push(`the ${describePool({ kilobytes })}`);
      continue;
    }

    const set = [...givenBack(written, asked, found), ...asked];
    const after = afterSetting(set, now);
    const isSame = sameJson(written as unknown as Json, asked as unknown as Json);
    const isAsWanted = isSame ? !unmetCount(asked, now) : !unmetCount(after, now);
    if (isAsWanted) continue;
    change.set.push(...set);
    change.undo.push(...finestOf(now));
    change.totals.push({ kilobytes, before: totalOf(now), after: totalOf(after) });
    change.rebootReasons.push(...asked.flatMap((count) => shortfall(count, pools)));
  }
  return { ...change, record: next.written.length > 0 ? next : undefined };
}

/** The way back to the pools as they were found. */
export function pagesAsFound({ written, found }: PageRecord): PageCount[] {
  const sizes = [...new Set(written.map(({ kilobytes }) => kilobytes))];
  return sizes.flatMap((size) => givenBack(countsOf(size, written), [], countsOf(size, found)));
}

/** The spread count comes first, since it would undo those of single NUMA nodes. */
function countsOf(size: number, counts: readonly PageCount[]): PageCount[] {
  return counts
    .filter(({ kilobytes }) => kilobytes === size)
    .map(({ kilobytes, node, count }) => ({ kilobytes, ...(node !== undefined && { node }), count }))
    .sort((a, b) => (a.node ?? -1) - (b.node ?? -1));
}

function isPlaced({ node }: PageCount): boolean {
  return node !== undefined;
}

/** The pools of single NUMA nodes, or the machine's own if its kernel knows no NUMA. */
function finestOf(pools: readonly PageCount[]): PageCount[] {
  return pools.some(isPlaced) ? pools.filter(isPlaced) : [...pools];
}

function totalOf(pools: readonly PageCount[]): number {
  return finestOf(pools).reduce((total, { count }) => total + count, 0);
}

function givenBack(written: PageCount[], asked: PageCount[], found: PageCount[]): PageCount[] {
  const dropped = written.filter((count) => !poolIn(asked, count));
  const pools = dropped.every(isPlaced) ? found.filter((pool) => poolIn(dropped, pool)) : finestOf(found);
  return pools.filter((pool) => !poolIn(asked, pool));
}

/** The finest pools once the counts are set. The kernel takes the NUMA nodes in turn, so a spread is taken as even. */
function afterSetting(set: readonly PageCount[], now: readonly PageCount[]): PageCount[] {
  let pools = finestOf(now);
  for (const { node, count } of set) {
    if (node !== undefined) {
      pools = pools.map((pool) => (pool.node === node ? { ...pool, count } : pool));
    } else if (count !== totalOf(pools)) {
      pools = pools.map((pool, index, { length }) => ({ ...pool, count: Math.ceil((count - index) / length) || 0 }));
    }
  }
  return pools;
}

function shortfall(asked: PageCount, pools: readonly PagePool[]): string[] {
  const pool = poolIn(pools, asked);
  if (pool?.mostGiven === undefined || asked.count <= Math.max(pool.mostGiven, pool.count)) return [];
  return [`the running kernel could give only ${pool.mostGiven} ${describePool(asked)}, not ${asked.count}`];
}
