// Looks a sysctl up by its name, and finds the well-known one that a mistyped name meant.
import { closest } from '../../values/wording.ts';
import { knownSysctls } from './sysctl-table.ts';

const PER_INTERFACE = /^(net\.ipv[46]\.(?:conf|neigh))\.([^.]+)$/;

function split(name: string): { folder: string; last: string; device: string } {
  const dot = name.lastIndexOf('.');
  const written = name.slice(0, Math.max(dot, 0));
  const [, family, device = 'all'] = PER_INTERFACE.exec(written) ?? [];
  return { folder: family === undefined ? written : `${family}.*`, last: name.slice(dot + 1), device };
}

export function formOf(name: string): string | undefined {
  const { folder, last } = split(name);
  return knownSysctls().get(folder)?.get(last);
}

/** For a name that is not known. Most such names are real, so only a close likeness counts. */
export function meantSysctl(name: string): string | undefined {
  const { folder, last, device } = split(name);
  const known = knownSysctls();
  const spell = (inFolder: string, key: string): string => {
    const usual = inFolder.includes('.neigh.') && device === 'all' ? 'default' : device;
    return `${inFolder.replace('*', usual)}.${key}`;
  };
  const sibling = closest(last, known.get(folder)?.keys() ?? []);
  if (sibling !== undefined) return spell(folder, sibling);

  const holders = [...known].filter(([, keys]) => keys.has(last)).map(([each]) => each);
  const nearFolder = closest(folder, holders);
  if (nearFolder !== undefined) return spell(nearFolder, last);
  // A short name, such as `max`, occurs in many folders.
  if (known.has(folder) && holders.length === 1 && last.length > 7) return spell(holders[0]!, last);

  const letters = (text: string): string => text.toLowerCase().replace(/[._-]/g, '');
  const wanted = letters(name);
  for (const [each, keys] of known) {
    if (!wanted.startsWith(letters(each))) continue;
    const key = [...keys.keys()].find((candidate) => letters(each + candidate) === wanted);
    if (key !== undefined) return spell(each, key);
  }
  return undefined;
}
