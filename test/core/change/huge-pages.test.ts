import { expect, it } from 'vitest';
import { pagesAsFound, planPages, type PageRecord } from '../../../src/core/change/kernel/huge-pages.ts';
import type { PageCount } from '../../../src/core/change/kernel/page-pools.ts';

const kilobytes = 2048;
/** `all:8 1:2` is eight pages spread over the machine, and two on NUMA node 1. */
const counts = (text: string): PageCount[] =>
  (text.match(/\S+/g) ?? []).map((word) => {
    const [node, count] = word.split(':');
    return { kilobytes, ...(node !== 'all' && { node: Number(node) }), count: Number(count) };
  });
const pools = ([first, second]: number[]) => counts(`all:${first + second} 0:${first} 1:${second}`);
const record = (written: string, found = [0, 0], owner = 'us'): PageRecord => ({
  owner,
  written: counts(written),
  found: pools(found),
});
const plan = (wanted: string, now: number[], known?: PageRecord) =>
  planPages({ owner: 'us', wanted: counts(wanted), pools: pools(now), record: known });

it.each([
  ['a first count', 'all:8', [0, 0], undefined, 'all:8', 8],
  ['a count that is there, however it is spread', 'all:8', [7, 1], undefined, '', undefined],
  ['one NUMA node', '1:4', [3, 0], undefined, '1:4', 7],
  ['a spread before a single node', '1:1 all:8', [0, 0], undefined, 'all:8 1:1', 5],
  ['a mixture that is there', '1:1 all:8', [4, 1], record('all:8 1:1'), '', undefined],
  ['a new spread in a mixture', '1:1 all:12', [4, 1], record('all:8 1:1'), 'all:12 1:1', 7],
  ['a count that has drifted', 'all:8', [1, 1], record('all:8'), 'all:8', 8],
  ['from a spread to one node', '0:4', [4, 4], record('all:8', [0, 1]), '1:1 0:4', 5],
  ['from one node to a spread', 'all:8', [4, 0], record('0:4'), '0:0 all:8', 8],
  ['from one node to another', '1:4', [4, 0], record('0:4'), '0:0 1:4', 4],
  ['a spread given back', '', [4, 4], record('all:8', [2, 0]), '0:2 1:0', 2],
  ['one node given back', '', [4, 9], record('0:4', [1, 0]), '0:1', 10],
  ["another owner's pages", '', [4, 4], record('all:8', [0, 0], 'them'), '', undefined],
])('plans %s', (_name, wanted, now, known, set, total) => {
  const change = plan(wanted, now, known);
  expect(change.set).toEqual(counts(set));
  expect(change.totals[0]?.after).toBe(total);
  expect(change.undo).toEqual(set ? counts(`0:${now[0]} 1:${now[1]}`) : []);
});

it('remembers the pools as first found, through later changes', () => {
  const second = plan('all:16', [4, 4], plan('all:8', [2, 0]).record);
  expect(pagesAsFound(second.record!)).toEqual(counts('0:2 1:0'));
});

it('leaves a count that somebody else has set since', () => {
  const change = plan('', [5, 5], record('all:8'));
  expect([change.set, change.record, change.left]).toEqual([[], undefined, ['the huge pages of 2Mi']]);
});

it.each([
  [6, 0],
  [7, 1],
])('asks for a boot only beyond what the kernel has been seen to give: %i', (count, reasons) => {
  const short = [{ kilobytes, count: 0, mostGiven: 6 }];
  const change = planPages({ owner: 'us', wanted: counts(`all:${count}`), pools: short, record: undefined });
  expect(change.rebootReasons).toHaveLength(reasons);
});
