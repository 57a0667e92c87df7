// Reduces Talos's two kinds of patch to the part of a configuration that they set.
import { within, withValue, type Located } from '../../formats/located.ts';
import type { Diagnostic } from '../../values/diagnostic.ts';
import { formatPath, getAt, isObject, type Json, type Path } from '../../values/json.ts';
import { assemble, checkValue, type Placed } from '../pool-fields.ts';
import type { Skipped } from '../pool.ts';

const OPERATIONS = ['add', 'replace', 'remove', 'move', 'copy', 'test'];

/** talhelper fills variables first, so there the directive has two dollars. */
function isDeletion(value: Json): boolean {
  return isObject(value) && (value.$patch ?? value.$$patch) === 'delete';
}

/** A deleted item of a list becomes null, so that the others keep their positions. */
export function withoutDeletions(patch: Located): Located {
  const prune = (value: Json): Json => {
    if (isDeletion(value)) return null;
    if (Array.isArray(value)) return value.map(prune);
    if (!isObject(value)) return value;
    const kept = Object.entries(value).filter(([, child]) => !isDeletion(child));
    return Object.fromEntries(kept.map(([key, child]) => [key, prune(child)]));
  };
  return withValue(patch, prune(patch.value));
}

/** What the `add` and `replace` operations of a JSON patch write. The configuration under them is not at hand. */
export function applyOperations(list: Located, skipped: Skipped[], diagnostics: Diagnostic[]): Located {
  const lengths = new Map<string, number>();
  const parts = (Array.isArray(list.value) ? list.value : []).flatMap((operation, index): Placed[] => {
    const [op, pointer] = [getAt(operation, ['op']), getAt(operation, ['path'])];
    if (typeof pointer !== 'string' || !/^\/machine(\/|$)/.test(pointer) || op === 'test') return [];
    if (!checkValue(within(list, [index, 'op']), { oneOf: OPERATIONS }, 'Talos', diagnostics)) return [];
    const steps = pointer.split('/').slice(1).map(unescapeStep);
    const item = steps.findIndex((step) => /^(\d+|-)$/.test(step));
    if ((op !== 'add' && op !== 'replace') || (item >= 0 && item < steps.length - 1)) {
      skipped.push({ at: list.at([index]), reason: 'this operation depends on the configuration that it patches' });
      return [];
    }
    const value = within(list, [index, 'value']);
    const path: Path = item < 0 ? steps : steps.slice(0, item);
    const length = lengths.get(formatPath(path)) ?? 0;
    noteLengths(item < 0 ? value.value : null, path, lengths);
    if (item >= 0) lengths.set(formatPath(path), length + 1);
    return [[item < 0 ? path : [...path, length], value]];
  });
  return assemble(list, parts);
}

function unescapeStep(step: string): string {
  return step.replaceAll('~1', '/').replaceAll('~0', '~');
}

function noteLengths(value: Json, path: Path, lengths: Map<string, number>): void {
  if (Array.isArray(value)) lengths.set(formatPath(path), value.length);
  if (!isObject(value)) return;
  for (const [key, child] of Object.entries(value)) noteLengths(child, [...path, key], lengths);
}
