// Sizes of seeded properties and slow tables. vitest.config.mjs runs every file that imports this one in both projects.

const IS_SAMPLE = process.env.NODETAILOR_SWEEPS === 'sample';

/** `sample` cases under `npm test`, and `all` of them under `npm run test:exhaustive`. CASES overrides both. */
export function sweep(sample: number, all: number): number {
  if (process.env.CASES) return Number(process.env.CASES);
  return IS_SAMPLE ? sample : all;
}

/** For a table whose rows each start a process: every fourth row under `npm test`, and otherwise all. */
export function sweepRows<Row>(rows: readonly Row[]): readonly Row[] {
  return IS_SAMPLE ? rows.filter((_row, index) => index % 4 === 0) : rows;
}
