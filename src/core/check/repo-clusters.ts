// Tells from their paths which profiles of a repository are plainly for different clusters.
import { withSlashes } from '../values/names.ts';

/** Each entry of such a folder stands by itself. */
const ALTERNATIVES =
  /^(clusters?|overlays?|envs?|environments?|stages|regions|sites|examples?|samples?|testdata|fixtures)$/i;
const ENVIRONMENT =
  /(?<![a-z])(prod(uction)?|prd|pre-?prod|stag(e|ing)|stg|dev(elopment)?|test(ing)?|qa|uat|sandbox|(cluster|env)-\w+|(us|eu|ap)-[a-z]+(-?\d)?)\d*(?![a-z])/gi;

export interface Placed {
  name: string;
  file: string;
}

/** The words of a name that stand for an environment or a region, or nothing. */
export function environmentIn(name: string): string {
  return name.match(ENVIRONMENT)?.join() ?? '';
}

/** Returns a function that gives the same text for files that may be for one cluster. */
export function clusterFinder(profiles: readonly Placed[]): (file: string) => string {
  const forks = forksOf(profiles);
  return (file) => {
    const steps = stepsOf(file);
    const marks = steps.map((step, index) => {
      const path = steps.slice(0, index + 1).join('/');
      if (forks.has(path) || ALTERNATIVES.test(steps[index - 1] ?? '')) return path;
      return index < steps.length - 1 ? environmentIn(step) : '';
    });
    return marks.filter(Boolean).join('\n');
  };
}

function stepsOf(file: string): string[] {
  return withSlashes(file).replace(/^\.\//, '').split('/');
}

/** A cluster has one profile of a name, so where the paths of two namesakes part, two clusters do. */
function forksOf(profiles: readonly Placed[]): Set<string> {
  const forks = new Set<string>();
  const previous = new Map<string, string[]>();
  for (const { name, file } of profiles) {
    const steps = stepsOf(file);
    const other = previous.get(name) ?? steps;
    const fork = steps.findIndex((step, index) => step !== other[index]);
    if (fork >= 0) for (const path of [steps, other]) forks.add(path.slice(0, fork + 1).join('/'));
    previous.set(name, steps);
  }
  return forks;
}
