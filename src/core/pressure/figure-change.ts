// Whether one figure clearly moved between two runs. A regression needs less evidence than a gain.
import { FIGURES, percentile, type FigureInfo, type FigureName } from './figures.ts';
import { rankShift } from './rank-test.ts';

export type Change = 'better' | 'worse' | null;

/** A figure's values in the repeats that measured it. Neither list is empty. */
export interface Measurements {
  before: readonly number[];
  after: readonly number[];
}

/** With fewer, a range says little about noise. */
export const ENOUGH_REPEATS = 3;
/** In standard deviations of the rank test: chance passes them about 2 and 0.5 times in 100. */
const SIGNIFICANT = { regression: 2, gain: 2.6 };
const CLEAR_GAP = { harmCount: 2, harmSeconds: 15, shareOfCapacity: 0.02, nearlyDry: 0.05, delaySeconds: 2 };
/** One failed request for statistics shows as a few seconds. */
const LEAST_UNRESPONSIVE_SECONDS = 10;

function highest(values: readonly number[]): number {
  return values.reduce((a, b) => Math.max(a, b));
}

function lowest(values: readonly number[]): number {
  return values.reduce((a, b) => Math.min(a, b));
}

function mean(values: readonly number[]): number {
  return values.reduce((a, b) => a + b) / values.length;
}

function shareOf(values: readonly number[], holds: (value: number) => boolean): number {
  return values.filter(holds).length / values.length;
}

function frequency(values: readonly number[]): number {
  return shareOf(values, (value) => value > 0);
}

function hasRanges({ before, after }: Measurements): boolean {
  return Math.min(before.length, after.length) >= ENOUGH_REPEATS;
}

export function harmChange(name: FigureName, measurements: Measurements): Change {
  if (hasHarmGrown(name, measurements)) return 'worse';
  return hasHarmShrunk(name, measurements) && !hasHarmRisenAtAll(measurements) ? 'better' : null;
}

/** In its worst repeat, its mean or its frequency. Noise can do this, so it only stands in the way of a gain. */
export function hasHarmRisenAtAll({ before, after }: Measurements): boolean {
  const roundingError = 1e-9;
  return [highest, mean, frequency].some((measure) => measure(after) > measure(before) + roundingError);
}

function isTime(name: FigureName): boolean {
  const { unit }: FigureInfo = FIGURES[name];
  return unit === 'seconds';
}

function hasHarmGrown(name: FigureName, { before, after }: Measurements): boolean {
  const least = name === 'unresponsiveSeconds' ? LEAST_UNRESPONSIVE_SECONDS : 0;
  if (highest(after) === 0 || highest(after) < least) return false;
  const worstBefore = highest(before);
  if (worstBefore === 0) return true;

  const gap = isTime(name) ? CLEAR_GAP.harmSeconds : CLEAR_GAP.harmCount;
  const shareAbove = (factor: number): number =>
    shareOf(after, (value) => value >= factor * worstBefore && value >= worstBefore + gap);
  const isLarger = shareAbove(1.5) === 1 || shareAbove(2) >= 0.5 || shareAbove(isTime(name) ? 3 : 5) > 0;
  const isMoreFrequent = frequency(after) - frequency(before) > 0.5;
  const isShifted = rankShift(before, after) >= SIGNIFICANT.regression && mean(after) >= 1.25 * mean(before);
  return isLarger || isMoreFrequent || isShifted;
}

function hasHarmShrunk(name: FigureName, measurements: Measurements): boolean {
  const { before, after } = measurements;
  const isHalved = (high: number, low: number): boolean =>
    high > 2 * low && (!isTime(name) || high - low >= CLEAR_GAP.harmSeconds);
  const canTell = isTime(name) || highest(after) === 0 || hasRanges(measurements);
  if (canTell && isHalved(lowest(before), highest(after))) return true;
  return rankShift(after, before) >= SIGNIFICANT.gain && isHalved(mean(before), mean(after));
}

interface Separation {
  hasRisen: boolean;
  low: number;
  high: number;
}

/** The medians if the rank test tells the runs apart, so that one stray repeat hides nothing. Else the ranges' near ends. */
function separationOf({ before, after }: Measurements): Separation {
  const shift = rankShift(before, after);
  const isSignificant = Math.abs(shift) >= SIGNIFICANT.gain;
  const hasRisen = isSignificant ? shift > 0 : highest(after) >= lowest(before);
  const [lower, upper] = hasRisen ? [before, after] : [after, before];
  if (isSignificant) return { hasRisen, low: percentile(lower, 0.5) ?? 0, high: percentile(upper, 0.5) ?? 0 };
  return { hasRisen, low: highest(lower), high: lowest(upper) };
}

export function headroomChange(measurements: Measurements, capacity: number): Change {
  const { hasRisen, low, high } = separationOf(measurements);
  const isFarApart = high > 3 * low && high - low >= CLEAR_GAP.shareOfCapacity * capacity;
  const nearlyDry = CLEAR_GAP.nearlyDry * capacity;
  const isOneSideDry = low < nearlyDry && high >= nearlyDry;
  if (!isFarApart || !(hasRanges(measurements) || isOneSideDry)) return null;
  return hasRisen ? 'better' : 'worse';
}

export function delayChange(measurements: Measurements): Change {
  const { hasRisen, low, high } = separationOf(measurements);
  if (!hasRanges(measurements) || high <= 1.5 * low || high - low < CLEAR_GAP.delaySeconds) return null;
  return hasRisen ? 'worse' : 'better';
}
