// Parses and formats the values of kubelet flags.
import { DURATION_FIX, parseDuration } from '../values/duration.ts';
import { cut, describeInteger, fitsInteger, parseGoBool, parseGoInteger } from '../values/go-syntax.ts';
import { parseIp } from '../values/ip.ts';
import { isObject, sortedEntries, type Json, type JsonObject } from '../values/json.ts';
import { parseQuantity } from '../values/quantity.ts';
import { parseTaint, TAINT_EFFECTS, uniqueTaints, type Taint } from '../k8s/taint.ts';
import { listOf } from '../values/wording.ts';
import type { FlagType, Release } from './release.ts';

interface FlagSyntax {
  /** The value in the form that the configuration file would hold; `undefined` if it is malformed. */
  parse(text: string): Json | undefined;
  fix: string;
}

/** The flags whose pairs are written `signal<threshold`. */
const THRESHOLD_FLAGS = ['eviction-hard', 'eviction-soft'];

export function pairSeparator(flag: string): string {
  return THRESHOLD_FLAGS.includes(flag) ? '<' : '=';
}

/** A switch needs no value, and never takes the next word as one. */
export function isSwitch(type: FlagType | undefined): boolean {
  return type === 'bool' || type === 'version';
}

export function syntaxOf(flag: string, type: FlagType, release: Release): FlagSyntax {
  if (type !== 'map') return SYNTAXES[type];
  if (flag === 'node-labels') return { parse: parseLabels, fix: 'Write pairs such as key=value,other=value.' };
  const separator = pairSeparator(flag);
  const takesOnePair =
    flag === 'cpu-manager-policy-options' ||
    (flag === 'topology-manager-policy-options' && !release.behaviours.splitsTopologyOptions);
  const example = separator === '<' ? 'memory.available<500Mi,nodefs.available<10%' : 'key=value,other=value';
  return {
    parse: (text) => toMap(pairsOf(takesOnePair ? [text] : commaItems(text), separator)),
    fix: takesOnePair ? 'Write one key=value, and repeat the flag for more.' : `Write pairs such as ${example}.`,
  };
}

const SYNTAXES: Record<Exclude<FlagType, 'map'>, FlagSyntax> = {
  bool: { parse: parseGoBool, fix: 'Write true or false.' },
  int32: integer('int32'),
  int64: integer('int64'),
  level: { parse: parseLevel, fix: 'Write a whole number, such as 2.' },
  string: { parse: (text) => text, fix: '' },
  version: { parse: (text) => text, fix: '' },
  duration: { parse: (text) => (parseDuration(text) === undefined ? undefined : text), fix: DURATION_FIX },
  quantity: {
    parse: (text) => (parseQuantity(text) === undefined ? undefined : text),
    fix: 'Write a size such as 4Ki.',
  },
  ip: { parse: (text) => (text === '' || parseIp(text) ? text : undefined), fix: 'Write an IPv4 or IPv6 address.' },
  list: { parse: parseCsv, fix: 'Separate the items with commas, and put no quote inside one.' },
  switches: { parse: parseSwitches, fix: 'Write pairs such as Name=true,Other=false.' },
  headers: { parse: parseHeaders, fix: 'Write pairs such as Name:value,Other:value.' },
  modules: { parse: parseModules, fix: 'Write pairs such as pattern=4,other=2.' },
  'reserved-memory': { parse: parseReservedMemory, fix: 'Write entries such as 0:memory=1Gi;1:memory=1Gi.' },
  taints: {
    parse: parseTaints,
    fix: `Write key=value:Effect with the effect ${listOf(TAINT_EFFECTS, 'or')}, each key and effect once.`,
  },
};

function integer(type: 'int32' | 'int64'): FlagSyntax {
  return {
    parse(text) {
      const value = parseGoInteger(text);
      return value !== undefined && fitsInteger(value, type) ? Number(value) : undefined;
    },
    fix: `Write ${describeInteger(type)}.`,
  };
}

/** The items, if every one of them could be parsed. */
function all<T>(items: (T | undefined)[] | undefined): T[] | undefined {
  return items?.every((item) => item !== undefined) ? items : undefined;
}

function commaItems(text: string): string[] {
  return text.split(',').filter((item) => item !== '');
}

function pairsOf(items: string[], separator: string): [string, string][] | undefined {
  return all(items.map((item) => cut(item, separator)))?.map(([key, value]) => [key.trim(), value.trim()]);
}

function toMap(pairs: [string, Json][] | undefined): JsonObject | undefined {
  return pairs?.every(([key]) => key !== '__proto__') ? Object.fromEntries(pairs) : undefined;
}

/** A label's value may be left out. */
function parseLabels(text: string): JsonObject | undefined {
  return toMap(
    pairsOf(
      commaItems(text).map((item) => (item.includes('=') ? item : `${item}=`)),
      '=',
    ),
  );
}

function parseLevel(text: string): number | undefined {
  return /^\d+$/.test(text) && Number(text) < 2 ** 31 ? Number(text) : undefined;
}

function parseCsv(text: string): string[] | undefined {
  if (text === '') return [];
  const field = /(?:"((?:[^"]|"")*)"|([^",]*))(,|$)/y;
  const items: string[] = [];
  for (let match = field.exec(text); match; match = field.exec(text)) {
    items.push(match[1]?.replaceAll('""', '"') ?? match[2]!);
    if (match[3] === '') return items;
  }
  return undefined;
}

function parseSwitches(text: string): JsonObject | undefined {
  const switches = pairsOf(commaItems(text), '=')?.map(([name, value]): [string, boolean] | undefined => {
    const isOn = parseGoBool(value);
    return isOn === undefined ? undefined : [name, isOn];
  });
  return toMap(all(switches));
}

function parseHeaders(text: string): JsonObject | undefined {
  const pairs = pairsOf(commaItems(text), ':');
  const valuesOf = (name: string): string[] => (pairs ?? []).filter(([key]) => key === name).map(([, value]) => value);
  return toMap(pairs?.map(([name]) => [name, valuesOf(name)]));
}

function parseModules(text: string): JsonObject[] | undefined {
  return all(
    commaItems(text).map((item) => {
      const [filePattern = '', level = ''] = cut(item, '=') ?? [];
      const verbosity = parseLevel(level);
      return filePattern === '' || verbosity === undefined ? undefined : { filePattern, verbosity };
    }),
  );
}

function parseReservedMemory(text: string): JsonObject[] | undefined {
  if (text === '') return [];
  const isLimit = ([name, size]: [string, string]): boolean =>
    isMemoryResource(name) && parseQuantity(size) !== undefined;
  return all(
    text.split(';').map((entry) => {
      const [node = '', list = ''] = cut(entry, ':') ?? [];
      const limits = all(list.split(',').map((limit) => cut(limit, '=')));
      if (!/^[+-]?\d+$/.test(node) || !limits?.every(isLimit)) return undefined;
      return { numaNode: Number(node), limits: Object.fromEntries(limits) };
    }),
  );
}

export function isMemoryResource(name: string): boolean {
  return name === 'memory' || name.startsWith('hugepages-');
}

function parseTaints(text: string): Taint[] | undefined {
  if (text === '') return [];
  const items = text.split(',');
  // The kubelet parses kubectl's `key-` form, which removes a taint, and then drops it.
  const removals = items.filter((item) => item.endsWith('-')).map((item) => item.slice(0, -1));
  if (!removals.every((item) => parseTaint(item.includes(':') ? item : `${item}:NoSchedule`))) return undefined;
  const taints = all(items.filter((item) => !item.endsWith('-')).map(parseTaint));
  return taints && uniqueTaints(taints).length === taints.length ? taints : undefined;
}

/** The value of a flag that has no field, as it is written on a command line. */
export function formatPairs(value: Json): string {
  if (isObject(value)) {
    return sortedEntries(value)
      .map(([key, item]) => `${key}=${formatPairs(item)}`)
      .join(',');
  }
  return typeof value === 'string' ? value : JSON.stringify(value);
}
