// Makes a profile of other people's files. It lives here because only what passes the checks is converted.
import type { InputFile } from '../formats/source.ts';
import { checkKubelet } from '../kubelet/check-kubelet.ts';
import { lifetimeOf, releaseOf, type Release } from '../kubelet/release.ts';
import { kubeletFromEffective } from '../platforms/from-kubelet.ts';
import type { InputFolder } from '../platforms/inputs.ts';
import { proposeCpuSets } from '../platforms/node-files/lscpu.ts';
import type { Profile } from '../profile/profile.ts';
import type { MachineSpec, ProfileSpec } from '../profile/schema.ts';
import { asWarning, diagnose, startOf, tidy, type Diagnostic } from '../values/diagnostic.ts';
import { mergeByKey, sameJson, type JsonObject } from '../values/json.ts';
import { formatVersion } from '../values/version.ts';
import type { AdoptedNode } from './adopt-rules.ts';
import { adopt } from './adopt.ts';
import { overlayMachines, readAssumptions, type MachineOptions } from './assumptions.ts';
import { evaluate, machineFor } from './check-profile.ts';
import { machineNodeLabels } from './convert-node-labels.ts';
import { withLabelsAndTaints } from './convert-registration.ts';
import { convertRegistries, isBrokenHostsFile, type RegistryOptions } from './convert-registries.ts';
import { gather, inputsOf, type Part } from './gather.ts';
import { explainPlaceholders } from './placeholders.ts';
import { convertPools, type PoolOptions } from './pool-choice.ts';
import { reportLosses } from './pool-convert.ts';
import { profilesOf } from './profiles.ts';
import { defaultSetup, setupOf } from './setup.ts';

interface Conversion {
  spec: ProfileSpec;
  /** The name that the input had, if it was one profile. */
  name: string | undefined;
  /** With an error among these, `spec` is incomplete. */
  diagnostics: Diagnostic[];
}

const UNKNOWN_NAME_FIX =
  'Give --kubelet-version. If that is newer than nodetailor knows, take the setting out, and add it to the profile afterwards.';

export function convert(
  sources: readonly (InputFile | InputFolder)[],
  options: MachineOptions & RegistryOptions & PoolOptions & { node?: AdoptedNode | undefined },
): Conversion {
  const groups = sources.flatMap(gather);
  const gathered = groups.flatMap((group) => group.parts);
  const read = groups.flatMap((group) => group.diagnostics);
  const topologies = gathered.flatMap((part) => (part.kind === 'lscpu' ? [part.document] : []));
  const stated = [...topologies, readAssumptions(options, read)].reduce(overlayMachines);
  const omissions: Diagnostic[] = [];
  const { parts: all, assumptions: given } = adopt({ parts: gathered, assumptions: stated }, options.node, omissions);
  const pools = convertPools(all, given, options, read);
  const { parts, assumptions, spec: fromPools, diagnostics: ofPools } = pools;
  const found = [...omissions, ...unconvertedParts(all, options.allowMissing ?? [])];

  // A profile's faults are values that nodetailor would drop, not ones that a node ignores today.
  const dropped: Diagnostic[] = [];
  const isMachine = ({ kind }: Part): boolean => kind === 'kubermatic-machine';
  const profiles = [
    ...profilesOf(parts.filter(isMachine), found),
    ...profilesOf(
      parts.filter((part) => !isMachine(part)),
      dropped,
    ),
  ];
  found.push(...dropped, ...otherPools(profiles), ...containerdFiles(all));
  const machine = machineFor(profiles, assumptions, found);
  const release = releaseOf(machine.kubeletVersion);
  const start = startOf(groups[0]?.name ?? '');
  const { effective, diagnostics: ofKubelet } = checkKubelet(setupOf(parts, [], release, start), machine, start);
  const diagnostics = [...ofPools, ...ofKubelet];
  const isVersionGiven = [assumptions.value, ...profiles.map(({ spec }) => spec.value.machine)].some(
    (each) => each?.kubeletVersion,
  );
  const unsure = diagnostics.filter((each) => mayBeInUse(each, release, isVersionGiven));
  const lost = unsure.map((each) =>
    diagnose(
      'cannot-express',
      each,
      `${each.path} would be lost: kubelet ${formatVersion(release.known)} does not have it, but yours may.`,
      UNKNOWN_NAME_FIX,
    ),
  );
  found.push(...diagnostics.filter((each) => !unsure.includes(each)), ...lost);

  const kubelet = kubeletFromEffective(effective, release, found);
  const labels = machineNodeLabels(parts, options.allowMissing ?? [], found);
  if (labels.length > 0) {
    const pairs = [kubelet.flags?.['node-labels'], ...labels].filter(Boolean);
    kubelet.flags = { ...kubelet.flags, 'node-labels': pairs.join(',') };
  }
  const inputs = sources.flatMap((source) => ('folder' in source ? source.files : [source]));
  const { registries, files } = convertRegistries(parts, inputs, options, found);

  const merged = profiles.length > 0 ? evaluate(profiles, machine, defaultSetup(start)) : undefined;
  found.push(...(merged?.diagnostics ?? []));
  const fromProfiles = merged?.profile.spec.value ?? {};
  const facts: MachineSpec = {
    kubeletVersion: formatVersion(machine.kubeletVersion),
    ...fromProfiles.machine,
    ...assumptions.value,
  };
  const cpu = topologies.length > 0 && !fromProfiles.tuning?.cpu ? proposeCpuSets(machine) : undefined;
  const fromKubelet = { machine: facts, kubelet, ...(cpu && { tuning: { cpu } }) };
  const fromFiles = mergeByKey(fromPools as JsonObject, fromKubelet as JsonObject);
  const spec = {
    ...mergeByKey(fromFiles, { ...fromProfiles, machine: facts } as JsonObject),
    registries: [...(fromPools.registries ?? []), ...registries, ...(fromProfiles.registries ?? [])],
    files: [...(fromPools.files ?? []), ...files, ...(fromProfiles.files ?? [])],
  };

  const softened = explainPlaceholders(inputsOf(parts), found).map((diagnostic) =>
    isHarmlessToDrop(diagnostic) && !dropped.includes(diagnostic) ? asWarning(diagnostic) : diagnostic,
  );
  return {
    spec: withLabelsAndTaints(spec),
    name: profiles.length === 1 ? profiles[0]?.name : pools.name,
    diagnostics: tidy(softened),
  };
}

/** What a node ignores is simply not carried over, unless that is a whole file, or a size that protects nothing. */
function isHarmlessToDrop(diagnostic: Diagnostic): boolean {
  const isGrave = isBrokenHostsFile(diagnostic) || ['ignored-drop-in', 'suspicious-unit'].includes(diagnostic.code);
  return diagnostic.effect === 'ignores' && !isGrave;
}

/** A name that the assumed kubelet does not know may be in effect on the real one. */
function mayBeInUse({ code, path, severity }: Diagnostic, release: Release, isVersionGiven: boolean): boolean {
  if (code !== 'unknown-field' && code !== 'unknown-flag') return false;
  if (release.version !== release.known) return severity === 'warning';
  const field = path.split('.').at(-1) ?? '';
  const isOfOtherVersions = lifetimeOf('fields', field) !== undefined && !Object.hasOwn(release.fields, field);
  return !isVersionGiven && isOfOtherVersions;
}

/** Documents that `check` reads or names, and that a profile has no place for. */
function unconvertedParts(parts: readonly Part[], allowMissing: readonly string[]): Diagnostic[] {
  const gaps = parts.flatMap((part) => {
    if (part.kind !== 'checked' && part.kind !== 'skipped') return [];
    const reason = part.kind === 'skipped' ? part.reason : `a ${part.format} is not converted`;
    return [{ name: 'skipped', at: part.at, message: `This is not in the profile: ${reason}.` }];
  });
  const [first] = parts;
  if (first?.kind !== 'related' || parts.some(({ kind }) => kind !== 'related')) {
    return reportLosses(gaps, allowMissing);
  }
  const fix = 'Also give the documents that it refers to.';
  return [diagnose('unrecognised-input', first.document.at([]), 'This document configures no nodes itself.', fix)];
}

/** A node's whole config.toml would pin the image's own settings. With nothing else to convert, that is an error. */
function containerdFiles(parts: readonly Part[]): Diagnostic[] {
  const files = parts.flatMap((part) => (part.kind === 'containerd' ? [part.document.at([]).file] : []));
  const code = files.length === parts.length ? 'unrecognised-input' : 'left-out';
  const message = "containerd's configuration is not converted, since most of it belongs to the node's image.";
  const fix = 'Copy the keys that you changed, with its version, to spec.containerd.config.';
  return files.map((file) => diagnose(code, startOf(file), message, fix));
}

/** One profile has one selector, so the others' nodes would be lost. */
function otherPools([first, ...rest]: readonly Profile[]): Diagnostic[] {
  return rest.flatMap(({ name, spec }) => {
    const [own, other] = [spec.value.nodeSelector, first?.spec.value.nodeSelector];
    if (!own || !other || sameJson(own as JsonObject, other as JsonObject)) return [];
    const message = `${name} and ${first?.name} select different nodes, so one profile cannot stand for both.`;
    return [diagnose('profile-conflict', spec.at(['nodeSelector']), message, 'Convert each by itself.')];
  });
}
