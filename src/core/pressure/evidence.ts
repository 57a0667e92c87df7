// What keeps two runs from proving anything: a load that did not run, or harm that went unmeasured.
import { listOf } from '../values/wording.ts';
import { FIGURES, HARMS, NO_BYSTANDER, valuesOf, type FigureName } from './figures.ts';
import type { PressureResult, Repeat } from './result.ts';

export function repeatsOf({ nodes }: PressureResult): Repeat[] {
  return nodes.flatMap(({ repeats }) => repeats);
}

function isLost({ figures }: Repeat): boolean {
  return (figures.nodeLost ?? 0) > 0;
}

function loadPodsRefused({ figures, incidents }: Repeat): number {
  const others = incidents.filter(({ type, role = 'load' }) => type === 'rejection' && role !== 'load');
  return Math.max(0, (figures.rejections ?? 0) - others.length);
}

/** `side` is "first" or "second". */
export function whyLoadDidNotRun(result: PressureResult, side: string): string[] {
  const repeats = repeatsOf(result);
  if (repeats.some(({ figures }) => (figures.loadPodsFailed ?? 0) > 0)) {
    return [`load pods of the ${side} run failed to run`];
  }
  if (repeats.some((repeat) => loadPodsRefused(repeat) >= result.load.pods)) {
    return [`every load pod was refused admission in a repeat of the ${side} run`];
  }
  const hasNoFigures = repeats.every(({ figures }) => HARMS.every((name) => typeof figures[name] !== 'number'));
  if (hasNoFigures) return [`the ${side} run has no figures of harm`];
  const startedNone = (repeat: Repeat): boolean => repeat.figures.podStartupP50 === null && !isLost(repeat);
  return repeats.some(startedNone) ? [`no load pod started in a repeat of the ${side} run`] : [];
}

/** With any of these, harm that was seen still counts, but seeing none proves nothing. */
export function gapsIn(before: PressureResult, after: PressureResult): string[] {
  const repeats = repeatsOf(after);
  if (repeats.some(isLost)) return ['a node was lost in the second run, so not all of its harm was seen'];
  const gaps: string[] = [];
  const done = Math.min(...after.nodes.map((node) => node.repeats.length));
  if (repeats.some(({ figures }) => figures.recoverySeconds === null)) {
    gaps.push('a node had not recovered when the second run ended');
  } else if (done < after.load.repeats) {
    gaps.push(`the second run ended after ${done} of ${after.load.repeats} repeats`);
  }
  if (meanRefused(after) > meanRefused(before)) {
    gaps.push('more load pods were refused admission in the second run, so it bore less load');
  }

  const expected = HARMS.filter((name) => isPartOfTest(name, [...repeatsOf(before), ...repeats]));
  const unmeasured = {
    first: expected.filter((name) => lacksBaseline(name, before, after)),
    second: expected.filter((name) => valuesOf(after.nodes, name).length < repeats.length),
  };
  for (const [side, names] of Object.entries(unmeasured)) {
    const labels = names.map((name) => FIGURES[name].label);
    if (labels.length > 0) gaps.push(`the ${side} run lacks figures for ${listOf(labels)}`);
  }
  return gaps;
}

function meanRefused(result: PressureResult): number {
  const repeats = repeatsOf(result);
  return repeats.reduce((total, repeat) => total + loadPodsRefused(repeat), 0) / repeats.length;
}

/** Telescope's test has no bystander, and a result has no key for a figure that is newer than it. */
function isPartOfTest(name: FigureName, repeats: readonly Repeat[]): boolean {
  return repeats.some(({ figures, notMeasured }) => name in figures && notMeasured[name] !== NO_BYSTANDER);
}

/** A lost node reports nothing, but no harm at all afterwards cannot be more than it had. */
function lacksBaseline(name: FigureName, before: PressureResult, after: PressureResult): boolean {
  if (valuesOf(before.nodes, name).length > 0) return false;
  return !repeatsOf(before).every(isLost) || valuesOf(after.nodes, name).some((value) => value > 0);
}
