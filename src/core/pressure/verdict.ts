// The rule that turns two comparable runs into a verdict. docs/pressure.md states it, with how often it errs.
import { listOf } from '../values/wording.ts';
import { gapsIn, repeatsOf } from './evidence.ts';
import {
  delayChange,
  ENOUGH_REPEATS,
  harmChange,
  hasHarmRisenAtAll,
  headroomChange,
  type Change,
  type Measurements,
} from './figure-change.ts';
import { FIGURES, HARMS, RESOURCES, valuesOf, type FigureName } from './figures.ts';
import type { PressureResult } from './result.ts';

export type Verdict = 'better' | 'worse' | 'mixed' | 'inconclusive';

export interface Judgement {
  verdict: Verdict;
  reason: string;
  /** The figures that the verdict rests on. */
  moved: Map<FigureName, NonNullable<Change>>;
  /** Why the runs are not comparable. */
  mismatches: string[];
  /** What went unmeasured beside a regression that shows all the same. */
  gaps: string[];
}

interface Runs {
  before: PressureResult;
  after: PressureResult;
  /** How the loads or the nodes differ. */
  mismatches: string[];
  hasRecordedChange: boolean;
}

const BUSY_SHARE = 0.9;

export function reachedPressure({ load, nodes }: PressureResult): boolean {
  const signs: FigureName[] = [...HARMS, 'evictions', 'pressureSeconds'];
  if (signs.some((name) => valuesOf(nodes, name).some((value) => value > 0))) return true;
  const cores = nodes[0]?.capacity.cpu ?? Infinity;
  return load.kind === 'cpu' && valuesOf(nodes, 'peakCpuCores').some((peak) => peak >= BUSY_SHARE * cores);
}

export function hasEnoughRepeats(...results: PressureResult[]): boolean {
  return results.every((result) => repeatsOf(result).length >= ENOUGH_REPEATS);
}

export function judge(runs: Runs): Judgement {
  const { before, after, mismatches, hasRecordedChange } = runs;
  if (mismatches.length > 0) return notComparable(mismatches);
  const gaps = gapsIn(before, after);
  const hasPressure = reachedPressure(before) || reachedPressure(after);
  const mayBeNoise = !hasRecordedChange && !hasEnoughRepeats(before, after);

  const clear = hasPressure ? clearChanges(runs) : [];
  // Added harm counts even with no cause in sight: a result records only part of a node's configuration.
  const moved = new Map(clear.filter(([name, way]) => !mayBeNoise || (way === 'worse' && HARMS.includes(name))));
  const labels = (way: Change): string[] =>
    [...moved].filter(([, each]) => each === way).map(([name]) => FIGURES[name].label);
  for (const name of labels('better').length > 0 ? HARMS : []) {
    const measurements = measurementsOf(name, runs);
    if (measurements && hasHarmRisenAtAll(measurements)) moved.set(name, 'worse');
  }

  const [better, worse] = [labels('better'), labels('worse')];
  const [gain, loss] = [`Better in ${listOf(better)}.`, `Worse in ${listOf(worse)}.`];
  const decided = (verdict: Verdict, reason: string): Judgement => ({ verdict, reason, moved, mismatches: [], gaps });
  if (worse.length > 0) return better.length > 0 ? decided('mixed', `${gain} ${loss}`) : decided('worse', loss);
  if (gaps.length > 0) return notComparable(gaps);
  if (better.length > 0) return decided('better', gain);
  if (!hasPressure) return inconclusive('Pressure was never reached. Raise --size or --duration.');
  if (clear.length === 0) return inconclusive('The ranges overlap, or lie too close to tell apart.');
  return inconclusive(
    `No recorded setting differs, and with fewer than ${ENOUGH_REPEATS} repeats the difference may be noise.`,
  );
}

function inconclusive(reason: string): Judgement {
  return { verdict: 'inconclusive', reason, moved: new Map(), mismatches: [], gaps: [] };
}

function notComparable(mismatches: string[]): Judgement {
  return { ...inconclusive(`The runs are not comparable: ${listOf(mismatches)}.`), mismatches };
}

function measurementsOf(name: FigureName, runs: Runs): Measurements | undefined {
  const [before, after] = [valuesOf(runs.before.nodes, name), valuesOf(runs.after.nodes, name)];
  return before.length > 0 && after.length > 0 ? { before, after } : undefined;
}

function clearChanges(runs: Runs): [FigureName, NonNullable<Change>][] {
  const { load, nodes } = runs.before;
  const changeOf = (name: FigureName, measurements: Measurements): Change => {
    if (HARMS.includes(name)) return harmChange(name, measurements);
    if (name === 'podStartupP90') return delayChange(measurements);
    if (name !== RESOURCES[load.kind].headroom) return null;
    return headroomChange(measurements, nodes[0]?.capacity[load.kind] ?? Infinity);
  };
  return (Object.keys(FIGURES) as FigureName[]).flatMap((name): [FigureName, NonNullable<Change>][] => {
    const measurements = measurementsOf(name, runs);
    const change = measurements && changeOf(name, measurements);
    return change ? [[name, change]] : [];
  });
}
