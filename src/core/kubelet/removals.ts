// Takes flags and feature gates of the image's away from a kubelet. wrap.sh and remove-gates.sh do the same on the node.
import { withValue, type Located } from '../formats/located.ts';
import { getAt, isObject, type JsonObject } from '../values/json.ts';
import type { FlagUse } from './command-line.ts';
import type { KubeletSetup } from './layers.ts';

export type Removals = {
  removeFlags?: string[] | undefined;
  removeFeatureGates?: string[] | undefined;
};

export const GATES_FLAG = 'feature-gates';

/** The kubelet looks for these beside its main file, so a file that has a relative one cannot be read from a copy. */
const PATH_FIELDS = [
  ['staticPodPath'],
  ['authentication', 'x509', 'clientCAFile'],
  ['tlsCertFile'],
  ['tlsPrivateKeyFile'],
  ['resolvConf'],
  ['podLogsDir'],
];

/** All that any of them removes, in order. A list with nothing in it is left out. */
export function joinRemovals(...all: readonly Removals[]): Removals {
  const joined: Removals = {};
  for (const list of ['removeFlags', 'removeFeatureGates'] as const) {
    const names = new Set(all.flatMap((removals) => removals[list] ?? []));
    if (names.size > 0) joined[list] = [...names].sort();
  }
  return joined;
}

export function removesAnything(removals: Removals): boolean {
  return Object.keys(joinRemovals(removals)).length > 0;
}

export function withoutRemoved(setup: KubeletSetup, removals: Removals): KubeletSetup {
  const { removeFlags = [], removeFeatureGates: gates = [] } = removals;
  const flags = setup.flags.filter(({ name }) => !removeFlags.includes(name));
  if (gates.length === 0) return { ...setup, flags };
  const strip = (layer: Located): Located =>
    isObject(layer.value) ? withValue(layer, withoutGates(layer.value, gates)) : layer;
  return {
    file: setup.file && !hasRelativePath(setup.file) ? strip(setup.file) : setup.file,
    dropIns: setup.dropIns?.map(strip),
    flags: flags.map((use) => flagWithoutGates(use, gates)),
  };
}

/** The settings of `lower` that the removals of `upper` leave in place. */
export function underRemovals<T extends Removals & { config: JsonObject; flags: Record<string, string> }>(
  lower: T,
  upper: Removals = {},
): T {
  const flags = Object.entries(lower.flags).filter(([name]) => !upper.removeFlags?.includes(name));
  const config = withoutGates(lower.config, upper.removeFeatureGates ?? []);
  return { ...lower, config, flags: Object.fromEntries(flags) };
}

export function withoutGates(config: JsonObject, gates: readonly string[]): JsonObject {
  if (!isObject(config.featureGates)) return config;
  const kept = Object.entries(config.featureGates).filter(([gate]) => !gates.includes(gate));
  return { ...config, featureGates: Object.fromEntries(kept) };
}

function hasRelativePath(file: Located): boolean {
  return PATH_FIELDS.map((path) => getAt(file.value, path)).some(
    (value) => typeof value === 'string' && /^[^/]/.test(value),
  );
}

function flagWithoutGates(use: FlagUse, gates: readonly string[]): FlagUse {
  if (use.name !== GATES_FLAG || use.text === undefined) return use;
  const pairs = use.text.split(',').filter((pair) => !gates.includes(pair.replace(/=.*/s, '').trim()));
  const text = pairs.join(',');
  return text === use.text ? use : { ...use, text };
}
