// Makes a profile of other people's files. It lives here because only what passes the checks is converted.
import type { InputFile } from '../formats/source.ts';
import { checkKubelet } from '../kubelet/check-kubelet.ts';
import { releaseOf } from '../kubelet/release.ts';
import { registryFromHosts } from '../profile/from-hosts.ts';
import { kubeletFromEffective } from '../profile/from-kubelet.ts';
import type { InputFolder } from '../profile/inputs.ts';
import { proposeCpuSets } from '../profile/lscpu.ts';
import type { MachineSpec, ProfileSpec } from '../profile/schema.ts';
import { asWarning, startOf, tidy, type Diagnostic } from '../values/diagnostic.ts';
import { mergeByKey, type JsonObject } from '../values/json.ts';
import { formatVersion } from '../values/version.ts';
import { overlayMachines, readAssumptions, type MachineOptions } from './assumptions.ts';
import { evaluate, machineFor } from './check-profile.ts';
import { gather, inputsOf } from './gather.ts';
import { checkHosts } from './hosts.ts';
import { explainPlaceholders } from './placeholders.ts';
import { profilesOf } from './profiles.ts';
import { defaultSetup, setupOf } from './setup.ts';

interface Conversion {
  spec: ProfileSpec;
  /** The name that the input had, if it was one profile. */
  name: string | undefined;
  /** With an error among these, `spec` is incomplete. */
  diagnostics: Diagnostic[];
}

export function convert(sources: readonly (InputFile | InputFolder)[], options: MachineOptions): Conversion {
  const groups = sources.flatMap(gather);
  const parts = groups.flatMap((group) => group.parts);
  const found = groups.flatMap((group) => group.diagnostics);
  const topologies = parts.flatMap((part) => (part.kind === 'lscpu' ? [part.document] : []));
  const assumptions = [...topologies, readAssumptions(options, found)].reduce(overlayMachines);

  const profiles = profilesOf(parts, found);
  const machine = machineFor(profiles, assumptions, found);
  const release = releaseOf(machine.kubeletVersion);
  const start = startOf(groups[0]?.name ?? '');
  const { effective, diagnostics } = checkKubelet(setupOf(parts, [], release, start), machine, start);
  found.push(...diagnostics);

  const kubelet = kubeletFromEffective(effective, release, found);
  const registries = parts.flatMap((part) => {
    if (part.kind !== 'hosts') return [];
    const faults = checkHosts(part.document);
    found.push(...faults);
    return faults.some(isBrokenHostsFile) ? [] : [registryFromHosts(part.document, found)];
  });

  const merged = profiles.length > 0 ? evaluate(profiles, machine, defaultSetup(start)) : undefined;
  found.push(...(merged?.diagnostics ?? []));
  const fromProfiles = merged?.profile.spec.value ?? {};
  const facts: MachineSpec = {
    kubeletVersion: formatVersion(machine.kubeletVersion),
    ...fromProfiles.machine,
    ...assumptions.value,
  };
  const cpu = topologies.length > 0 && !fromProfiles.tuning?.cpu ? proposeCpuSets(machine) : undefined;
  const fromFiles = { machine: facts, kubelet, registries, ...(cpu && { tuning: { cpu } }) };
  const spec = mergeByKey(fromFiles as JsonObject, { ...fromProfiles, machine: facts } as JsonObject);

  // What the kubelet ignored is simply not carried over, so it need not stop the conversion.
  const softened = explainPlaceholders(inputsOf(parts), found).map((diagnostic) =>
    diagnostic.effect === 'ignores' && !isBrokenHostsFile(diagnostic) ? asWarning(diagnostic) : diagnostic,
  );
  return { spec, name: profiles.length === 1 ? profiles[0]!.name : undefined, diagnostics: tidy(softened) };
}

function isBrokenHostsFile({ code, severity }: Diagnostic): boolean {
  return code === 'invalid-hosts-file' && severity === 'error';
}
