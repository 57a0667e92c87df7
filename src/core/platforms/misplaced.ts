// Finds node settings that a platform never reads, because they stand at the wrong depth or under a misspelt name.
import { itemsAt, within, type Located } from '../formats/located.ts';
import { lifetimeOf } from '../kubelet/release.ts';
import { diagnose, type Diagnostic } from '../values/diagnostic.ts';
import { keysOf, own } from '../values/json.ts';
import { closest } from '../values/wording.ts';

/** The keys that lead to node settings. A list counts as each of its items, and `true` is where a reader takes over. */
export interface Outline {
  readonly [key: string]: Outline | true;
}

export interface Layout {
  platform: string;
  outline: Outline;
  /** Where the kubelet's settings belong. */
  home: string;
  ignoresCase?: boolean;
}

/** Names such as `featureGates` and `authorization` are left out, since platforms have their own. */
const KUBELETS_ALONE =
  /^(max|pods?P|eviction|image|cpu|memory|topology|containerLog|shutdown|failSwap|cgroup|registry|reserved)|Reserved|Pulls$|Sysctls$/;

export function isKubeletSetting(name: string): boolean {
  return /^kubelet/i.test(name) || (KUBELETS_ALONE.test(name) && lifetimeOf('fields', name) !== undefined);
}

/** Adds to `diagnostics`, except at a key that already has one. */
export function reportMisplaced(document: Located, layout: Layout, diagnostics: Diagnostic[]): void {
  const { platform, home, ignoresCase } = layout;
  const places = placesIn(layout.outline, '');
  let reported: Set<string> | undefined;

  const fixFor = (name: string, meant: string | undefined): string | undefined => {
    const place = places.get(name);
    if (place !== undefined) return `It belongs at ${place}. Check the indentation.`;
    if (meant !== undefined) return `Did you mean ${meant}?`;
    return isKubeletSetting(name) ? `The kubelet's settings belong in ${home}.` : undefined;
  };
  const visit = (map: Located, outline: Outline): void => {
    for (const name of keysOf(map.value)) {
      const meant = closest(name, Object.keys(outline));
      const isRespelt = ignoresCase && meant?.toLowerCase() === name.toLowerCase();
      const below = own(outline, isRespelt && meant ? meant : name);
      if (below === true) continue;
      if (below) {
        for (const item of eachOf(within(map, [name]))) visit(item, below);
        continue;
      }
      const fix = fixFor(name, meant);
      if (fix === undefined) continue;
      const at = map.at([name], 'key');
      reported ??= new Set(diagnostics.map(({ line, column }) => `${line}:${column}`));
      if (reported.has(`${at.line}:${at.column}`)) continue;
      diagnostics.push(diagnose('unknown-field', at, `${platform} does not read ${name} here.`, fix));
    }
  };
  visit(document, layout.outline);
}

function eachOf(field: Located): Located[] {
  return Array.isArray(field.value) ? itemsAt(field) : [field];
}

/** The path of each name. Of several, the last counts. */
function placesIn(outline: Outline, prefix: string): Map<string, string> {
  const entries = Object.entries(outline).flatMap(([name, below]): [string, string][] => [
    [name, prefix + name],
    ...(below === true ? [] : placesIn(below, `${prefix}${name}.`)),
  ]);
  return new Map(entries);
}
