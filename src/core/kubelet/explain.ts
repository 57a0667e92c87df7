// Looks up what `explain` prints about a name.
import { CODES } from '../values/codes.ts';
import { formatPath, getAt, own, type Json } from '../values/json.ts';
import { formatVersion, valueAt, type Minor, type Timeline } from '../values/version.ts';
import { closest, listOf } from '../values/wording.ts';
import { costOfChanging } from './cost.ts';
import descriptions from './data/descriptions.json' with { type: 'json' };
import { GATED_DEFAULTS } from './defaults.ts';
import { describeType, isMapType, typeAt } from './field-type.ts';
import { fieldOfFlag, flagOfField } from './flag-fields.ts';
import { FACTS, KNOWN_VERSIONS, parseGate, releaseOf, type FlagType, type Release } from './release.ts';
import { GATED_SETTINGS } from './rules/gates.ts';
import { CHOICES } from './rules/ranges.ts';
import { replacementFor } from './unknown-names.ts';

export interface Explanation {
  kind: 'field' | 'flag' | 'gate' | 'code' | 'containerd';
  name: string;
  description: string;
  /** Short facts by label, such as `type`, `default`, `versions` and `cost`. */
  facts: Record<string, string>;
}

const DESCRIPTIONS: Record<'fields' | 'flags' | 'gates', Record<string, string>> = descriptions;

const FLAG_TYPES: Partial<Record<FlagType, string>> = {
  bool: 'true or false',
  int32: 'a whole number',
  int64: 'a whole number',
  level: 'a whole number',
  string: 'text',
  duration: 'a duration',
  quantity: 'a quantity',
  ip: 'an IP address',
  version: 'true, raw or a version',
};

/** Everything that goes by this name: `port` is a field, and also a flag. */
export function explain(typed: string, version: Minor): Explanation[] {
  const name = typed.replace(/^(spec\.)?kubelet\.config\./, '').replace(/^featureGates\.(?=.)/, '');
  const flag = name.replace(/^--?/, '').replace(/=.*/, '').replaceAll('_', '-');
  const found = name.startsWith('-')
    ? [explainFlag(flag, version)]
    : [explainField(name, version) ?? explainFlag(flag, version), explainGate(name, version), explainCode(name)];
  return found.filter((explanation) => explanation !== undefined);
}

export function closestName(typed: string): string | undefined {
  const flags = Object.keys(FACTS.flags).map((flag) => `--${flag}`);
  const others = [...Object.keys(DESCRIPTIONS.fields), ...Object.keys(FACTS.gates), ...Object.keys(CODES)];
  return closest(typed, typed.startsWith('-') ? flags : [...others, ...flags]);
}

/** The release to describe: the one asked for, or the nearest that has the name. */
function releaseWith(has: (release: Release) => boolean, version: Minor): Release | undefined {
  const nearestFirst = KNOWN_VERSIONS.toSorted((a, b) => Math.abs(a - version) - Math.abs(b - version));
  return nearestFirst.map(releaseOf).find(has);
}

/** Groups versions that agree: `off (1.29 to 1.34), on (1.35 to 1.37)`. */
function acrossVersions(describe: (release: Release) => string | undefined): [text: string, span: string][] {
  const runs: { text: string | undefined; first: Minor; last: Minor }[] = [];
  for (const version of KNOWN_VERSIONS) {
    const text = describe(releaseOf(version));
    const previous = runs.at(-1);
    if (previous && previous.text === text) previous.last = version;
    else runs.push({ text, first: version, last: version });
  }
  return runs.flatMap(({ text, first, last }) => {
    const span = [...new Set([first, last])].map(formatVersion).join(' to ');
    return text === undefined ? [] : [[text, span]];
  });
}

function history(describe: (release: Release) => string | undefined): string {
  const runs = acrossVersions(describe);
  return runs.map(([text, span]) => (runs.length === 1 ? text : `${text} (${span})`)).join('; ');
}

function versionsWith(has: (release: Release) => boolean): string {
  const span = acrossVersions((release) => (has(release) ? '' : undefined)).map(([, versions]) => versions);
  const last = KNOWN_VERSIONS.findLast((version) => has(releaseOf(version)))!;
  return span.join(', ') + (last < FACTS.range.newest ? `; removed in ${formatVersion(last + 1)}` : '');
}

function costText(name: string): string {
  const { cost, reason } = costOfChanging(name);
  return `${cost}: ${reason}`;
}

function defaultText(path: string[], release: Release): string {
  const gated = GATED_DEFAULTS.find((entry) => formatPath(entry.path) === formatPath(path));
  if (gated) return `${gated.value}, while ${gated.gate} is on`;
  const value: Json | undefined = getAt(release.defaults, path);
  if (value === undefined) return 'unset';
  return typeof value === 'string' ? value : JSON.stringify(value);
}

function explainField(typed: string, version: Minor): Explanation | undefined {
  // Map keys may hold dots, so `evictionHard.memory.available` explains evictionHard.
  const steps = typed.split('.');
  const newest = releaseOf(FACTS.range.newest);
  const path = isMapType(typeAt(newest.fields, steps.slice(0, 1))) ? steps.slice(0, 1) : steps;
  const name = path.join('.');
  const has = (release: Release): boolean => typeAt(release.fields, path) !== undefined;
  const release = releaseWith(has, version);
  if (!release) return undefined;

  const flag = flagOfField(path);
  const choices = own(CHOICES, name);
  const gate = GATED_SETTINGS.find(([setting]) => setting === name)?.[1];
  const facts = {
    type: choices ? listOf(choices, 'or') : describeType(typeAt(release.fields, path)!),
    default: history((each) => (has(each) ? defaultText(path, each) : undefined)),
    versions: versionsWith(has),
    ...(flag !== undefined && flag in release.flags && { flag: `--${flag}` }),
    ...(gate !== undefined && gate in release.gates && { gate }),
    cost: costText(path[0]!),
  };
  return { kind: 'field', name, description: own(DESCRIPTIONS.fields, name) ?? '', facts };
}

function explainFlag(flag: string, version: Minor): Explanation | undefined {
  const has = (release: Release): boolean => own(release.flags, flag) !== undefined;
  const release = releaseWith(has, version);
  const name = `--${flag}`;
  const advice = replacementFor(name);
  if (!release) return advice === undefined ? undefined : goneBeforeFacts('flag', name, advice);

  const path = fieldOfFlag(flag);
  const field = path && explainField(path.join('.'), release.known);
  const facts = {
    type: FLAG_TYPES[release.flags[flag]!] ?? 'a list with commas between its items',
    ...(field && { default: field.facts.default!, field: field.name }),
    versions: versionsWith(has),
    cost: field?.facts.cost ?? costText(name),
    ...(advice !== undefined && { advice }),
  };
  return { kind: 'flag', name, description: own(DESCRIPTIONS.flags, flag) ?? field?.description ?? '', facts };
}

function explainGate(name: string, version: Minor): Explanation | undefined {
  const timeline: Timeline<string | null> | undefined = own(FACTS.gates, name);
  const advice = name.startsWith('-') ? undefined : replacementFor(name);
  if (!timeline) return advice === undefined ? undefined : goneBeforeFacts('gate', name, advice);

  const has = (release: Release): boolean => name in release.gates;
  const stateAt = ({ known }: Release): string | undefined => {
    const text = valueAt(timeline, known);
    if (!text) return undefined;
    const gate = parseGate(text);
    return `${gate.default ? 'on' : 'off'}, ${gate.stage === 'ga' ? 'stable' : gate.stage}${gate.locked ? ', locked' : ''}`;
  };
  const needs = releaseWith(has, version)!.gateDependencies[name];
  const facts = {
    type: 'true or false',
    default: history(stateAt),
    versions: versionsWith(has),
    ...(needs && { needs: listOf(needs) }),
    cost: costText('featureGates'),
  };
  const description =
    own(DESCRIPTIONS.gates, name) ?? 'The kubelet accepts this gate. What it switches is not recorded here.';
  return { kind: 'gate', name, description, facts };
}

function goneBeforeFacts(kind: 'flag' | 'gate', name: string, advice: string): Explanation {
  return { kind, name, description: advice, facts: { versions: `none from ${formatVersion(FACTS.range.oldest)}` } };
}

function explainCode(name: string): Explanation | undefined {
  const info = own(CODES, name);
  if (!info) return undefined;
  const facts: Record<string, string> =
    info.outcome === 'warning' ? { severity: 'warning' } : { severity: 'error', effect: info.outcome };
  return { kind: 'code', name, description: info.meaning, facts };
}
