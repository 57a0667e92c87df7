// Turns `kubelet.reserve` into the figures for one machine.
import { locatedAt, overlay, withValue } from '../formats/located.ts';
import { layerConfig, type EffectiveConfig, type KubeletSetup } from '../kubelet/layers.ts';
import { releaseOf } from '../kubelet/release.ts';
import { foldFlags } from '../profile/fold-flags.ts';
import { inMergeOrder, mergeProfiles } from '../profile/merge.ts';
import type { Profile } from '../profile/profile.ts';
import { FIGURES, fitsSize, podLimitOf, reservationFor, type NodeSize } from '../profile/reserve.ts';
import { cpusIn } from '../values/cpu-set.ts';
import { getAt, setAt, type JsonObject } from '../values/json.ts';
import type { Machine } from '../values/machine.ts';
import { formatBytes, MEBI } from '../values/quantity.ts';
import { listOf, plural } from '../values/wording.ts';
import { ensureAll } from './ensure.ts';
import { resultingSetup } from './kubelet-files.ts';
import type { Gap } from './node-config.ts';

export const RESERVE = 'kubelet.reserve';

export interface Sizing {
  profiles: readonly Profile[];
  gaps: Gap[];
  notes: string[];
}

/** What a running node has besides its image. */
interface Surroundings {
  /** Other owners' settings. They may set the pod limit, but their reservations give way to the formula. */
  inherited?: readonly Profile[];
  running?: KubeletSetup;
}

/** The profile whose formula counts. */
export function reserverOf(profiles: readonly Profile[]): Profile | undefined {
  return inMergeOrder(profiles).findLast(({ spec }) => spec.value.kubelet?.reserve !== undefined);
}

/** Writes the formula's figures into the `config` of the profile that names it, for the keys that no profile sets. */
export function sizeReservations(
  profiles: readonly Profile[],
  machine: Machine,
  base: KubeletSetup,
  { inherited = [], running }: Surroundings = {},
): Sizing {
  const unchanged = { profiles, gaps: [], notes: [] };
  const reserver = reserverOf(profiles);
  const formula = reserver?.spec.value.kubelet?.reserve;
  if (!reserver || !formula) return unchanged;

  const release = releaseOf(machine.kubeletVersion);
  const written = mergeFolded(profiles, machine).spec.value.kubelet?.config;
  const unwritten = FIGURES[formula].filter(({ path }) => getAt(written, path) === undefined);
  if (unwritten.length === 0) return unchanged;
  const without = ensureAll(mergeFolded([...inherited, ...profiles], machine), machine);
  const effective = layerConfig(resultingSetup(without, base, release), release);
  // The kubelet puts the number of reserved CPUs in place of any CPU figure.
  const wanted = unwritten.filter(({ path }) => path[1] !== 'cpu' || !effective.config.reservedSystemCPUs);
  const needs = new Set(wanted.flatMap((figure) => figure.needs));
  if (needs.has('maxPods') && effective.config.podsPerCore) needs.add('cpus');

  const origin = reserver.spec.at(['kubelet', 'reserve']);
  const missing = (['cpus', 'memory'] as const).filter((fact) => needs.has(fact) && machine[fact] === undefined);
  if (missing.length > 0) {
    const facts = listOf(missing.map((fact) => `machine.${fact}`));
    const message = `${RESERVE}: ${formula} depends on the node's size, which is not known without ${facts}.`;
    const fix = `Set ${facts} in the profile or with --machine`;
    return { profiles, gaps: [{ name: RESERVE, message, fix, origin, dependsOnTarget: true }], notes: [] };
  }

  const size = sizeOf(machine, effective.config);
  const exact = reservationFor(formula, size);
  const present = running && layerConfig(running, release).config;
  const figures: JsonObject = {};
  for (const { path } of wanted) {
    const inEffect = getAt(present, path);
    setAt(figures, path, path[1] === 'memory' && fitsSize(inEffect, formula, size) ? inEffect : getAt(exact, path));
  }
  const added = locatedAt<JsonObject>({ kubelet: { config: figures } }, origin);
  const spec = overlay(added, withValue(reserver.spec, reserver.spec.value as JsonObject));
  return {
    profiles: profiles.map((profile) => (profile === reserver ? { ...profile, spec } : profile)),
    gaps: [],
    notes: needs.size > 0 ? [sizeNote(needs, machine, size, effective)] : [],
  };
}

export function sizeOf(machine: Machine, config: JsonObject): NodeSize {
  const cpus = cpusIn(machine.cpus ?? 0n).length;
  return { cpus, memoryMiB: Number((machine.memory ?? 0n) / MEBI), maxPods: podLimitOf(config, cpus) };
}

function mergeFolded(profiles: readonly Profile[], { kubeletVersion }: Machine): Profile {
  const release = releaseOf(kubeletVersion);
  const folded = profiles.map((profile) => ({ ...profile, spec: foldFlags(profile.spec, release, []) }));
  return mergeProfiles(folded, release, []);
}

function sizeNote(needs: ReadonlySet<string>, machine: Machine, size: NodeSize, effective: EffectiveConfig): string {
  const facts = [
    ...(needs.has('cpus') ? [plural(size.cpus, 'CPU')] : []),
    ...(needs.has('memory') ? [formatBytes(machine.memory ?? 0n)] : []),
    ...(needs.has('maxPods') ? [plural(size.maxPods, 'pod')] : []),
  ];
  const assumesLimit = needs.has('maxPods') && effective.originOf(['maxPods']).layer === 'default';
  const advice = assumesLimit ? ' Set kubelet.config.maxPods if the image has another limit.' : '';
  return `The figures of ${RESERVE} are for ${listOf(facts)}, whatever machine boots with them.${advice}`;
}
