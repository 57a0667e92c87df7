// Did the change make the node safer, and at what price? These fields are those of `-o json`, so they are a contract.
import { DEFAULT_VERSION, releaseOf } from '../kubelet/release.ts';
import { sameSetting } from '../kubelet/same-setting.ts';
import { compareText, formatPath, getAt, leaves, type Json } from '../values/json.ts';
import { ONE, parseQuantity } from '../values/quantity.ts';
import { parseVersion } from '../values/version.ts';
import { listOf } from '../values/wording.ts';
import {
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

export type Verdict = 'better' | 'worse' | 'mixed' | 'inconclusive';

export interface ComparedFigure {
  name: FigureName;
  label: string;
  unit: Unit;
  before: Spread | null;
  after: Spread | null;
  /** Null unless it weighs in the verdict, and its ranges lie clearly apart. */
  change: 'better' | 'worse' | null;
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

/** Machines of one type differ by a little in the memory that they report. */
const TOLERANCE = 0.02;
/** With fewer, a range says little about noise. */
const ENOUGH_REPEATS = 3;
const CLEAR_GAP = { harmSeconds: 15, shareOfCapacity: 0.02, nearlyDry: 0.05, delaySeconds: 2 };
const BUSY_SHARE = 0.9;
const ALLOCATABLE: Readonly<Record<string, Unit>> = {
  cpu: 'cores',
  memory: 'bytes',
  'ephemeral-storage': 'bytes',
  pods: 'count',
};

export function compareResults(before: PressureResult, after: PressureResult): Comparison {
  const mismatches = mismatchesOf(before, after);
  const changes = changesOf(before.nodes[0]!, after.nodes[0]!);
  const figures = (Object.keys(FIGURES) as FigureName[])
    .map((name): ComparedFigure => {
      const { label, unit } = FIGURES[name];
      const spreads = { before: spreadOf(before.nodes, name), after: spreadOf(after.nodes, name) };
      return { name, label, unit, ...spreads, change: mismatches.length > 0 ? null : judge(name, spreads, before) };
    })
    .filter(({ name }) => isRelevant(name, before));
  const facts = { comparable: mismatches.length === 0, mismatches, changes, figures };
  const allocatable = allocatableOf(before.nodes[0]!, after.nodes[0]!);
  return { ...verdictOf(before, after, facts), ...facts, allocatable, notes: notesOn(before, after) };
}

/** Disk and PIDs are looked at only under their own load. */
export function isRelevant(name: FigureName, { load }: PressureResult): boolean {
  const { weighs }: FigureInfo = FIGURES[name];
  return weighs !== 'headroom' || name === 'lowestMemoryAvailable' || name === RESOURCES[load.kind].headroom;
}

function differs(a: number | undefined, b: number | undefined): boolean {
  return a !== undefined && b !== undefined && Math.abs(a - b) > TOLERANCE * Math.max(a, b);
}

function mismatchesOf(before: PressureResult, after: PressureResult): string[] {
  const [a, b] = [before.load, after.load];
  if (a.kind !== b.kind) return [`the load was ${a.kind}, and then ${b.kind}`];
  const found: string[] = [];
  const compare = (what: string, first: number | undefined, second: number | undefined, unit: Unit): void => {
    if (differs(first, second)) {
      found.push(`${what} was ${formatFigure(first!, unit)}, and then ${formatFigure(second!, unit)}`);
    }
  };
  compare('the load', a.amount, b.amount, RESOURCES[a.kind].unit);
  compare('the number of pods', a.pods, b.pods, 'count');
  compare('the ramp', a.rampSeconds, b.rampSeconds, 'seconds');
  compare('the duration', a.durationSeconds, b.durationSeconds, 'seconds');
  for (const [side, { nodes }] of Object.entries({ first: before, second: after })) {
    if ((spreadOf(nodes, 'loadPodsFailed')?.max ?? 0) > 0) found.push(`load pods of the ${side} run failed to run`);
  }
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
  const [old, now] = [before.kubeletConfig, after.kubeletConfig];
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

/** Ranges that only just part are noise: one OOM kill more says nothing, where none at all against some does. */
function judge(
  name: FigureName,
  spreads: Pick<ComparedFigure, 'before' | 'after'>,
  { load, nodes }: PressureResult,
): ComparedFigure['change'] {
  const { before, after } = spreads;
  const { weighs, unit }: FigureInfo = FIGURES[name];
  if (!before || !after || !weighs) return null;
  // A run ends with the first loss of its node, so that figure has no range to speak of.
  if (name === 'nodeLost' && before.max !== after.max) return after.max > 0 ? 'worse' : 'better';
  const hasFallen = after.max < before.min;
  const [low, high] = hasFallen ? [after.max, before.min] : [before.max, after.min];
  const hasRanges = Math.min(before.count, after.count) >= ENOUGH_REPEATS;
  const capacity = nodes[0]!.capacity[load.kind] ?? Infinity;
  const isFarApart = high > 3 * low && high - low >= CLEAR_GAP.shareOfCapacity * capacity;
  const isClear = {
    harm: high > 2 * low && (unit === 'count' ? low === 0 || hasRanges : high - low >= CLEAR_GAP.harmSeconds),
    headroom:
      name === RESOURCES[load.kind].headroom && isFarApart && (hasRanges || low < CLEAR_GAP.nearlyDry * capacity),
    delay: hasRanges && high > 1.5 * low && high - low >= CLEAR_GAP.delaySeconds,
  }[weighs];
  if (!isClear) return null;
  return hasFallen === (weighs === 'headroom') ? 'worse' : 'better';
}

export function reachedPressure({ load, nodes }: PressureResult): boolean {
  const signs = [
    'evictions',
    'oomKills',
    'pressureSeconds',
    'notReadySeconds',
    'kubeletRestarts',
    'unresponsiveSeconds',
  ] as const;
  if (signs.some((name) => (spreadOf(nodes, name)?.max ?? 0) > 0)) return true;
  return load.kind === 'cpu' && (spreadOf(nodes, 'peakCpuCores')?.max ?? 0) >= BUSY_SHARE * nodes[0]!.capacity.cpu;
}

function repeatsIn({ nodes }: PressureResult): number {
  return nodes.reduce((total, { repeats }) => total + repeats.length, 0);
}

function verdictOf(
  before: PressureResult,
  after: PressureResult,
  { mismatches, changes, figures }: Pick<Comparison, 'mismatches' | 'changes' | 'figures'>,
): Pick<Comparison, 'verdict' | 'reason'> {
  const open = (reason: string): Pick<Comparison, 'verdict' | 'reason'> => {
    for (const figure of figures) figure.change = null;
    return { verdict: 'inconclusive', reason };
  };
  if (mismatches.length > 0) return open(`The runs are not comparable: ${listOf(mismatches)}.`);
  if (!reachedPressure(before) && !reachedPressure(after)) {
    return open('Pressure was never reached. Raise --size or --duration.');
  }
  // A gain is no clear win if some harm has appeared with it, however seldom.
  for (const figure of figures.some(({ change }) => change === 'better') ? figures : []) {
    const { weighs }: FigureInfo = FIGURES[figure.name];
    if (weighs === 'harm' && figure.before?.max === 0 && (figure.after?.max ?? 0) > 0) figure.change = 'worse';
  }
  const [better, worse] = (['better', 'worse'] as const).map((way) =>
    figures.filter(({ change }) => change === way).map(({ label }) => label),
  ) as [string[], string[]];
  if (better.length + worse.length === 0) return open('The ranges overlap, or lie too close to tell apart.');
  if (changes.length === 0 && Math.min(repeatsIn(before), repeatsIn(after)) < ENOUGH_REPEATS) {
    return open(
      `No recorded setting differs, and with fewer than ${ENOUGH_REPEATS} repeats the difference may be noise.`,
    );
  }
  const grounds = [
    better.length > 0 && `Better in ${listOf(better)}.`,
    worse.length > 0 && `Worse in ${listOf(worse)}.`,
  ];
  const oneWay = better.length > 0 ? 'better' : 'worse';
  return {
    verdict: better.length > 0 && worse.length > 0 ? 'mixed' : oneWay,
    reason: grounds.filter(Boolean).join(' '),
  };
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
  if (Math.min(repeatsIn(before), repeatsIn(after)) < ENOUGH_REPEATS) {
    notes.push(`With fewer than ${ENOUGH_REPEATS} repeats, only harm, or running dry, on one side alone can decide.`);
  }
  return notes;
}
