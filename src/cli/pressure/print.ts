// Formats pressure results and comparisons for a terminal.
import { isRelevant, type Comparison } from '../../core/pressure/compare.ts';
import {
  FIGURES,
  formatFigure,
  formatSpread,
  RESOURCES,
  spreadOf,
  type FigureName,
} from '../../core/pressure/figures.ts';
import type { PressureResult } from '../../core/pressure/result.ts';
import { reachedPressure } from '../../core/pressure/verdict.ts';
import type { Json } from '../../core/values/json.ts';
import { listOf, plural, show } from '../../core/values/wording.ts';
import { formatTable } from '../common/table.ts';
import { printable } from '../common/terminal.ts';

export function describeLoad({
  load,
  nodes,
}: {
  load: PressureResult['load'];
  nodes: readonly { name: string }[];
}): string {
  const { kind, amount, pods, rampSeconds, durationSeconds, repeats } = load;
  const what = `${formatFigure(amount, RESOURCES[kind].unit)} of ${kind} in ${plural(pods, 'pod')}`;
  const where = listOf(nodes.map(({ name }) => printable(name)));
  return `${what} on ${where}: ramp ${rampSeconds}s, hold ${durationSeconds}s, ${plural(repeats, 'repeat')}`;
}

function whyNotMeasured(results: readonly PressureResult[], names: readonly FigureName[]): string[] {
  const repeats = results.flatMap(({ nodes }) => nodes.flatMap((node) => node.repeats));
  const labelsByReason = new Map<string, string[]>();
  for (const name of names) {
    const reason = repeats.map(({ notMeasured }) => notMeasured[name]).find(Boolean);
    if (reason) labelsByReason.set(reason, [...(labelsByReason.get(reason) ?? []), FIGURES[name].label]);
  }
  return [...labelsByReason].map(([reason, labels]) => `Not measured (${labels.join('; ')}): ${reason}.`);
}

function paragraphs(...blocks: (string | readonly string[])[]): string {
  const texts = blocks.map((block) =>
    typeof block === 'string' ? block : block.map((line) => `${printable(line)}\n`).join(''),
  );
  return texts.filter(Boolean).join('\n');
}

export function formatResult(result: PressureResult): string {
  const names = (Object.keys(FIGURES) as FigureName[]).filter((name) => isRelevant(name, result));
  const rows = names.map((name) => [
    FIGURES[name].label,
    formatSpread(spreadOf(result.nodes, name), FIGURES[name].unit),
  ]);
  const incidents = result.nodes.flatMap(({ repeats }) => repeats.flatMap((repeat) => repeat.incidents));
  const signals = [...new Set(incidents.flatMap(({ signal }) => signal ?? []))];
  return paragraphs([describeLoad(result)], formatTable([['FIGURE', 'MEDIAN (RANGE)'], ...rows], '  '), [
    ...(signals.length > 0 ? [`Evicted for ${listOf(signals)}.`] : []),
    ...whyNotMeasured([result], names),
    ...(reachedPressure(result) ? [] : ['Pressure was never reached. Raise --size or --duration.']),
  ]);
}

export function formatComparison(before: PressureResult, after: PressureResult, comparison: Comparison): string {
  const { verdict, reason, comparable, changes, allocatable, figures, notes } = comparison;
  const text = (value: Json): string => {
    if (value === null) return 'unset';
    return typeof value === 'string' ? value : show(value);
  };
  const changed = [
    ...changes.map((change) => [change.name, text(change.before), text(change.after)]),
    ...allocatable.map(({ resource, unit, before: first, after: second }) => [
      `allocatable ${resource}`,
      formatFigure(first, unit),
      `${formatFigure(second, unit)} (${second > first ? '+' : ''}${formatFigure(second - first, unit)})`,
    ]),
  ];
  const rows = figures.map((each) => [
    each.label,
    formatSpread(each.before, each.unit),
    formatSpread(each.after, each.unit),
    each.change ?? '',
  ]);
  return paragraphs(
    [
      `Before: ${describeLoad(before)}`,
      `After:  ${describeLoad(after)}`,
      `The runs are ${comparable ? '' : 'not '}comparable.`,
    ],
    changed.length > 0
      ? formatTable([['CHANGED', 'BEFORE', 'AFTER'], ...changed], '  ')
      : ['No recorded setting differs.'],
    formatTable([['MEDIAN (RANGE)', 'BEFORE', 'AFTER', ''], ...rows], '  '),
    [
      ...whyNotMeasured(
        [before, after],
        figures.map(({ name }) => name),
      ),
      ...notes,
    ],
    [`Verdict: ${verdict}. ${reason}`],
  );
}
