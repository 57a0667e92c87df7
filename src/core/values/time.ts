// Moments as Kubernetes writes them, and as milliseconds. Nothing here reads the clock.
/* oxlint-disable no-restricted-globals */

/** 0 for a moment that is absent. */
export function parseTime(text: string | undefined): number {
  return Date.parse(text ?? '') || 0;
}

export function formatTime(moment: number): string {
  return new Date(moment).toISOString();
}

/** A span in its largest whole unit, such as `45s` or `3h`. */
export function formatSpan(milliseconds: number): string {
  const seconds = Math.max(0, Math.round(milliseconds / 1000));
  const units = { d: 86_400, h: 3600, m: 60 };
  const [name, size] = Object.entries(units).find(([, each]) => seconds >= 2 * each || seconds === each) ?? ['s', 1];
  return `${Math.floor(seconds / size)}${name}`;
}

/** A span as a stopwatch shows it, such as `3:07` or `1:03:07`. */
export function formatClock(milliseconds: number): string {
  const seconds = Math.max(0, Math.floor(milliseconds / 1000));
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60];
  const twoDigits = (value: number): string => String(value).padStart(2, '0');
  return `${hours > 0 ? `${hours}:${twoDigits(minutes)}` : minutes}:${twoDigits(seconds % 60)}`;
}

/** A span that is only a guess, rounded up: `45s`, `12m`, `3h20m` or `2d5h`. */
export function formatEstimate(milliseconds: number): string {
  const seconds = Math.max(1, Math.ceil(milliseconds / 5000)) * 5;
  if (seconds < 120) return `${seconds}s`;
  const minutes = Math.ceil(seconds / 60);
  if (minutes < 60) return `${minutes}m`;
  const inUnits = (count: number, size: number, large: string, small: string): string =>
    `${Math.floor(count / size)}${large}${count % size > 0 ? `${count % size}${small}` : ''}`;
  const roundMinutes = Math.ceil(minutes / 5) * 5;
  return roundMinutes < 24 * 60 ? inUnits(roundMinutes, 60, 'h', 'm') : inUnits(Math.ceil(minutes / 60), 24, 'd', 'h');
}
