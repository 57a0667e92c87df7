// The verdict's rule, as a table and on seeded runs. Every result here is a fake.
import { describe, expect, it } from 'vitest';
import { compareResults, failsAsRegression } from '../../../src/core/pressure/compare.ts';
import { FIGURES } from '../../../src/core/pressure/figures.ts';
import { rankShift } from '../../../src/core/pressure/rank-test.ts';
import { fakeResult, GI, MI } from '../../support/fake-results.ts';
import { nodetailor, scratch } from '../../support/run.ts';
import { compareFigures, drawFigures, seeded } from '../../support/seeded-runs.ts';
import { sweep } from '../../support/sweep.ts';

type Columns = Record<string, (number | null)[]>;

/** One repeat for each value of the given figures. */
function result(columns: Columns, threshold = '100Mi', load: object = {}) {
  const count = Math.max(...Object.values(columns).map((values) => values.length));
  const figures = Array.from({ length: count }, (_, index) => ({
    evictions: 1,
    ...Object.fromEntries(Object.entries(columns).map(([name, values]) => [name, values[index]])),
  }));
  return fakeResult({ figures, load, kubeletConfig: { evictionHard: { 'memory.available': threshold } } });
}

function outcomeOf(before: any, after: any): string {
  const comparison = compareResults(before, after);
  expect(failsAsRegression(comparison)).toBe(!comparison.comparable || /worse|mixed/.test(comparison.verdict));
  return comparison.comparable ? comparison.verdict : 'not comparable';
}

const inTen = (count: number, value = 1) => Array.from({ length: 10 }, (_, index) => (index < count ? value : 0));
const [KILLS, NO_KILLS] = [{ oomKills: [1, 1, 1] }, { oomKills: [0, 0, 0] }];
const NOTHING = Object.fromEntries(Object.keys(FIGURES).map((name) => [name, [null, null, null]]));

describe('the verdict', () => {
  it.each<[string, Columns, Columns, string]>([
    ['kills that went away', { oomKills: [1, 2, 1] }, NO_KILLS, 'better'],
    ['the same, from one repeat', { oomKills: [1] }, { oomKills: [0] }, 'better'],
    ['kills in 9 of 10 repeats that went away', { oomKills: inTen(9) }, { oomKills: inTen(0) }, 'better'],
    ['kills in 2 of 3 that went away', { oomKills: [0, 2, 1] }, NO_KILLS, 'inconclusive'],
    ['kills that came', { oomKills: [0, 0] }, { oomKills: [1, 1] }, 'worse'],
    ['kills that came in one repeat', NO_KILLS, { oomKills: [0, 1, 0] }, 'worse'],
    [
      '9 of 10 repeats ruined',
      { oomKills: inTen(0) },
      { oomKills: inTen(9, 3), bystanderLost: inTen(9), notReadySeconds: inTen(9, 120) },
      'worse',
    ],
    ['kills in 7 of 10, not 2', { oomKills: inTen(2) }, { oomKills: inTen(7) }, 'worse'],
    ['kills in 3 of 10, not 2', { oomKills: inTen(2) }, { oomKills: inTen(3) }, 'inconclusive'],
    ['the bystander lost in 3 of 3, not 1', { bystanderLost: [0, 1, 0] }, { bystanderLost: [1, 1, 1] }, 'worse'],
    ['one kill more', { oomKills: [2, 2, 2] }, { oomKills: [3, 3, 3] }, 'inconclusive'],
    ['twice the kills', { oomKills: [2, 2, 2] }, { oomKills: [4, 4, 0] }, 'worse'],
    ['one far longer outage', { notReadySeconds: [0, 0, 5] }, { notReadySeconds: [0, 0, 300] }, 'worse'],
    ['one outage far beyond the usual', { notReadySeconds: [70, 70, 70] }, { notReadySeconds: [70, 70, 340] }, 'worse'],
    ['one failed request', { unresponsiveSeconds: [0, 0, 0] }, { unresponsiveSeconds: [0, 2, 0] }, 'inconclusive'],
    [
      'a lost bystander and no other sign of pressure',
      { evictions: [0] },
      { evictions: [0], bystanderLost: [1] },
      'worse',
    ],
    ['fewer kills, and a lost bystander', { oomKills: [2] }, { oomKills: [0], bystanderLost: [1] }, 'mixed'],
    [
      'fewer kills, and longer outages',
      { ...KILLS, notReadySeconds: [0, 0, 5] },
      { notReadySeconds: [300, 280, 0] },
      'mixed',
    ],
    [
      'fewer kills, and the bystander lost once more',
      { ...KILLS, bystanderLost: [0, 0, 1] },
      { bystanderLost: [0, 1, 1] },
      'mixed',
    ],
    [
      'fewer kills, and a node lost in the last repeat',
      KILLS,
      { oomKills: [0, 0, null], nodeLost: [0, 0, 1] },
      'mixed',
    ],
    ['a node lost once', { nodeLost: [0, 0, 0] }, { nodeLost: [0, 1] }, 'worse'],
    ['a node lost in both runs', { oomKills: [2], nodeLost: [1] }, { oomKills: [0], nodeLost: [1] }, 'not comparable'],
    ['a node that is no longer lost', { oomKills: [null], nodeLost: [1] }, NO_KILLS, 'better'],
    ['the same, with kills that have no baseline', { oomKills: [null], nodeLost: [1] }, KILLS, 'not comparable'],
    ['a node that stays under pressure', KILLS, { recoverySeconds: [5, 5, null] }, 'not comparable'],
    ['no kills, from a load that never ran', KILLS, { loadPodsFailed: [4, 0, 0] }, 'not comparable'],
    ['no kills, from a load that was refused', KILLS, { rejections: [4, 4, 4] }, 'not comparable'],
    ['no kills, from a load that was partly refused', KILLS, { rejections: [0, 2, 0] }, 'not comparable'],
    ['no kills, from a load that never started', KILLS, { podStartupP50: [null] }, 'not comparable'],
    ['a figure that was not measured', KILLS, { kubeletRestarts: [0, null, 0] }, 'not comparable'],
    ['new kills beside such a figure', NO_KILLS, { ...KILLS, kubeletRestarts: [null, null, null] }, 'worse'],
    ['no figures afterwards', KILLS, NOTHING, 'not comparable'],
    ['no figures before', NOTHING, NO_KILLS, 'not comparable'],
    ['no figures at all', NOTHING, NOTHING, 'not comparable'],
    ['only more evictions', { evictions: [1, 1, 1] }, { evictions: [4, 4, 4] }, 'inconclusive'],
    ['far more headroom', { lowestMemoryAvailable: [1, 2, 3] }, { lowestMemoryAvailable: [GI, GI, 2 * GI] }, 'better'],
    [
      'the same, from one repeat that ran dry',
      { lowestMemoryAvailable: [1] },
      { lowestMemoryAvailable: [GI] },
      'better',
    ],
    [
      'more headroom in one repeat, where there was some',
      { lowestMemoryAvailable: [GI / 2] },
      { lowestMemoryAvailable: [2 * GI] },
      'inconclusive',
    ],
    [
      'running dry in 9 of 10 repeats',
      { lowestMemoryAvailable: inTen(10, GI) },
      { lowestMemoryAvailable: inTen(1, GI) },
      'worse',
    ],
    ['much slower pods', { podStartupP90: [1, 2, 2] }, { podStartupP90: [5, 6, 9] }, 'worse'],
    ['no pressure', { evictions: [0, 0, 0] }, { evictions: [0, 0, 0], podStartupP90: [9, 9, 9] }, 'inconclusive'],
  ])('on %s', (_what, before, after, outcome) => {
    expect(outcomeOf(result(before), result(after, '1Gi'))).toBe(outcome);
  });

  it('needs three repeats for a gain with no recorded cause, and one for added harm', () => {
    const outcomeOn = (before: number[], after: number[]) =>
      outcomeOf(result({ oomKills: before }), result({ oomKills: after }, '102400Ki'));
    expect(outcomeOn([1], [0])).toEqual('inconclusive');
    expect(outcomeOn([1, 1, 1], [0, 0, 0])).toEqual('better');
    expect(outcomeOn([0], [1])).toEqual('worse');
  });

  it('is no gain for a run that ended early', () => {
    expect(outcomeOf(result(KILLS), result({ oomKills: [0] }, '1Gi', { repeats: 3 }))).toBe('not comparable');
  });

  it("needs no bystander in Telescope's test", () => {
    const without = (oomKills: number) =>
      fakeResult({
        figures: [1, 2, 3].map(() => ({ oomKills, bystanderLost: null })),
        repeats: [1, 2, 3].map(() => ({ notMeasured: { bystanderLost: 'there was no bystander' } })),
      });
    expect(outcomeOf(without(1), without(0))).toBe('better');
  });

  it.each([{ kind: 'cpu' }, { amount: 4 * GI }, { pods: 5 }, { rampSeconds: 10 }, { durationSeconds: 10 }])(
    'is not given for another load: %j',
    (load) => expect(outcomeOf(result(KILLS), result(NO_KILLS, '1Gi', load))).toBe('not comparable'),
  );

  it.each([
    [{ oomKills: inTen(0) }, { oomKills: inTen(9) }, 1, 'Verdict: worse. Worse in OOM kills.'],
    [NO_KILLS, NOTHING, 1, 'Verdict: inconclusive. The runs are not comparable: the second run has no figures'],
    [NO_KILLS, NO_KILLS, 0, 'Verdict: inconclusive. The ranges overlap'],
  ])('decides the exit code of --fail-on regression: %#', async (before, after, status, words) => {
    const cwd = scratch({ a: JSON.stringify(result(before)), b: JSON.stringify(result(after)) });
    const ran = await nodetailor(['pressure', 'compare', 'a', 'b', '--fail-on', 'regression'], { cwd });
    expect(ran).toMatchObject({ status, stdout: expect.stringContaining(words) });
  });

  it('shows no secret that a stored result holds', () => {
    const kubeletConfig = { staticPodURL: 'https://me:MARKER@example.com/', staticPodURLHeader: { A: ['MARKER'] } };
    const { changes } = compareResults(fakeResult(), fakeResult({ kubeletConfig }));
    expect(JSON.stringify(changes)).toContain('staticPodURL');
    expect(JSON.stringify(changes)).not.toContain('MARKER');
  });
});

it('ranks as the Mann-Whitney formula does', () => {
  // U is 25 of 25, with a mean of 12.5 and a variance of 5 * 5 * 11 / 12.
  expect(rankShift([1, 2, 3, 4, 5], [6, 7, 8, 9, 10])).toBeCloseTo(12.5 / Math.sqrt(275 / 12));
  expect(rankShift(inTen(3), inTen(3))).toBe(0);
});

describe('on seeded runs', () => {
  it('added harm is never better, whatever else improves', () => {
    const random = seeded(7_654_321);
    const harms = [
      'bystanderLost',
      'otherPodsLost',
      'kubeletRestarts',
      'notReadySeconds',
      'unresponsiveSeconds',
      'nodeLost',
    ] as const;
    for (let draw = 0; draw < sweep(120, 600); draw++) {
      const model = { oomKills: 1, bystanderLost: random(), notReadySeconds: random(), memory: MI };
      const before = drawFigures(model, 1 + Math.floor(10 * random()), random);
      const after = before.map((figures) => ({ ...figures, oomKills: 0, lowestMemoryAvailable: GI }));
      expect(compareFigures(before, after).verdict).toBe('better');
      const [repeat, harm] = [after[Math.floor(after.length * random())]!, harms[draw % harms.length]!];
      repeat[harm] = (repeat[harm] ?? 0) + 1;
      expect(compareFigures(before, after).verdict).toBe('mixed');
    }
  });
});
