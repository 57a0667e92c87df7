// Lists every setting of the profiles on one node, with the profile that wins it and those that lose.
import { formatKey } from '../containerd/names.ts';
import { CONFIG_FIELD, readSettings } from '../containerd/settings.ts';
import { taintIdentity } from '../k8s/taint.ts';
import { parseFlag } from '../kubelet/command-line.ts';
import { fieldOfFlag } from '../kubelet/flag-fields.ts';
import type { Release } from '../kubelet/release.ts';
import { sameSetting } from '../kubelet/same-setting.ts';
import { compareText, formatPath, getAt, isObject, sameJson, startsWithPath } from '../values/json.ts';
import type { Json, JsonObject, Path } from '../values/json.ts';
import { sameArguments } from '../values/kernel-arguments.ts';
import { withoutCredentials } from '../values/redact.ts';
import { plural } from '../values/wording.ts';
import { foldFlags } from './fold-flags.ts';
import { inMergeOrder, keyedSpec, PER_PROFILE } from './merge.ts';
import { dedicationTaint } from './node-marks.ts';
import type { Profile } from './profile.ts';
import { describeReference, keyTarget } from './references.ts';
import type { FileSpec } from './schema.ts';
import { shownValue } from './shown-value.ts';
import { DEFAULT_TOPOLOGY_POLICY, tunedFields } from './tuned-fields.ts';

/** One profile's value for a setting. */
export interface Claim {
  profile: string;
  /** Fit to show. */
  value: Json;
  /** As the profile has it, for comparing. It may be a secret: never show or store it. */
  raw: Json;
}

export interface Setting {
  /** Such as `kubelet.config.maxPods`, `sysctls.vm.swappiness` or `files[/etc/motd].content`. */
  name: string;
  /** The field in the spec, with an entry's name in place of its index, and containerd's keys as in config version 3. */
  path: Path;
  winner: Claim;
  /** Those that ask for another value, highest priority first. */
  losers: Claim[];
  /** Those below the winner that ask for the same value. */
  agreeing: Claim[];
}

interface Entry extends Claim {
  name: string;
  path: Path;
  /** It stays a flag, and the kubelet prefers a flag to its field whatever the profiles' priorities. */
  isFlag?: boolean;
}

/** Lists whose order means nothing. */
const SETS = ['kernelModules', 'dedicatedTo'];
const KUBELET_CONFIG = ['kubelet', 'config'];
/** These shape what is rendered for a new machine, and reach no running node. */
const RENDER_ONLY = ['bootstrap', 'openshift'];

/** Sorted by name. The profiles may come in any order, and one profile gives its own settings. */
export function settingsOfProfiles(profiles: readonly Profile[], release: Release): Setting[] {
  const entries = inMergeOrder(profiles).flatMap((profile) => entriesOf(profile, release));
  const byName = new Map<string, [Entry, ...Entry[]]>();
  const [fields, flags] = [entries.filter(({ isFlag }) => !isFlag), entries.filter(({ isFlag }) => isFlag)];
  for (const entry of [...fields, ...decidedByTuning(fields), ...flags]) {
    byName.set(entry.name, [entry, ...(byName.get(entry.name) ?? [])]);
  }
  for (const entry of impliedEntries(profiles, byName)) {
    const written = byName.get(entry.name);
    if (written && written[0].profile !== entry.profile && written[0].raw !== entry.raw) written.push(entry);
  }
  const settings = [...byName.values()].map(([winner, ...others]): Setting => {
    const agrees = ({ raw }: Entry): boolean =>
      sameValue(winner.path, raw, winner.raw, release) || isWithinSet(winner.name, raw, winner.raw);
    return {
      name: withoutCredentials(winner.name),
      path: winner.path,
      winner: claimOf(winner),
      losers: others.filter((other) => !agrees(other)).map(claimOf),
      agreeing: others.filter(agrees).map(claimOf),
    };
  });
  return settings.sort((a, b) => compareText(a.name, b.name));
}

/** Compares two `raw` values of a setting by meaning, so that 1Gi equals 1024Mi. */
export function sameValue(path: Path, a: Json, b: Json, release: Release): boolean {
  if (startsWithPath(path, KUBELET_CONFIG)) return sameSetting(path.slice(2), a, b, release);
  if (typeof a !== 'string' || typeof b !== 'string') return sameJson(a, b);
  if (path[0] === 'kernelArguments') return sameArguments(a, b);
  if (path[0] === 'sysctls') return sameJson(a.split(/\s+/), b.split(/\s+/));
  return path[0] === 'files' && path[2] === 'mode' ? a.slice(-3) === b.slice(-3) : a === b;
}

/** The winner's list replaces the other, which loses nothing if all of its items are in that list too. */
function isWithinSet(name: string, items: Json, winning: Json): boolean {
  if (!SETS.includes(name) || !Array.isArray(items) || !Array.isArray(winning)) return false;
  // An empty list asks for none.
  return items.length > 0 && items.every((item) => winning.includes(item));
}

/** A tuning replaces some kubelet fields whatever the priorities. Only those that a profile also names are listed. */
function decidedByTuning(entries: readonly Entry[]): Entry[] {
  const winnerOf = (name: string): Entry | undefined => entries.findLast((entry) => entry.name === name);
  const reserved = winnerOf('tuning.cpu.reserved');
  if (!reserved) return [];
  const choices = {
    reserved: reserved.raw as string,
    shared: (winnerOf('tuning.cpu.shared')?.raw ?? '') as string,
    topologyPolicy: (winnerOf('tuning.numa.topologyPolicy')?.raw ?? DEFAULT_TOPOLOGY_POLICY) as string,
  };
  return tunedFields(choices).flatMap(([field, value, source]) => {
    const named = winnerOf(formatPath([...KUBELET_CONFIG, field]));
    const { profile } = winnerOf(formatPath(['tuning', ...source])) ?? reserved;
    return named ? [{ ...named, profile, value, raw: value }] : [];
  });
}

/** What a profile asks for without writing it. Another's written value beats that, whatever the priorities. */
function impliedEntries(profiles: readonly Profile[], written: ReadonlyMap<string, readonly Entry[]>): Entry[] {
  const dedicator = written.get('dedicatedTo')?.[0]?.profile;
  return inMergeOrder(profiles)
    .toReversed()
    .flatMap(({ name: profile, spec }) => {
      const { files = [], registries = [], dedicatedTo = [] } = spec.value;
      const replacing = (field: string, key: string): Entry => {
        return {
          profile,
          name: `${field}[${key}].ifExists`,
          path: [field, key, 'ifExists'],
          raw: 'Replace',
          value: 'Replace',
        };
      };
      const taints = profile === dedicator ? dedicatedTo.map((key) => taintIdentity(dedicationTaint(key))) : [];
      const implied = [
        ...files.map(({ path }) => replacing('files', path)),
        ...registries.map(({ host }) => replacing('registries', host)),
        ...taints.map((taint) => ({ profile, name: `taints[${taint}]`, path: ['taints', taint], raw: '', value: '' })),
      ];
      return implied.filter(({ name }) => !written.get(name)?.some((entry) => entry.profile === profile));
    });
}

function claimOf({ profile, value, raw }: Entry): Claim {
  return { profile, value, raw };
}

function entriesOf(profile: Profile, release: Release): Entry[] {
  const { containerd: _containerd, ...keyed } = keyedSpec({
    ...profile,
    spec: foldFlags(profile.spec, release, []),
  }).value;
  const entries: Entry[] = [];
  const add = (name: string, path: Path, raw: Json, rest: Partial<Entry> = {}): void => {
    entries.push({ profile: profile.name, name, path, raw, value: shownValue(path, raw), ...rest });
  };

  const visit = (name: string, path: Path, value: Json): void => {
    if (isObject(value)) {
      for (const [key, child] of Object.entries(value)) {
        if (name === 'taints') add(`${name}[${key}]`, [...path, key], getAt(child, ['value']) ?? '');
        else if (name === 'hugepages') add(`${name}[${key}]`, [...path, key], getAt(child, ['count']) ?? 0);
        else if (name === 'kernelArguments') add(`${name}[${key}]`, [...path, key], child);
        else if (child === key && name.startsWith('kubelet.remove')) add(`${name}[${key}]`, [...path, key], true);
        else if (isNamedEntry(path, key, child)) visitEntry(`${name}[${key}]`, [...path, key], child);
        else visit(`${name}.${key}`, [...path, key], child);
      }
      return;
    }
    const field = path.length === 3 && path[1] === 'flags' ? fieldOfFlag(String(path[2])) : undefined;
    const parsed =
      field && parseFlag({ name: String(path[2]), text: value as string, at: profile.spec.at([]) }, release, []);
    if (field && parsed !== undefined && !isObject(parsed)) {
      add(formatPath([...KUBELET_CONFIG, ...field]), [...KUBELET_CONFIG, ...field], parsed, { isFlag: true });
    } else if (value !== null) add(name, path, value);
  };

  const visitEntry = (name: string, path: Path, { content, contentFrom, ...fields }: JsonObject): void => {
    // A file's content and its source are one value. Where there is a source, the content came from it.
    const source = keyTarget('content', contentFrom as FileSpec['contentFrom']);
    const raw = contentFrom ?? content;
    if (raw !== undefined) {
      const value = source ? describeReference(source) : describeContent(content as string);
      add(`${name}.content`, [...path, 'content'], raw, { value });
    }
    const rest = Object.entries(fields).filter(([, child]) => child !== path.at(-1));
    visit(name, path, Object.fromEntries(rest));
  };

  for (const [field, value] of Object.entries(keyed)) {
    if (!PER_PROFILE.includes(field) && !RENDER_ONLY.includes(field)) visit(field, [field], value);
  }
  for (const { path, value } of readSettings(profile.spec, CONFIG_FIELD, [])) {
    add(`containerd.config.${formatKey(path)}`, [...CONFIG_FIELD, ...path], value);
  }
  return entries;
}

/** A list that merges entry by entry has become a map, whose key repeats one of the entry's fields. */
function isNamedEntry(parent: Path, key: string, value: Json): value is JsonObject {
  return parent[0] !== 'kubelet' && isObject(value) && Object.keys(value).some((each) => getAt(value, [each]) === key);
}

function describeContent(text: string): string {
  return `${plural(new TextEncoder().encode(text).length, 'byte')} of text`;
}
