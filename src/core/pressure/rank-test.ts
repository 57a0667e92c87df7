// Whether one set of measurements lies above another by more than chance would put it: the Mann-Whitney test.

/** With fewer values on a side, the normal approximation is too rough. */
const LEAST_VALUES = 5;

/** In standard deviations, corrected for ties. Positive if `second` lies higher; 0 if there are too few values. */
export function rankShift(first: readonly number[], second: readonly number[]): number {
  if (Math.min(first.length, second.length) < LEAST_VALUES) return 0;
  const all = [...first, ...second].sort((a, b) => a - b);
  const lowestRank = new Map<number, number>();
  const highestRank = new Map<number, number>();
  all.forEach((value, rank) => {
    if (!lowestRank.has(value)) lowestRank.set(value, rank);
    highestRank.set(value, rank);
  });
  const centredRank = (value: number): number =>
    ((lowestRank.get(value) ?? 0) + (highestRank.get(value) ?? 0) - (all.length - 1)) / 2;
  const excess = second.reduce((total, value) => total + centredRank(value), 0);
  const squares = all.reduce((total, value) => total + centredRank(value) ** 2, 0);
  const variance = (first.length * second.length * squares) / (all.length * (all.length - 1));
  return variance === 0 ? 0 : excess / Math.sqrt(variance);
}
