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
