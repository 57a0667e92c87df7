// The profiles that a node has committed, and which of them asks for each of its values.
import { digestOf } from '../change/digest.ts';
import { sysctlText } from '../change/files/shared-files.ts';
import { formatKey } from '../containerd/names.ts';
import { ensureAll } from '../ensure/ensure.ts';
import { unitFiles } from '../ensure/host-content.ts';
import type { NodeConfig, NodeFile } from '../ensure/node-config.ts';
import { withValue } from '../formats/located.ts';
import { taintIdentity } from '../k8s/taint.ts';
import { releaseOf, type Release } from '../kubelet/release.ts';
import { foldFlags } from '../profile/fold-flags.ts';
import { mergeProfiles } from '../profile/merge.ts';
import type { Profile } from '../profile/profile.ts';
import { settingsOfProfiles } from '../profile/provenance.ts';
import { FIGURES } from '../profile/reserve.ts';
import { withStandIns } from '../profile/resolve-references.ts';
import type { RevisionRef } from '../rollout/node-state.ts';
import type { Fleet } from '../rollout/objects.ts';
import { profileOf, specsIn } from '../rollout/revisions/revisions.ts';
import type { Position } from '../values/diagnostic.ts';
import { formatPath, getAt, leaves, type Json } from '../values/json.ts';
import type { Machine } from '../values/machine.ts';
import { summaryOf } from './node.ts';

export interface ProfileRef {
  profile: string;
  /** Absent if the revision cannot be read. */
  revision?: number | undefined;
}

/** What a profile asks for. The value may be a secret, so it is compared and never shown. */
export interface Claim<T> {
  by: ProfileRef;
  value: T;
}

export interface WantedFile extends Pick<NodeFile, 'isSecret' | 'keepExisting'> {
  digest: string;
  /** Absent if any will do. */
  mode: number | undefined;
}

export interface Claims {
  /** By a field's path or `--flag`. A default that is fitted to the image, or a figure for the node's size, has no value. */
  kubelet: Map<string, Claim<Json | undefined>>;
  /** By a key's name in config version 3. */
  containerd: Map<string, Claim<Json>>;
  sysctls: Map<string, Claim<string>>;
  files: Map<string, Claim<WantedFile>>;
  /** Those of `kernelArguments`, by parameter. */
  kernelArguments: Map<string, Claim<Json>>;
  /** The counts of `hugepages`, by size and NUMA node. */
  hugepages: Map<string, Claim<Json>>;
  labels: Map<string, Claim<Json>>;
  /** By `key:Effect`. */
  taints: Map<string, Claim<Json>>;
}

export interface Applied {
  profiles: (ProfileRef & { isKept: boolean })[];
  /** Absent if a revision cannot be read, since any value might then be that one's. */
  claims: Claims | undefined;
}

export function profileRefOf({ name, revision }: RevisionRef, revisions: Fleet['revisions']): ProfileRef {
  return { profile: name, revision: revisions.get(revision)?.revision };
}

export function describeProfileRef({ profile, revision }: ProfileRef): string {
  return revision === undefined ? `profile ${profile}` : `profile ${profile}, revision ${revision}`;
}

/** Most nodes share a few sets of revisions and a few sizes, so each pair is worked out once. */
export function appliedFinder(
  revisions: Fleet['revisions'],
): (revisionRefs: readonly RevisionRef[], machine: Machine) => Applied {
  const known = new Map<string, Applied>();
  return (revisionRefs, machine) => {
    const key = JSON.stringify([revisionRefs, summaryOf(machine), machine.runtime]);
    const applied = known.get(key) ?? appliedOf(revisionRefs, revisions, machine);
    known.set(key, applied);
    return applied;
  };
}

function appliedOf(revisionRefs: readonly RevisionRef[], revisions: Fleet['revisions'], machine: Machine): Applied {
  const refs = new Map(revisionRefs.map((ref) => [ref.name, profileRefOf(ref, revisions)]));
  const profiles = revisionRefs.flatMap((ref) => {
    const spec = specsIn(revisions)(ref.revision);
    return spec ? [withStandIns(profileOf(ref, spec))] : [];
  });
  return {
    profiles: revisionRefs.map((ref) => ({ ...profileRefOf(ref, revisions), isKept: ref.kept === true })),
    claims: profiles.length === revisionRefs.length ? claimsOf(profiles, refs, machine) : undefined,
  };
}

/** The ensurers know what a field leads to, such as a mirror's hosts.toml, and each result's position names its profile. */
function claimsOf(profiles: readonly Profile[], refs: ReadonlyMap<string, ProfileRef>, machine: Machine): Claims {
  const claims: Claims = {
    kubelet: new Map(),
    containerd: new Map(),
    sysctls: new Map(),
    files: new Map(),
    kernelArguments: new Map(),
    hugepages: new Map(),
    labels: new Map(),
    taints: new Map(),
  };
  if (profiles.length === 0) return claims;
  const add = <T>(to: Map<string, Claim<T>>, name: string, profile: string, value: T): void => {
    const by = refs.get(profile);
    if (by) to.set(name, { by, value });
  };
  const release = releaseOf(machine.kubeletVersion);
  const merged = mergeLive(profiles, release);
  const config = ensureAll(merged, machine);

  const { config: fields, flags, fitted } = config.kubelet;
  for (const [path, value] of leaves(fields.value)) {
    const isFitted = fitted?.fields.includes(path.join('.'));
    add(claims.kubelet, formatPath(path), fields.at(path).file, isFitted ? undefined : value);
  }
  const formula = merged.spec.value.kubelet?.reserve;
  for (const { path } of formula ? FIGURES[formula] : []) {
    if (getAt(merged.spec.value.kubelet?.config, path) !== undefined) continue;
    add(claims.kubelet, formatPath(path), merged.spec.at(['kubelet', 'reserve']).file, undefined);
  }
  for (const [name, text] of Object.entries(flags.value)) add(claims.kubelet, `--${name}`, flags.at([name]).file, text);
  for (const { path, value, origin } of config.containerd ?? []) {
    add(claims.containerd, formatKey(path), origin.file, value);
  }
  for (const { name, value, origin } of config.sysctls) add(claims.sysctls, name, origin.file, sysctlText(value));
  for (const file of filesOf(config, merged)) add(claims.files, file.path, file.origin.file, wantedFileOf(file));
  for (const { taint, origin } of config.taints) {
    add(claims.taints, taintIdentity(taint), origin.file, taint.value ?? '');
  }
  for (const { path, winner } of settingsOfProfiles(profiles, release)) {
    const [field, name] = path;
    if (field === 'labels' || field === 'taints' || field === 'kernelArguments' || field === 'hugepages') {
      add(claims[field], String(name), winner.profile, winner.raw);
    }
  }
  return claims;
}

/** Without the parts that act only on a new machine. */
function mergeLive(profiles: readonly Profile[], release: Release): Profile {
  const live = profiles.map((profile) => {
    const { bootstrap: _bootstrap, openshift: _openshift, ...spec } = profile.spec.value;
    return { ...profile, spec: foldFlags(withValue(profile.spec, spec), release, []) };
  });
  return mergeProfiles(live, release, []);
}

/** A unit has one origin, though each of its files may come from another profile. Those come last, and so count. */
function filesOf(config: NodeConfig, { spec }: Profile): NodeFile[] {
  const ownParts = (spec.value.units ?? []).flatMap(({ name, content, dropIns = [] }, index) => {
    const at = (...path: (string | number)[]): Position => spec.at(['units', index, ...path]);
    return [
      { name, content, dropIns: [], origin: at('content') },
      ...dropIns.map((dropIn, each) => ({ name, dropIns: [dropIn], origin: at('dropIns', each, 'content') })),
    ];
  });
  return [...config.files, ...[...config.units, ...ownParts].flatMap(unitFiles)];
}

function wantedFileOf({ content, mode, isModeGiven, isSecret = false, keepExisting = false }: NodeFile): WantedFile {
  return { digest: digestOf(content), mode: isModeGiven ? mode : undefined, isSecret, keepExisting };
}
