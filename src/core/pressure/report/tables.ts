// The sections of the page that are tables.
import type { Json } from '../../values/json.ts';
import type { ComparedFigure, Comparison } from '../compare.ts';
import { formatFigure, percentile } from '../figures.ts';
import type { Histogram, PressureResult } from '../result.ts';
import { markup, type Content, type Markup } from './markup.ts';

function table(style: string, headings: string[], rows: Content[][]): Markup {
  const body = rows.map(
    ([name, ...cells]) => markup`<tr><th scope="row">${name}</th>${cells.map((cell) => markup`<td>${cell}</td>`)}</tr>`,
  );
  return markup`<table class="${style}">
    <thead><tr>${headings.map((heading) => markup`<th scope="col">${heading}</th>`)}</tr></thead>
    <tbody>${body}</tbody>
  </table>`;
}

function aside(text: string): Markup {
  return markup`<span class="aside">${text}</span>`;
}

function settingCell(value: Json): Markup {
  if (value === null) return aside('not set');
  return markup`<code>${typeof value === 'string' && value !== '' ? value : JSON.stringify(value)}</code>`;
}

export function changesSection({ changes }: Comparison): Markup {
  const rows = changes.map(({ name, before, after }) => [
    markup`<code>${name}</code>`,
    settingCell(before),
    settingCell(after),
  ]);
  const content =
    rows.length > 0 ? table('settings', ['Setting', 'Before', 'After'], rows) : aside('No recorded setting differs.');
  return markup`<section><h2>What changed</h2>${content}</section>`;
}

export function priceSection({ allocatable }: Comparison): Markup {
  const rows = allocatable.map(({ resource, unit, before, after }) => {
    const sign = after < before ? '−' : '+';
    const difference = Math.abs(after - before);
    const share = before > 0 && aside(`(${sign}${((100 * difference) / before).toFixed(1)}%)`);
    const price = markup`<b>${sign}${formatFigure(difference, unit)}</b> ${share}`;
    return [resource, formatFigure(before, unit), formatFigure(after, unit), price];
  });
  const headings = ['Per node', 'Before', 'After', 'Change'];
  const content = rows.length > 0 ? table('price', headings, rows) : aside('Allocatable did not change.');
  return markup`<section><h2>Price in allocatable</h2>${content}</section>`;
}

function figureCell(figure: ComparedFigure, side: 'before' | 'after', { nodes }: PressureResult): Markup {
  const repeats = nodes.flatMap((node) => node.repeats);
  const reasons = new Set(repeats.flatMap(({ notMeasured }) => notMeasured[figure.name] ?? []));
  const why = [...reasons].join('; ') || 'no reason was recorded';
  const spread = figure[side];
  if (!spread) return markup`<i>not measured</i><small>${why}</small>`;
  const [median, min, max] = [spread.median, spread.min, spread.max].map((value) => formatFigure(value, figure.unit));
  const missing = repeats.length - spread.count;
  return markup`${median} ${min !== max && aside(`(${min} to ${max})`)}
    ${missing > 0 && markup`<small>not measured in ${missing} of ${repeats.length} repeats: ${why}</small>`}`;
}

export function figuresSection(before: PressureResult, after: PressureResult, { figures }: Comparison): Markup {
  const rows = figures.map((figure) => [
    figure.label,
    figureCell(figure, 'before', before),
    figureCell(figure, 'after', after),
    figure.change !== null && markup`<b class="change ${figure.change}">${figure.change}</b>`,
  ]);
  return markup`<section>
    <div class="heading"><h2>Figures</h2><p class="aside">Median and range over all repeats. A figure is marked only
    if the verdict rests on it.</p></div>
    ${table('figures', ['Figure', 'Before', 'After', 'Change'], rows)}
  </section>`;
}

function histogramsByName({ nodes }: PressureResult): Map<string, Histogram[]> {
  const byName = new Map<string, Histogram[]>();
  for (const histogram of nodes.flatMap(({ repeats }) => repeats.flatMap(({ histograms }) => histograms))) {
    if (histogram.count <= 0) continue;
    const name = histogram.operation ? `${histogram.name} (${histogram.operation})` : histogram.name;
    byName.set(name, [...(byName.get(name) ?? []), histogram]);
  }
  return byName;
}

/** Many of the kubelet's operations take milliseconds, which a figure would round to 0s. */
function formatLatency(seconds: number): string {
  return seconds < 1 ? `${Number((seconds * 1000).toPrecision(3))}ms` : formatFigure(seconds, 'seconds');
}

function histogramCell(histograms: readonly Histogram[] | undefined): Markup {
  if (!histograms) return markup`<i>not measured</i><small>nothing was observed</small>`;
  const latencies = (['p50', 'p90', 'p99'] as const).map((field) => {
    const values = histograms.map((histogram) => histogram[field]);
    return formatLatency(percentile(values, 0.5)!);
  });
  const count = histograms.reduce((total, each) => total + each.count, 0);
  const sum = histograms.reduce((total, each) => total + each.sum, 0);
  return markup`${latencies.join(' / ')}<small>${count} observed, mean ${formatLatency(sum / count)}</small>`;
}

export function histogramsSection(before: PressureResult, after: PressureResult): Markup {
  const [old, now] = [histogramsByName(before), histogramsByName(after)];
  const names = [...new Set([...old.keys(), ...now.keys()])].sort();
  const rows = names.map((name) => [
    markup`<code>${name}</code>`,
    histogramCell(old.get(name)),
    histogramCell(now.get(name)),
  ]);
  const content = markup`<p class="aside">p50 / p90 / p99, estimated from the kubelet's buckets. Each is the median of
    the repeats.</p>${table('settings', ['Histogram', 'Before', 'After'], rows)}`;
  return markup`<details><summary>The kubelet's histograms</summary>
    ${rows.length > 0 ? content : aside('None were recorded.')}
  </details>`;
}
