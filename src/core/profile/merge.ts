// Merges several profiles into one, and reports their conflicts.
import { overlay, redirect, withValue, type Located } from '../formats/located.ts';
import { taintIdentity, type Taint } from '../k8s/taint.ts';
import type { Release } from '../kubelet/release.ts';
import { sameSetting } from '../kubelet/same-setting.ts';
import type { Diagnostic } from '../values/diagnostic.ts';
import { compareText, formatPath, getAt, isObject, keysOf, leaves, own, sameJson, textIn } from '../values/json.ts';
import type { Json, JsonObject, Path } from '../values/json.ts';
import { groupBySetting, sameArguments } from '../values/kernel-arguments.ts';
import { normaliseSysctl } from '../values/names.ts';
import { normaliseFlag } from './fold-flags.ts';
import { withMergedContainerd } from './merge-containerd.ts';
import { withFlagAsLabels } from './node-labels.ts';
import { conflict, priorityOf, type Side } from './priority.ts';
import type { Profile } from './profile.ts';
import type { ProfileSpec } from './schema.ts';

type Identity = (entry: Json) => string;

function byField(field: string): Identity {
  return (entry) => getAt(entry, [field]) as string;
}

export function pagePoolName({ size, node }: { size: string; node?: number | undefined }): string {
  return node === undefined ? size : `${size} on node ${node}`;
}

/** The lists that merge entry by entry, and what names an entry. */
const IDENTITIES: Readonly<Record<string, Identity>> = {
  files: byField('path'),
  units: byField('name'),
  'units.dropIns': byField('name'),
  registries: byField('host'),
  taints: (entry) => taintIdentity(entry as Taint),
  hugepages: (entry) => pagePoolName(entry as { size: string; node?: number }),
  kernelArguments: (entry) => [...groupBySetting([entry as string]).keys()].join(' '),
  'kubelet.removeFeatureGates': (entry) => entry as string,
  'kubelet.removeFlags': (entry) => entry as string,
};
/** These parts describe a profile and not a node, so profiles may differ in them. */
export const PER_PROFILE = ['nodeSelector', 'priority', 'machine', 'rollout'];

/** Lowest priority first; names order equals, so that the result does not depend on the order of the input. */
export function inMergeOrder(profiles: readonly Profile[]): Profile[] {
  return profiles.toSorted((a, b) => priorityOf(a) - priorityOf(b) || compareText(a.name, b.name));
}

/** What a node that all these profiles select gets. Every value keeps the position that it came from. */
export function mergeProfiles(profiles: readonly Profile[], release: Release, diagnostics: Diagnostic[]): Profile {
  if (profiles.length === 1) return profiles[0]!;
  const ordered = inMergeOrder(profiles).map((profile) => ({ ...profile, keyed: keyedSpec(profile) }));

  for (const [index, later] of ordered.entries()) {
    for (const earlier of ordered.slice(0, index).filter((other) => priorityOf(other) === priorityOf(later))) {
      for (const path of disagreements(earlier.keyed.value, later.keyed.value, release)) {
        const sideOf = ({ name, keyed }: typeof later): Side => ({ name, at: keyed.at(path) });
        diagnostics.push(conflict(sideOf(earlier), sideOf(later), formatPath(path)));
      }
    }
  }
  const merged = ordered
    .map(({ keyed }) => keyed)
    .reduce((base, over) => overlay(withoutReplacedContent(base, over.value), over));
  const spec = withMergedContainerd(fromKeyed(withDefaultPagesFirst(merged)), ordered, diagnostics);
  return { name: ordered.map(({ name }) => name).join('+'), spec };
}

/** A spec in the form in which profiles are compared and merged. */
export function keyedSpec({ spec }: Profile): Located<JsonObject> {
  return toKeyed(inOneSpelling(withGroupedArguments(withFlagAsLabels(spec))));
}

/** One entry for each setting, so that a profile overrides all the words of a setting or none. */
function withGroupedArguments(spec: Located<ProfileSpec>): Located<ProfileSpec> {
  if (!spec.value.kernelArguments) return spec;
  const groups = [...groupBySetting(spec.value.kernelArguments).values()];
  return redirect({ ...spec.value, kernelArguments: groups.map(({ words }) => words.join(' ')) }, (path) => {
    const group = path[0] === 'kernelArguments' ? groups[Number(path[1])] : undefined;
    return [spec, group ? ['kernelArguments', group.index] : path];
  });
}

/** A taint with no value says so, or it would inherit the value of the one that it overrides. */
function inOneSpelling(spec: Located<ProfileSpec>): Located<ProfileSpec> {
  const { taints, kubelet } = spec.value;
  return withValue(spec, {
    ...spec.value,
    ...(taints && { taints: taints.map((taint) => ({ ...taint, value: taint.value ?? '' })) }),
    ...(kubelet?.removeFlags && { kubelet: { ...kubelet, removeFlags: kubelet.removeFlags.map(normaliseFlag) } }),
  });
}

/** A `hugepages=` with no size before it is for the default size, so it must not come to follow another profile's size. */
function withDefaultPagesFirst(keyed: Located<JsonObject>): Located<JsonObject> {
  const { kernelArguments } = keyed.value;
  if (!isObject(kernelArguments) || kernelArguments.hugepages === undefined) return keyed;
  return withValue(keyed, {
    ...keyed.value,
    kernelArguments: { hugepages: kernelArguments.hugepages, ...kernelArguments },
  });
}

/** A file's content and its source are one value: the later profile's replaces both. */
function withoutReplacedContent(base: Located<JsonObject>, over: JsonObject): Located<JsonObject> {
  if (!isObject(base.value.files)) return base;
  const files = Object.entries(base.value.files).map(([path, file]): [string, Json] => {
    if (!isObject(file) || getAt(over, ['files', path]) === undefined) return [path, file];
    const { content: _content, contentFrom: _contentFrom, ...rest } = file;
    return [path, rest];
  });
  return withValue(base, { ...base.value, files: Object.fromEntries(files) });
}

function disagreements(a: JsonObject, b: JsonObject, release: Release): Path[] {
  const differs = ([path, value]: [Path, Json]): boolean => {
    const other = getAt(a, path);
    // These two are compared in their own ways.
    if (path[0] === 'containerd' || (path[0] === 'files' && path[2] === 'contentFrom')) return false;
    if (PER_PROFILE.includes(String(path[0])) || other === undefined || (isObject(value) && isObject(other))) {
      return false;
    }
    if (path[0] === 'kernelArguments') return !sameArguments(textIn(value, []), textIn(other, []));
    const isKubeletField = path[0] === 'kubelet' && path[1] === 'config';
    return isKubeletField ? !sameSetting(path.slice(2), value, other, release) : !sameJson(value, other);
  };
  const values = leaves(b).filter(differs);
  return [...values.map(([path]) => path), ...differentSources(a, b)];
}

/** Files that both profiles write, but not from the same Secret or ConfigMap. */
function differentSources(a: JsonObject, b: JsonObject): Path[] {
  const shared = keysOf(b.files).filter((name) => getAt(a, ['files', name]));
  const sources = shared.map((name) => ['files', name, 'contentFrom']);
  return sources.filter((path) => !sameJson(getAt(a, path), getAt(b, path)));
}

/** What names an entry, if `path` leads to a list that merges by identity. */
function identityAt(path: Path): Identity | undefined {
  const steps = path[0] === 'units' && path.length === 3 ? [path[0], path[2]] : path;
  return own(IDENTITIES, steps.join('.'));
}

/** Rewrites lists of entries as maps by identity, and sysctls in one spelling, so that one merge serves for all. */
function toKeyed(spec: Located<ProfileSpec>): Located<JsonObject> {
  return reshape(spec, (container, path) => {
    const identity = identityAt(path);
    if (identity) return Object.values(container).map(identity);
    return sameJson([...path], ['sysctls']) ? Object.keys(container).map(normaliseSysctl) : undefined;
  });
}

function fromKeyed(keyed: Located<JsonObject>): Located<ProfileSpec> {
  return reshape(keyed, (_container, path) => (identityAt(path) ? 'list' : undefined));
}

/** What a container becomes: a map with these keys for its children, a list, or (`undefined`) what it was. */
type ShapeChooser = (container: Json[] | JsonObject, path: Path) => string[] | 'list' | undefined;

function reshape<T>(source: Located<unknown>, chooseShape: ShapeChooser): Located<T> {
  const oldPaths = new Map<string, Path>();
  const convert = (value: Json, oldPath: Path, newPath: Path): Json => {
    oldPaths.set(JSON.stringify(newPath), oldPath);
    if (typeof value !== 'object' || value === null) return value;
    const entries: [string | number, Json][] = Array.isArray(value) ? [...value.entries()] : Object.entries(value);
    const shape = chooseShape(value, oldPath) ?? (Array.isArray(value) ? 'list' : Object.keys(value));
    const children = entries.map(([oldKey, child], index) => {
      const key = shape === 'list' ? index : shape[index]!;
      return [key, convert(child, [...oldPath, oldKey], [...newPath, key])] as const;
    });
    return shape === 'list' ? children.map(([, child]) => child) : Object.fromEntries(children);
  };
  const oldPathOf = (path: Path): Path =>
    oldPaths.get(JSON.stringify(path)) ?? [...oldPathOf(path.slice(0, -1)), path.at(-1)!];
  return redirect(convert(source.value as Json, [], []) as T, (path) => [source, oldPathOf(path)]);
}
