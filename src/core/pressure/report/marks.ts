// How incidents and spans are drawn and named, in a chart and in its legend.
import { formatFigure } from '../figures.ts';
import type { Incident, Repeat, Span } from '../result.ts';
import { markup, type Markup } from './markup.ts';

/** Each has a shape of its own, around 0,0, so that a print in grey tells them apart. */
const INCIDENTS: Readonly<Record<Incident['type'], { label: string; path: string }>> = {
  eviction: { label: 'eviction', path: 'M-6-5H6L0 6Z' },
  'oom-kill': {
    label: 'OOM kill',
    path: 'M-6-3.5L-3.5-6 0-2.5 3.5-6 6-3.5 2.5 0 6 3.5 3.5 6 0 2.5-3.5 6-6 3.5-2.5 0Z',
  },
  'kubelet-restart': { label: 'kubelet restart', path: 'M0-6.5L6.5 0 0 6.5-6.5 0Z' },
  rejection: { label: 'pod not admitted', path: 'M-3.5-3.5h7v7h-7Z' },
};

/** In the order of drawing. They differ in height, so that one shows behind another. */
export const BANDS = [
  { style: 'pressure', label: 'pressure condition', height: 14 },
  { style: 'not-ready', label: 'NotReady', height: 9 },
  { style: 'unresponsive', label: 'kubelet unresponsive', height: 3 },
] as const;

type Band = (typeof BANDS)[number];

export function bandStyleOf({ type }: Span): Band['style'] | undefined {
  if (type === 'Load') return undefined;
  if (type === 'NotReady') return 'not-ready';
  return type === 'Unresponsive' ? 'unresponsive' : 'pressure';
}

export function formatMoment(at: number): string {
  return formatFigure(at, 'seconds');
}

export function incidentShape(type: Incident['type']): Markup {
  return markup`<path class="mark ${type}" d="${INCIDENTS[type].path}"/>`;
}

export function describeIncident({ at, type, pod, role, signal }: Incident): string {
  const details = [pod, role && `${role} pod`, signal].filter(Boolean).join(', ');
  const what = `${INCIDENTS[type].label} at ${formatMoment(at)}`;
  return details ? `${what}: ${details}` : what;
}

function legendEntry(label: string, picture: Markup): Markup {
  return markup`<li><svg width="20" height="14" viewBox="-10 -7 20 14" aria-hidden="true">${picture}</svg>${label}</li>`;
}

export function legend(repeats: readonly Repeat[]): Markup {
  const hasRejections = repeats.some(({ incidents }) => incidents.some(({ type }) => type === 'rejection'));
  const types = (Object.keys(INCIDENTS) as Incident['type'][]).filter((type) => type !== 'rejection' || hasRejections);
  const bands = BANDS.map(({ style, label, height }) =>
    legendEntry(label, markup`<rect class="${style}" x="-10" y="${-height / 2}" width="20" height="${height}"/>`),
  );
  return markup`<ul class="legend">
    ${legendEntry('sample', markup`<path class="trace" d="M-10 0H10"/><circle class="point" r="2.5"/>`)}
    ${types.map((type) => legendEntry(INCIDENTS[type].label, incidentShape(type)))}
    ${bands}
    ${legendEntry('end of load', markup`<path class="load-end" d="M0-7V7"/>`)}
  </ul>`;
}
