// One node's chart: a line for each repeat, and below them a lane for what happened in each.
// Widths are percentages and heights are pixels, so a chart fits any page while its text keeps its size.
import { formatFigure, RESOURCES, thresholdOf } from '../figures.ts';
import type { LoadKind, NodeResult, Repeat, Span } from '../result.ts';
import { BANDS, bandStyleOf, describeIncident, formatMoment, incidentShape } from './marks.ts';
import { markup, type Content, type Markup } from './markup.ts';
import { loadEndOf, type AmountScale, type TimeScale } from './scales.ts';

export interface Axes {
  kind: LoadKind;
  time: TimeScale;
  amount: AmountScale;
}

const PLOT_HEIGHT = 230;
const LANES_TOP = PLOT_HEIGHT + 28;
const LANE_HEIGHT = 18;
/** A kubelet refreshes its figures about every 10 s. A line across a much longer silence would be invented. */
const LONGEST_JOINED_SECONDS = 35;

export function thresholdsOf(node: NodeResult, kind: LoadKind): { name: 'hard' | 'soft'; value: number }[] {
  const values = { soft: thresholdOf(node, kind, 'evictionSoft'), hard: thresholdOf(node, kind, 'evictionHard') };
  return (['soft', 'hard'] as const).flatMap((name) => {
    const value = values[name];
    return value === undefined ? [] : [{ name, value }];
  });
}

export function valuesOf({ samples }: Repeat, kind: LoadKind): number[] {
  return samples.flatMap((sample) => sample[RESOURCES[kind].series] ?? []);
}

function xOf(at: number, { time }: Axes): number {
  return 100 * time.place(at);
}

function yOf(value: number, { amount }: Axes): number {
  return PLOT_HEIGHT * (1 - amount.place(value));
}

function extentOf({ from, to }: Span, axes: Axes): Markup {
  const width = Math.max(0.4, xOf(to, axes) - xOf(from, axes));
  return markup`x="${xOf(from, axes)}%" width="${width}%"`;
}

function grid(axes: Axes): Markup {
  const rows = axes.amount.ticks.map(({ value, label }) => {
    const y = yOf(value, axes);
    return markup`<line class="grid" x2="100%" y1="${y}" y2="${y}"/>
      <text class="end" x="-7" y="${y + 4}">${label}</text>`;
  });
  const columns = axes.time.ticks.map(({ value, label }) => {
    const x = xOf(value, axes);
    return markup`<line class="axis" x1="${x}%" x2="${x}%" y1="${PLOT_HEIGHT}" y2="${PLOT_HEIGHT + 4}"/>
      <text class="middle" x="${x}%" y="${PLOT_HEIGHT + 17}">${label}</text>`;
  });
  return markup`${rows}${columns}<line class="axis" x2="100%" y1="${PLOT_HEIGHT}" y2="${PLOT_HEIGHT}"/>`;
}

function compressedTail(axes: Axes): Content {
  if (axes.time.compressedFrom === undefined) return undefined;
  const x = xOf(axes.time.compressedFrom, axes);
  return markup`<rect class="tail" x="${x}%" width="${100 - x}%" height="${PLOT_HEIGHT}"/>
    <text class="middle" x="${(x + 100) / 2}%" y="-5">compressed</text>`;
}

/** The labels are at opposite ends and sides, since the two lines may lie close together. */
function thresholdLines(node: NodeResult, axes: Axes): Markup[] {
  return thresholdsOf(node, axes.kind).map(({ name, value }) => {
    const y = yOf(value, axes);
    const position = name === 'hard' ? markup`x="4"` : markup`x="100%" dx="-4" class="end"`;
    const isLabelBelow = name === 'hard' && y + 16 < PLOT_HEIGHT;
    return markup`<g class="threshold ${name}"><line x2="100%" y1="${y}" y2="${y}"/>
      <text ${position} y="${isLabelBelow ? y + 13 : y - 5}">${name} ${formatFigure(value, RESOURCES[axes.kind].unit)}</text></g>`;
  });
}

function trace({ samples }: Repeat, name: string, axes: Axes): Markup {
  const { series, unit } = RESOURCES[axes.kind];
  const steps: Markup[] = [];
  const points: Markup[] = [];
  let previousAt = -Infinity;
  for (const { at, [series]: value } of samples) {
    // Each source of figures adds samples of its own.
    if (value === undefined) continue;
    const [x, y] = [xOf(at, axes), yOf(value, axes)];
    const isCompressed = at > (axes.time.compressedFrom ?? Infinity);
    const tooltip = `${name}: ${formatFigure(value, unit)} at ${formatMoment(at)}`;
    steps.push(markup`${at - previousAt > LONGEST_JOINED_SECONDS ? 'M' : 'L'}${x} ${y}`);
    points.push(
      markup`<circle class="point" cx="${x}%" cy="${y}" r="${isCompressed ? 1.3 : 2.5}"><title>${tooltip}</title></circle>`,
    );
    previousAt = at;
  }
  // A path takes no percentages, so it is stretched instead.
  return markup`<g class="repeat">
    <svg width="100%" height="${PLOT_HEIGHT}" viewBox="0 0 100 ${PLOT_HEIGHT}" preserveAspectRatio="none">
    <path class="trace" d="${steps}"/></svg>${points}</g>`;
}

function loadEndLine(repeat: Repeat, top: number, bottom: number, axes: Axes): Content {
  const at = loadEndOf(repeat);
  if (at === undefined) return undefined;
  const x = xOf(at, axes);
  return markup`<line class="load-end" x1="${x}%" x2="${x}%" y1="${top}" y2="${bottom}">
    <title>end of load at ${formatMoment(at)}</title></line>`;
}

/** Behind the lines. The shade is deeper where more repeats were NotReady. */
function backdrop(repeats: readonly Repeat[], axes: Axes): Markup {
  const outages = repeats.flatMap(({ spans }) => spans.filter((span) => bandStyleOf(span) === 'not-ready'));
  const opacity = Math.max(0.03, 0.2 / repeats.length);
  const shades = outages.map(
    (span) => markup`<rect class="not-ready" ${extentOf(span, axes)} height="${PLOT_HEIGHT}" opacity="${opacity}"/>`,
  );
  return markup`${shades}<g opacity="0.35">${repeats.map((repeat) => loadEndLine(repeat, 0, PLOT_HEIGHT, axes))}</g>`;
}

function lane(repeat: Repeat, index: number, axes: Axes): Markup {
  const y = LANES_TOP + (index + 0.5) * LANE_HEIGHT;
  const bands = BANDS.flatMap(({ style, height }) =>
    repeat.spans
      .filter((span) => bandStyleOf(span) === style)
      .map(
        (span) => markup`<rect class="${style}" ${extentOf(span, axes)} y="${y - height / 2}" height="${height}">
          <title>${span.type} from ${formatMoment(span.from)} to ${formatMoment(span.to)}</title></rect>`,
      ),
  );
  const marks = repeat.incidents.map(
    (incident) => markup`<svg x="${xOf(incident.at, axes)}%" y="${y}"><g>
      <title>${describeIncident(incident)}</title>${incidentShape(incident.type)}</g></svg>`,
  );
  return markup`<text class="end" x="-7" y="${y + 4}">repeat ${index + 1}</text>
    <rect class="lane" width="${xOf(repeat.seconds, axes)}%" y="${y - 7}" height="14"/>
    ${bands}${loadEndLine(repeat, y - 8, y + 8, axes)}${marks}`;
}

export function chart(node: NodeResult, description: string, axes: Axes): Markup {
  const { repeats } = node;
  const isEmpty = repeats.every((repeat) => valuesOf(repeat, axes.kind).length === 0);
  const height = LANES_TOP + repeats.length * LANE_HEIGHT;
  return markup`<div class="plot"><svg width="100%" height="${height}" role="img" aria-label="${description}">
    ${compressedTail(axes)}${backdrop(repeats, axes)}${grid(axes)}
    ${repeats.map((repeat, index) => trace(repeat, `repeat ${index + 1}`, axes))}
    ${thresholdLines(node, axes)}
    ${isEmpty && markup`<text class="middle empty" x="50%" y="${PLOT_HEIGHT / 3}">not measured: no samples</text>`}
    ${repeats.map((repeat, index) => lane(repeat, index, axes))}
  </svg></div>`;
}
