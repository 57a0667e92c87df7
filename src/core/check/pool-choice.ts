// Chooses the pools that one profile stands for, and converts them.
import { OWN_PREFIX } from '../platforms/openshift/openshift-labels.ts';
import type { Pool } from '../platforms/pool.ts';
import type { ProfileSpec } from '../profile/schema.ts';
import { diagnose, startOf, type Diagnostic, type Position } from '../values/diagnostic.ts';
import { getAt, isObject, leaves, mergeByKey, sameJson, type Json, type JsonObject } from '../values/json.ts';
import { chooseFrom, listOf, show } from '../values/wording.ts';
import type { Assumptions } from './assumptions.ts';
import type { Part } from './gather.ts';
import { assumptionsFor, withoutFilled } from './pool-check.ts';
import { convertPool, gapsOf, reportLosses } from './pool-convert.ts';
import { Relations } from './pool-relations.ts';
import { flagPartsOf, hasUsersSettings, layersOver } from './pool-setup.ts';
import { isKubeletPart } from './setup.ts';

export interface PoolOptions {
  /** The name of the pool to convert. */
  pool?: string | undefined;
  allowMissing?: readonly string[] | undefined;
}

export interface FromPools {
  /** The other parts, with a partial pool's flags in its place. */
  parts: Part[];
  /** With what the pools say of the machine. */
  assumptions: Assumptions;
  spec: ProfileSpec;
  /** The profile that OpenShift's objects were rendered from. Under another name, a second set would fight them. */
  name: string | undefined;
  /** Those that were given, and the pools' own. */
  diagnostics: Diagnostic[];
}

export function convertPools(
  all: readonly Part[],
  given: Assumptions,
  options: PoolOptions,
  earlier: readonly Diagnostic[],
): FromPools {
  const { allowMissing = [] } = options;
  const found = [...earlier];
  const relations = new Relations();
  relations.add(all);
  const pools: Pool[] = [];
  const parts = all.flatMap((part) => {
    if (part.kind !== 'pool') return [part];
    const resolved = relations.resolve(part.pool, found);
    const partial = resolved.filter(({ isPartial }) => isPartial);
    pools.push(...resolved.filter(({ isPartial }) => !isPartial));
    found.push(...reportLosses(partial.flatMap(gapsOf), allowMissing));
    return partial.flatMap(flagPartsOf);
  });

  const unfilled: NonNullable<Pool['skipped']> = [];
  const diagnostics = withoutFilled(pools, found, unfilled);
  diagnostics.push(...reportLosses(gapsOf({ skipped: unfilled }), allowMissing));
  const chosen = choose(pools, given, options, diagnostics);
  const layered = chosen.map((pool) =>
    pool.layers.length > 0 ? { ...pool, layers: [...pool.layers, ...layersOver(pool, parts)] } : pool,
  );
  const converted = layered.map((pool) => convertPool(pool, given, allowMissing));
  return {
    parts: chosen.some(({ layers }) => layers.length > 0) ? parts.filter((part) => !isKubeletPart(part)) : parts,
    name: chosen.find(({ openshift }) => openshift)?.name?.slice(OWN_PREFIX.length),
    assumptions: chosen.reduceRight((over, pool) => assumptionsFor(pool, over), given),
    spec: converted.map(({ spec }) => spec).reduce(joinSpecs, {}),
    diagnostics: [...diagnostics, ...converted.flatMap((each) => each.diagnostics)],
  };
}

function choose(pools: readonly Pool[], given: Assumptions, options: PoolOptions, diagnostics: Diagnostic[]): Pool[] {
  const telling = pools.filter((pool) => hasKubeletSettings(pool) || hasOtherParts(pool) || gapsOf(pool).length > 0);
  const candidates = telling.length > 0 ? telling : pools.slice(0, 1);
  const specs = new Map(candidates.map((pool) => [pool, convertPool(pool, given, []).spec as JsonObject]));
  const groups = groupsOf(specs);
  const labels = labelsOf(groups.map(([pool]) => pool.name));
  const refuse = (at: Position, message: string, fix: string): Pool[] => {
    diagnostics.push(diagnose('choose-pool', at, message, fix));
    return [];
  };
  if (options.pool !== undefined) {
    const named = groups[labels.indexOf(options.pool)];
    const fix = labels.length > 0 ? chooseFrom(options.pool, labels) : 'Leave out --pool.';
    const message = `No group of nodes with settings of its own is named ${show(options.pool)}.`;
    return named ?? refuse(startOf('--pool'), message, fix);
  }
  const [first, second] = groups;
  if (!first || !second || areOneNode(candidates)) return candidates;
  const outline = (group: Group): Json[] =>
    group.map((pool) => [specs.get(pool) ?? {}, gapsOf(pool).map(({ message }) => message), pool.version?.minor ?? 0]);
  if (groups.every((group) => sameJson(outline(group), outline(first)))) return first;
  const message = `There are ${groups.length} groups of nodes that differ, and a profile stands for one.`;
  return refuse(second[0].at, message, `Choose ${listOf(labels, 'or')} with --pool NAME.`);
}

type Group = [Pool, ...Pool[]];

/** Pools of one name in one file are the same nodes, as a control plane's first and later ones, unless they disagree. */
function groupsOf(specs: ReadonlyMap<Pool, JsonObject>): Group[] {
  const agree = (a: Pool, b: Pool): boolean =>
    leaves(specs.get(a) ?? {}).every(([path, value]) => {
      const other = getAt(specs.get(b), path);
      return other === undefined || isObject(value) || sameJson(value, other);
    });
  const groups: Group[] = [];
  for (const pool of specs.keys()) {
    const isTwin = (other: Pool): boolean =>
      other.name === pool.name && other.at.file === pool.at.file && agree(other, pool);
    const group = pool.name === undefined ? undefined : groups.find((each) => each.every(isTwin));
    if (group) group.push(pool);
    else groups.push([pool]);
  }
  return groups;
}

/** Such as k3s's config.yaml and registries.yaml: files without names, each of which sets something else. */
function areOneNode(pools: readonly Pool[]): boolean {
  const fields = pools.flatMap((pool) => [
    pool.name === undefined ? `file ${pool.at.file}` : `format ${pool.format}`,
    ...(hasKubeletSettings(pool) ? ['kubelet'] : []),
    ...(pool.containerd?.length ? ['containerd'] : []),
    ...Object.keys(pool.spec?.value ?? {}).filter((field) => field !== 'machine'),
  ]);
  return pools.every(({ name }) => name === pools[0]?.name) && new Set(fields).size === fields.length;
}

/** A pool's name, with a number where that alone does not tell it from the others. */
function labelsOf(names: readonly (string | undefined)[]): string[] {
  return names.map((name, index) =>
    name !== undefined && names.indexOf(name) === names.lastIndexOf(name) ? name : `${name ?? 'pool'}-${index + 1}`,
  );
}

function hasKubeletSettings({ layers }: Pool): boolean {
  return layers.some(hasUsersSettings);
}

function hasOtherParts({ spec, containerd = [] }: Pool): boolean {
  return containerd.length > 0 || Object.keys(spec?.value ?? {}).some((field) => field !== 'machine');
}

function joinSpecs(base: ProfileSpec, over: ProfileSpec): ProfileSpec {
  // Pools that are joined either agree on a list, or only one of them has it.
  const files = base.files?.length ? base.files : (over.files ?? []);
  const units = base.units?.length ? base.units : (over.units ?? []);
  return { ...(mergeByKey(base as JsonObject, over as JsonObject) as ProfileSpec), files, units };
}
