import { describe, expect, it } from 'vitest';
import { rolloutProgress } from '../../../src/cli/rollout/rollout-bar.ts';
import { estimateLines } from '../../../src/cli/plan/print-estimate.ts';
import { estimateEnd, type EstimatedTurn } from '../../../src/core/rollout/status/estimate.ts';
import { expectedEnd } from '../../../src/core/rollout/status/time-left.ts';
import { formatClock, formatEstimate } from '../../../src/core/values/time.ts';
import { FakeFleet } from '../../support/fake-fleet.ts';
import { FakeRollout } from '../../support/fake-rollout.ts';
import { fakeNodeObject } from '../../support/survey.ts';

const turns = (count: number, more: Partial<EstimatedTurn> = {}): EstimatedTurn[] =>
  Array.from({ length: count }, () => ({ durationMs: 10, ...more }));
/** Open from 100 to 125, from 200 to 225, and so on. */
const nextOpening = (moment: number) => (moment >= 100 && moment % 100 < 25 ? moment : moment - (moment % 100) + 100);

it.each<[string, EstimatedTurn[], object, number]>([
  ['no nodes', [], {}, 0],
  ['one at a time', turns(3), {}, 30],
  ['batches', turns(5), { maxUnavailable: 2 }, 30],
  ['a slow node, which holds only its own place', [{ durationMs: 35 }, ...turns(3)], { maxUnavailable: 2 }, 35],
  ['a canary', turns(5), { canary: 1, soakMs: 100, maxUnavailable: 4 }, 120],
  ['more canaries than places', turns(3), { canary: 2, soakMs: 100 }, 130],
  ['only canaries, which nobody waits for', turns(1), { canary: 1, soakMs: 100 }, 10],
  ['no canary, and so no soak', turns(2), { soakMs: 100 }, 20],
  ['zones', ['a', 'b', 'a', 'b', 'c'].flatMap((zone) => turns(1, { zone })), { maxUnavailable: 5 }, 30],
  ['a turn that outlasts its window', turns(3, { nextOpening }), {}, 130],
  ['a second window', turns(4, { nextOpening }), {}, 210],
  ['a window that never opens', turns(1, { nextOpening: () => undefined }), {}, Infinity],
  [
    'a soak that is half over',
    [...turns(1), ...turns(1, { startedAt: -60, isOver: true })],
    { canary: 1, soakMs: 100 },
    60,
  ],
  ['a turn that is overdue', turns(1, { startedAt: -500 }), {}, 2000],
])('a rollout ends in time for %s', (_name, queue, pace, end) => {
  expect(estimateEnd(queue, { canary: 0, soakMs: 0, maxUnavailable: 1, ...pace }, 0)).toBe(end);
});

describe('a plan', () => {
  async function estimateOf(rollout: object, spec: object = { kubelet: { config: { maxPods: 20 } } }) {
    const fleet = new FakeFleet();
    fleet.nodes = [0, 1, 2, 3].map((n) => fakeNodeObject(`n${n}`, { labels: { zone: `z${n % 2}` } }));
    return (await fleet.plan({ ...spec, rollout })).estimate;
  }

  it.each([
    [{}, 20 + 4 * 35 + 60],
    [{ maxUnavailable: 3, stableFor: '5s', soak: '10m' }, 20 + 2 * 10 + 600],
    [{ maxUnavailable: 3, topologyKey: 'zone' }, 20 + 3 * 35 + 60],
  ])('adds up the installation, the turns and the soak under %j', async (rollout, seconds) => {
    expect(await estimateOf(rollout)).toMatchObject({ seconds, workSeconds: seconds, leavesOut: [] });
  });

  it('counts reboots, and names the waits that it cannot count', async () => {
    const estimate = await estimateOf({ reboot: 'Signal', paused: true, canary: 0 }, { kernelArguments: ['quiet'] });
    expect(estimateLines(estimate)).toEqual([
      'Time: about 11m, plus any wait for paused profiles and signalled reboots.',
    ]);
  });

  it('waits for as many windows as the work needs', async () => {
    const opens = Math.floor(Date.now() / 60_000) * 60_000 + 3_600_000;
    const timeOf = (moment: number) => new Date(moment).toISOString().slice(11, 16);
    const estimate = await estimateOf({ canary: 0, windows: [{ start: timeOf(opens), end: timeOf(opens + 60_000) }] });
    expect(estimate?.workSeconds).toBe(160);
    expect(Math.floor((Date.parse(estimate!.endsAt!) - opens) / 1000)).toBe(86_400 + 70);
  });

  it('has no estimate if nothing changes', async () => {
    expect(await estimateOf({}, {})).toBeUndefined();
  });
});

describe('a rollout under way, in the fake cluster', () => {
  const spec = (rollout: object) => ({ kubelet: { config: { maxPods: 20 } }, rollout });
  const progressOf = (fake: FakeRollout) => rolloutProgress(fake.decide().budgets, fake.now);

  it.each([{}, { maxUnavailable: 4 }, { maxUnavailable: 3, topologyKey: 'zone', soak: '5m' }])(
    'ends about when its canary suggests, under %j',
    (rollout) => {
      const fake = new FakeRollout(12);
      [...fake.nodes.values()].forEach(({ metadata }, index) => (metadata.labels.zone = `z${index % 3}`));
      fake.apply(spec(rollout));
      while (progressOf(fake).done === 0) fake.run(5);
      const [start, expected] = [fake.now, expectedEnd(fake.decide().budgets[0]!, fake.now)];
      while (progressOf(fake).done < 12) fake.run(5);
      const ratio = (expected - start) / (fake.now - start);
      expect(ratio).toBeGreaterThan(0.6);
      expect(ratio).toBeLessThan(1.2);
    },
  );

  it('never goes back while a deleted profile lets go of its nodes', () => {
    const fake = new FakeRollout(3);
    fake.apply(spec({}));
    fake.run(600).remove();
    const shown = new Set<string>();
    while (fake.run(5).profiles.has('p')) {
      const { done, total } = rolloutProgress(fake.decide().budgets, fake.now, 3);
      shown.add(`${done}/${total}`);
    }
    expect([...shown].slice(0, 3)).toEqual(['0/3', '1/3', '2/3']);
  });

  it.each([
    [{ paused: true }, {}],
    [{}, { fails: true }],
  ])('promises no end under %j with nodes that are %j', (rollout, behaviour) => {
    const fake = new FakeRollout(3, behaviour);
    fake.apply(spec(rollout));
    expect(progressOf(fake.run(60))).toMatchObject({ done: 0, total: 3, detail: 'no estimate' });
  });
});

it.each([
  [0, '0:00', '5s'],
  [61, '1:01', '65s'],
  [121, '2:01', '3m'],
  [3590, '59:50', '1h'],
  [3661, '1:01:01', '1h5m'],
  [86_399, '23:59:59', '1d'],
  [190_000, '52:46:40', '2d5h'],
])('%i seconds read as %s and as %s', (seconds, clock, estimate) => {
  expect([formatClock(seconds * 1000), formatEstimate(seconds * 1000)]).toEqual([clock, estimate]);
});
