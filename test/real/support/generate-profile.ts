// One profile of files, units and sysctls for each seed.
import { seededRandom } from './generate.ts';
import { HARMFUL, HARMLESS, type Ingredient } from './ingredients.ts';

export interface GeneratedProfile {
  seed: number;
  /** The name of its one harmful ingredient, if it has one. */
  harm: string | undefined;
  title: string;
  spec: Required<Omit<Ingredient, 'name'>>;
}

/** Odd seeds are harmful. The kinds of harm take turns, so that a run of 50 seeds has every harmful ingredient. */
export function generateProfile(seed: number): GeneratedProfile {
  const { pick } = seededRandom(seed);
  const harmful = seed % 2 === 1 ? harmfulAt(Math.floor(seed / 2)) : undefined;
  const chosen = harmful ? [harmful] : [];
  while (chosen.length < (harmful ? 3 : 8)) {
    const next = pick(HARMLESS);
    const taken = chosen.flatMap(placesOf);
    if (!placesOf(next).some((place) => taken.includes(place))) chosen.push(next);
  }
  const spec = {
    files: chosen.flatMap(({ files = [] }) => files),
    units: chosen.flatMap(({ units = [] }) => units),
    sysctls: Object.fromEntries(chosen.flatMap(({ sysctls = {} }) => Object.entries(sysctls))),
  };
  return { seed, harm: harmful?.name, title: chosen.map(({ name }) => name).join(', '), spec };
}

function harmfulAt(turn: number): Ingredient {
  const kinds = Object.values(HARMFUL);
  const kind = kinds[turn % kinds.length]!;
  return kind[Math.floor(turn / kinds.length) % kind.length]!;
}

function placesOf({ files = [], units = [], sysctls = {} }: Ingredient): string[] {
  return [...files.map(({ path }) => path), ...units.map(({ name }) => name), ...Object.keys(sysctls)];
}
