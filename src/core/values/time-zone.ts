// The names of time zones, as this runtime's database knows them.
import { closest } from './wording.ts';

/** Other abbreviations mislead: BST would be taken for Bangladesh, and EST has no summer time. */
const CLEAR_ABBREVIATIONS = ['UTC', 'GMT', 'WET', 'CET', 'EET'];

export function isTimeZone(name: string): boolean {
  // Only some versions of Node.js take an offset or a System V name, and the controller's may be another than ours.
  if (!/^[a-z]/i.test(name) || /^SystemV\//i.test(name)) return false;
  if (name.length <= 3) return CLEAR_ABBREVIATIONS.includes(name.toUpperCase());
  try {
    return new Intl.DateTimeFormat('en', { timeZone: name }).resolvedOptions().timeZone !== undefined;
  } catch {
    return false;
  }
}

/** The zone that a misspelt name, or a city alone, may stand for. */
export function closestTimeZone(name: string): string | undefined {
  const cityOf = (zone: string): string => zone.split('/').at(-1)!.replaceAll(' ', '_').toLowerCase();
  const zones = Intl.supportedValuesOf('timeZone');
  return zones.find((zone) => cityOf(zone) === cityOf(name)) ?? closest(name, zones);
}
