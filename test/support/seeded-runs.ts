// Pairs of fake pressure results, drawn from a seeded model of a noisy node. Nothing in them was measured.
import { failsAsRegression } from '../../src/core/pressure/compare.ts';
import type { PressureResult } from '../../src/core/pressure/result.ts';
import { judge } from '../../src/core/pressure/verdict.ts';
import { fakeResult, MI, type FakeFigures } from './fake-results.ts';

export type Random = () => number;

/** The chance of each harm in a repeat, and the memory that a repeat leaves on average. */
export interface NodeModel {
  oomKills?: number;
  bystanderLost?: number;
  notReadySeconds?: number;
  nodeLost?: number;
  memory?: number;
}

export function seeded(seed: number): Random {
  let state = seed;
  return () => {
    state = (state * 48271) % 2147483647;
    return state / 2147483647;
  };
}

/** As a real run does, it ends with a repeat that loses the node. */
export function drawFigures(model: NodeModel, repeats: number, random: Random): FakeFigures[] {
  const sometimes = (chance = 0, amount = 1) => (random() < chance ? amount : 0);
  const figures: FakeFigures[] = [];
  while (figures.length < repeats && !figures.at(-1)?.nodeLost) {
    figures.push({
      evictions: 2,
      oomKills: sometimes(model.oomKills, 1 + Math.floor(3 * random())),
      bystanderLost: sometimes(model.bystanderLost),
      notReadySeconds: sometimes(model.notReadySeconds, 5 + 115 * random()),
      nodeLost: sometimes(model.nodeLost),
      lowestMemoryAvailable: 2 * random() * (model.memory ?? 200 * MI),
      podStartupP90: 1 + 3 * random(),
    });
  }
  return figures;
}

const CALM = fakeResult();

function resultOf(drawn: FakeFigures[]): PressureResult {
  const node = CALM.nodes[0]!;
  const calm = node.repeats[0]!;
  const repeats = drawn.map((figures) => ({ ...calm, figures: { ...calm.figures, ...figures } }));
  return { ...CALM, load: { ...CALM.load, repeats: repeats.length }, nodes: [{ ...node, repeats }] };
}

/** A recorded setting always differs, which is when the rule is readiest to call a gain. */
export function compareFigures(first: FakeFigures[], second: FakeFigures[]) {
  const [before, after] = [resultOf(first), resultOf(second)];
  const { verdict, mismatches } = judge({ before, after, mismatches: [], hasRecordedChange: true });
  return { verdict, comparable: mismatches.length === 0 };
}

const FLAKY = { oomKills: 0.3, bystanderLost: 0.1, notReadySeconds: 0.1 };
const HARDENED = { memory: 2000 * MI };
const same = (model: NodeModel): [NodeModel, NodeModel] => [model, model];

export const PAIRS: Record<string, [NodeModel, NodeModel]> = {
  'Equal: no harm': same({}),
  'Equal: OOM kills in every repeat': same({ oomKills: 1 }),
  'Equal: OOM kills in 50% of repeats': same({ oomKills: 0.5 }),
  'Equal: three harms, in 30%, 10% and 10%': same(FLAKY),
  'Equal: the node lost in 20%': same({ nodeLost: 0.2 }),
  'No harm, then three harms in 90% each': [{}, { oomKills: 0.9, bystanderLost: 0.9, notReadySeconds: 0.9 }],
  'No harm, then OOM kills in 50%': [{}, { oomKills: 0.5 }],
  'OOM kills in 20%, then in 90%': [{ oomKills: 0.2 }, { oomKills: 0.9 }],
  'OOM kills end, but the bystander is lost in 90%': [{ oomKills: 1 }, { ...HARDENED, bystanderLost: 0.9 }],
  'OOM kills end, with ten times the memory left': [{ oomKills: 0.9 }, HARDENED],
};

export const DRAWS = 1000;

/** In percent of the draws. */
export function ratesOf([before, after]: [NodeModel, NodeModel], repeats: number) {
  const random = seeded(20_250_101 + repeats);
  const counts = { better: 0, fails: 0 };
  for (let draw = 0; draw < DRAWS; draw++) {
    const comparison = compareFigures(drawFigures(before, repeats, random), drawFigures(after, repeats, random));
    if (comparison.verdict === 'better') counts.better++;
    if (failsAsRegression(comparison)) counts.fails++;
  }
  return { better: (100 * counts.better) / DRAWS, fails: (100 * counts.fails) / DRAWS };
}
