// Did the change make the node safer, and at what price? These fields are those of `-o json`, so they are a contract.
import { DEFAULT_VERSION, releaseOf } from '../kubelet/release.ts';
import { sameSetting } from '../kubelet/same-setting.ts';
import { redactConfig } from '../change/kubelet/secrets.ts';
import { compareText, formatPath, getAt, leaves, type Json } from '../values/json.ts';
import { ONE, parseQuantity } from '../values/quantity.ts';
import { parseVersion } from '../values/version.ts';
import { repeatsOf, whyLoadDidNotRun } from './evidence.ts';
import { ENOUGH_REPEATS, type Change } from './figure-change.ts';
import {
  differs,
  FIGURES,
  formatFigure,
  RESOURCES,
  spreadOf,
  type FigureInfo,
  type FigureName,
  type Spread,
  type Unit,
} from './figures.ts';
import type { NodeResult, PressureResult } from './result.ts';
import { hasEnoughRepeats, judge, type Verdict } from './verdict.ts';

export interface ComparedFigure {
  name: FigureName;
  label: string;
  unit: Unit;
  before: Spread | null;
  after: Spread | null;
  /** Null unless the verdict rests on it. */
  change: Change;
}

export interface Comparison {
  verdict: Verdict;
  /** The verdict's grounds, in one sentence. */
  reason: string;
  comparable: boolean;
  /** Why the runs are not comparable. */
  mismatches: string[];
  /** Kubelet settings, software and profiles that differ. Null for one that is not set. */
  changes: { name: string; before: Json; after: Json }[];
  /** Only resources that differ. */
  allocatable: { resource: string; unit: Unit; before: number; after: number }[];
  figures: ComparedFigure[];
  notes: string[];
}

const ALLOCATABLE: Readonly<Record<string, Unit>> = {
  cpu: 'cores',
  memory: 'bytes',
  'ephemeral-storage': 'bytes',
  pods: 'count',
};

export function compareResults(before: PressureResult, after: PressureResult): Comparison {
  const changes = changesOf(before.nodes[0]!, after.nodes[0]!);
  const { verdict, reason, moved, mismatches, gaps } = judge({
    before,
    after,
    mismatches: mismatchesOf(before, after),
    hasRecordedChange: changes.length > 0,
  });
  const figures = (Object.keys(FIGURES) as FigureName[])
    .filter((name) => isRelevant(name, before))
    .map((name): ComparedFigure => {
      const { label, unit } = FIGURES[name];
      const spreads = { before: spreadOf(before.nodes, name), after: spreadOf(after.nodes, name) };
      return { name, label, unit, ...spreads, change: moved.get(name) ?? null };
    });
  const allocatable = allocatableOf(before.nodes[0]!, after.nodes[0]!);
  const notes = [...gaps.map((gap) => `The evidence is incomplete: ${gap}.`), ...notesOn(before, after)];
  return { verdict, reason, comparable: mismatches.length === 0, mismatches, changes, figures, allocatable, notes };
}

/** What `--fail-on regression` fails for. Results that cannot be compared must not pass. */
export function failsAsRegression({ verdict, comparable }: Pick<Comparison, 'verdict' | 'comparable'>): boolean {
  return verdict === 'worse' || verdict === 'mixed' || !comparable;
}

/** Disk and PIDs are looked at only under their own load. */
export function isRelevant(name: FigureName, { load }: PressureResult): boolean {
  const { weighs }: FigureInfo = FIGURES[name];
  return weighs !== 'headroom' || name === 'lowestMemoryAvailable' || name === RESOURCES[load.kind].headroom;
}

function mismatchesOf(before: PressureResult, after: PressureResult): string[] {
  const [a, b] = [before.load, after.load];
  if (a.kind !== b.kind) return [`the load was ${a.kind}, and then ${b.kind}`];
  const found: string[] = [];
  const compare = (what: string, first: number | undefined, second: number | undefined, unit: Unit): void => {
    if (first !== undefined && second !== undefined && differs(first, second)) {
      found.push(`${what} was ${formatFigure(first, unit)}, and then ${formatFigure(second, unit)}`);
    }
  };
  compare('the load', a.amount, b.amount, RESOURCES[a.kind].unit);
  compare('the number of pods', a.pods, b.pods, 'count');
  compare('the ramp', a.rampSeconds, b.rampSeconds, 'seconds');
  compare('the duration', a.durationSeconds, b.durationSeconds, 'seconds');
  found.push(...whyLoadDidNotRun(before, 'first'), ...whyLoadDidNotRun(after, 'second'));
  for (const kind of new Set(['memory', 'cpu', a.kind] as const)) {
    const [first, ...others] = [...before.nodes, ...after.nodes].map(({ capacity }) => capacity[kind]);
    compare(
      `the nodes' ${kind} capacity`,
      first,
      others.find((other) => differs(first, other)),
      RESOURCES[kind].unit,
    );
  }
  return found;
}

function changesOf(before: NodeResult, after: NodeResult): Comparison['changes'] {
  const release = releaseOf(parseVersion(after.software.kubelet ?? '') ?? DEFAULT_VERSION);
  // A stored result may be from a release that knew fewer secrets.
  const [old, now] = [before, after].map(({ kubeletConfig }) => kubeletConfig && redactConfig(kubeletConfig));
  const paths = new Map((old && now ? [...leaves(old), ...leaves(now)] : []).map(([path]) => [formatPath(path), path]));
  const settings = [...paths]
    .map(([name, path]) => ({ name, path, before: getAt(old, path) ?? null, after: getAt(now, path) ?? null }))
    .filter((each) => !sameSetting(each.path, each.before, each.after, release))
    .map(({ path: _path, ...change }) => change)
    .sort((a, b) => compareText(a.name, b.name));
  const named = (part: 'software' | 'profiles', prefix: string): Comparison['changes'] =>
    Object.keys({ ...before[part], ...after[part] })
      .map((key) => ({
        name: `${prefix} ${key}`,
        before: getAt(before[part], [key]) ?? null,
        after: getAt(after[part], [key]) ?? null,
      }))
      .filter((each) => each.before !== each.after);
  return [...settings, ...named('software', 'version of'), ...named('profiles', 'profile')];
}

function allocatableOf(before: NodeResult, after: NodeResult): Comparison['allocatable'] {
  return Object.entries(ALLOCATABLE).flatMap(([resource, unit]) => {
    const [first, second] = [before, after].map(({ allocatable }) => parseQuantity(allocatable[resource] ?? ''));
    if (first === undefined || second === undefined || first === second) return [];
    return [{ resource, unit, before: Number(first) / Number(ONE), after: Number(second) / Number(ONE) }];
  });
}

function notesOn(before: PressureResult, after: PressureResult): string[] {
  const notes: string[] = [];
  for (const [side, { nodes }] of Object.entries({ before, after })) {
    if (nodes.some(({ kubeletConfig }) => !kubeletConfig)) {
      notes.push(`The kubelet's settings ${side} could not be read.`);
    }
    if (nodes.some((node) => changesOf(nodes[0]!, node).length > 0)) {
      notes.push(`The nodes ${side} differ among themselves. The changes shown are those of ${nodes[0]!.name}.`);
    }
  }
  const underPressure = [before, after].flatMap(repeatsOf).filter(({ figures }) => figures.pressureSeconds);
  if (new Set(underPressure.map(({ stillHeld }) => stillHeld === undefined)).size > 1) {
    notes.push(
      'Only some repeats waited until the kubelet dropped its pressure condition, so the times under pressure and of recovery are not alike. The verdict does not use them.',
    );
  }
  if (!hasEnoughRepeats(before, after)) {
    notes.push(`With fewer than ${ENOUGH_REPEATS} repeats, chance can decide the verdict. Raise --repeats to be sure.`);
  }
  return notes;
}
