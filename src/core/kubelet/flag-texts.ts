// Writes a field's value as the flag that stands for it.
import { formatTaint, type Taint } from '../k8s/taint.ts';
import { getAt, isObject, mergeByKey, own, sameJson, sortedEntries, type Json } from '../values/json.ts';
import { formatPairs, pairSeparator, syntaxOf } from './flag-values.ts';
import type { FlagType, Release } from './release.ts';

/** One text for each use of the flag. `undefined` if this release has no such flag, or would read another value. */
export function flagTexts(flag: string, value: Json, release: Release): string[] | undefined {
  const type = own(release.flags, flag);
  if (type === undefined || value === null) return undefined;
  const items = itemsOf(flag, type, value);
  const joined = items.join(type === 'reserved-memory' ? ';' : ',');
  const syntax = syntaxOf(flag, type, release);
  const givesValue = (texts: string[]): boolean => {
    const parsed = texts.map((text) => syntax.parse(text) ?? null);
    const read = parsed.reduce((all, next) => (isObject(all) && isObject(next) ? mergeByKey(all, next) : next), null);
    return sameJson(asTexts(read), asTexts(value));
  };
  // Some map flags take one pair at a time.
  return [[joined], items].find(givesValue);
}

function itemsOf(flag: string, type: FlagType, value: Json): string[] {
  if (isObject(value)) {
    const separator = type === 'headers' ? ':' : pairSeparator(flag);
    return sortedEntries(value).flatMap(([key, item]) =>
      (Array.isArray(item) ? item : [item]).map((each) => `${key}${separator}${formatPairs(each)}`),
    );
  }
  if (!Array.isArray(value)) return [formatPairs(value)];
  return value.map((item) => {
    const part = (name: string): string => formatPairs(getAt(item, [name]) ?? 0);
    if (!isObject(item)) return formatPairs(item);
    if (type === 'taints') return formatTaint(item as Taint);
    return type === 'modules' ? `${part('filePattern')}=${part('verbosity')}` : `${part('numaNode')}:${part('limits')}`;
  });
}

/** A flag does not tell 1 from "1", nor a taint with an empty value from one with none. */
function asTexts(value: Json): Json {
  if (Array.isArray(value)) return value.map(asTexts);
  if (!isObject(value)) return value === null ? null : formatPairs(value);
  const entries = Object.entries(value).filter(([, item]) => item !== '');
  return Object.fromEntries(entries.map(([key, item]) => [key, asTexts(item)]));
}
