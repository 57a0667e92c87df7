// The axes that the charts of both runs share.
import { formatFigure, type Unit } from '../figures.ts';
import type { Repeat } from '../result.ts';

interface Scale {
  /** Where a value lies on the axis, from 0 to 1. */
  place: (value: number) => number;
  ticks: { value: number; label: string }[];
}

export interface TimeScale extends Scale {
  /** The second from which time is drawn compressed, if it is. */
  compressedFrom?: number;
}

export interface AmountScale extends Scale {
  isSquareRoot: boolean;
}

/** What follows the load closely is still part of the story. */
const AFTERMATH_SECONDS = 20;
/** The most of the width that waiting for recovery may take. */
const TAIL_SHARE = 0.22;
const TIME_STEPS = [5, 10, 15, 30, 60, 120, 300, 600];
const MOST_STEPS = 5;
/** On a linear axis, a threshold below this share of it cannot be told from zero. */
const LOW_THRESHOLD_SHARE = 0.08;
const GIBIBYTE = 2 ** 30;

/** `Math.max(...values)` overflows the stack on a long run of many nodes. */
function largest(values: readonly number[], atLeast: number): number {
  return values.reduce((most, value) => Math.max(most, value), atLeast);
}

function clamp(share: number): number {
  return Math.min(1, Math.max(0, share));
}

function multiples(step: number, end: number): number[] {
  return Array.from({ length: Math.floor(end / step + 1e-9) + 1 }, (_, index) => index * step);
}

function decimalStep(atLeast: number): number {
  const power = 10 ** Math.floor(Math.log10(atLeast));
  return power * ([1, 2, 5].find((factor) => factor * power >= atLeast) ?? 10);
}

function timeStep(seconds: number): number {
  const atLeast = seconds / MOST_STEPS;
  return TIME_STEPS.find((step) => step >= atLeast) ?? 60 * decimalStep(atLeast / 60);
}

function timeTicks(values: number[]): Scale['ticks'] {
  return values.map((value) => ({ value, label: `${Math.round(value)}s` }));
}

export function loadEndOf({ spans }: Repeat): number | undefined {
  return spans.find(({ type }) => type === 'Load')?.to;
}

export function timeScale(repeats: readonly Repeat[]): TimeScale {
  const moments = repeats.flatMap(({ seconds, samples, incidents, spans }) => [
    seconds,
    ...[...samples, ...incidents].map(({ at }) => at),
    ...spans.map(({ to }) => to),
  ]);
  const end = largest(moments, 1);
  const loadEnds = repeats.map((repeat) => loadEndOf(repeat) ?? repeat.seconds);
  const focus = 10 * Math.ceil((largest(loadEnds, 0) + AFTERMATH_SECONDS) / 10);
  // A tail that is only a little too long is not worth a broken axis.
  if ((end - focus) / end <= 1.5 * TAIL_SHARE) {
    return { place: (at) => clamp(at / end), ticks: timeTicks(multiples(timeStep(end), end)) };
  }
  const place = (at: number): number => {
    if (at <= focus) return clamp((at / focus) * (1 - TAIL_SHARE));
    return clamp(1 - (TAIL_SHARE * (end - at)) / (end - focus));
  };
  return { place, ticks: timeTicks([...multiples(timeStep(focus), focus), end]), compressedFrom: focus };
}

function amountLabel(value: number, unit: Unit): string {
  if (value === 0) return '0';
  if (unit === 'bytes' && value % GIBIBYTE === 0) return `${value / GIBIBYTE}Gi`;
  if (unit === 'count' && value >= 1e6) return `${value / 1e6}M`;
  if (unit === 'count' && value >= 1e4) return `${value / 1e3}k`;
  return unit === 'cores' ? String(Number(value.toFixed(2))) : formatFigure(value, unit);
}

export function amountScale(values: readonly number[], thresholds: readonly number[], unit: Unit): AmountScale {
  const most = largest([...values, ...thresholds], unit === 'bytes' ? 2 ** 23 : 1);
  const atLeast = most / MOST_STEPS;
  const step = unit === 'bytes' ? 2 ** Math.ceil(Math.log2(atLeast)) : decimalStep(atLeast);
  const top = step * Math.ceil(most / step);
  const isSquareRoot = thresholds.some((threshold) => threshold < LOW_THRESHOLD_SHARE * top);
  const marked = isSquareRoot ? [0, step / 4, step, 2 * step, top] : multiples(step, top);
  return {
    place: (value) => clamp(value / top) ** (isSquareRoot ? 0.5 : 1),
    ticks: [...new Set(marked)].map((value) => ({ value, label: amountLabel(value, unit) })),
    isSquareRoot,
  };
}
