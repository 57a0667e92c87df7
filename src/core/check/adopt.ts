// Narrows a kubelet's /configz, which shows every setting, to what somebody chose and any node can have.
import { locatedAt, withValue, type Located } from '../formats/located.ts';
import { checkKubelet } from '../kubelet/check-kubelet.ts';
import { CONFIG_HEADER } from '../kubelet/decode.ts';
import { layerConfig } from '../kubelet/layers.ts';
import { DEFAULT_VERSION, KNOWN_VERSIONS, releaseOf, type Release } from '../kubelet/release.ts';
import { sameSetting } from '../kubelet/same-setting.ts';
import { diagnose, errorsIn, newSince, type Diagnostic } from '../values/diagnostic.ts';
import { formatPath, getAt, isObject, leaves, setAt, type Json, type JsonObject, type Path } from '../values/json.ts';
import type { Machine } from '../values/machine.ts';
import { formatVersion, parseVersion, type Minor } from '../values/version.ts';
import { listOf, plural } from '../values/wording.ts';
import { exclusionsFor, type AdoptedNode, type Exclusion } from './adopt-rules.ts';
import { overlayMachines, type Assumptions } from './assumptions.ts';
import type { Part } from './gather.ts';
import { defaultSetup } from './setup.ts';

type Setting = [Path, Json];

interface Adoption {
  parts: Part[];
  assumptions: Assumptions;
}

/** Puts a drop-in of the chosen settings in place of each /configz. Every omission is added to `diagnostics`. */
export function adopt(given: Adoption, node: AdoptedNode | undefined, diagnostics: Diagnostic[]): Adoption {
  const [first] = given.parts.flatMap((part) => configzIn(part) ?? []);
  if (!first) return given;
  const assumptions = withVersionOf(first, given.assumptions, diagnostics);
  const kubeletVersion = parseVersion(assumptions.value.kubeletVersion ?? '') ?? DEFAULT_VERSION;
  const parts = given.parts.map((part): Part => {
    const configz = configzIn(part);
    return configz ? { kind: 'drop-ins', documents: [chosenPart(configz, kubeletVersion, node, diagnostics)] } : part;
  });
  return { parts, assumptions };
}

/** People often save it with a header, as a KubeletConfiguration. No file written by hand names every default. */
function configzIn(part: Part): Located | undefined {
  if (part.kind !== 'kubelet-config') return undefined;
  const isShown = (field: string): boolean => getAt(part.document.value, [field]) !== undefined;
  const isWhole = KNOWN_VERSIONS.some((version) => Object.keys(releaseOf(version).defaults).every(isShown));
  return part.isConfigz || isWhole ? part.document : undefined;
}

/** /configz names no version, but each release has its own set of fields, gates and defaults. */
function withVersionOf(configz: Located, assumptions: Assumptions, diagnostics: Diagnostic[]): Assumptions {
  if (assumptions.value.kubeletVersion !== undefined) return assumptions;
  const [best] = KNOWN_VERSIONS.flatMap((version) => fitOf(configz, version) ?? []).sort(
    (a, b) => a.faults - b.faults || a.distance - b.distance,
  );
  const kubeletVersion = formatVersion(best?.kubeletVersion ?? DEFAULT_VERSION);
  const at = configz.at([]);
  const message = `/configz does not name the kubelet's version, so ${kubeletVersion} is assumed from its fields.`;
  diagnostics.push(diagnose('needs-attention', at, message, 'Give --kubelet-version if it is another.'));
  return overlayMachines(assumptions, locatedAt({ kubeletVersion }, at));
}

interface Fit {
  kubeletVersion: Minor;
  faults: number;
  /** From the version that is assumed elsewhere. */
  distance: number;
}

/** `undefined` if this version would have shown more fields. */
function fitOf(configz: Located, kubeletVersion: Minor): Fit | undefined {
  const machine: Machine = { kubeletVersion, runtime: 'containerd' };
  const { effective, diagnostics } = checkKubelet({ file: configz, flags: [] }, machine, configz.at([]));
  const isShown = (field: string): boolean => field === 'evictionHard' || getAt(configz.value, [field]) !== undefined;
  if (!Object.keys(effective.config).every(isShown)) return undefined;
  return { kubeletVersion, faults: errorsIn(diagnostics).length, distance: Math.abs(kubeletVersion - DEFAULT_VERSION) };
}

function chosenPart(
  configz: Located,
  kubeletVersion: Minor,
  node: AdoptedNode | undefined,
  diagnostics: Diagnostic[],
): Located {
  const release = releaseOf(kubeletVersion);
  const { apiVersion: _apiVersion, kind: _kind, ...shown } = configz.value as JsonObject;
  const defaults = defaultsUnder(configz, release);
  const all = leaves(shown).filter(([, value]) => !isObject(value));
  let kept = all.filter(([path, value]) => !sameSetting(path, value, getAt(defaults, path), release));
  diagnostics.push(defaultsLeftOut(configz, all.length - kept.length, release), ...absentSignals(configz, defaults));

  const leaveOut = ({ names, reason, fix }: Exclusion): boolean => {
    const nameOf = ([path]: Setting): string | undefined =>
      names.find((name) => name === path[0] || name === formatPath(path));
    const lost = kept.filter(nameOf);
    if (lost.length === 0) return false;
    kept = kept.filter((setting) => !lost.includes(setting));
    const listed = [...new Set(lost.flatMap((setting) => nameOf(setting) ?? []))];
    const message = `${listOf(listed)} ${listed.length > 1 ? 'are' : 'is'} not in the profile: ${reason}.`;
    diagnostics.push(diagnose('left-out', configz.at(lost[0]![0], 'key'), message, fix));
    return true;
  };
  for (const exclusion of [...exclusionsFor(shown, node), unknownFields(shown, release)]) leaveOut(exclusion);
  const machine: Machine = { kubeletVersion, runtime: 'containerd' };
  // Leaving one setting out may strand another.
  while (leaveOut(stranded(documentOf(configz, kept), configz, machine)));

  diagnostics.push(...fixedReservations(configz, kept));
  return documentOf(configz, kept);
}

function documentOf(configz: Located, settings: readonly Setting[]): Located {
  const value: JsonObject = { ...CONFIG_HEADER };
  for (const [path, setting] of settings) setAt(value, path, setting);
  return withValue(configz, value);
}

/** Some defaults exist only while a gate is on. */
function defaultsUnder(configz: Located, release: Release): JsonObject {
  const featureGates = getAt(configz.value, ['featureGates']) ?? {};
  const file = withValue<Json>(configz, { ...CONFIG_HEADER, featureGates });
  const { featureGates: _chosen, ...defaults } = layerConfig({ file, flags: [] }, release).config;
  return defaults;
}

function defaultsLeftOut(configz: Located, count: number, { known }: Release): Diagnostic {
  const message = `The profile leaves out ${plural(count, 'default')} of kubelet ${formatVersion(known)}, and any flag that has no field, since /configz shows none.`;
  const fix = 'Add any that must hold whatever the image sets. nodetailor inspect --probe lists the flags.';
  return diagnose('left-out', configz.at([]), message, fix);
}

/** Writing 0% would mean the same, but it would restart the node that the profile came from. */
function absentSignals(configz: Located, defaults: JsonObject): Diagnostic[] {
  const thresholds = getAt(configz.value, ['evictionHard']);
  if (!isObject(thresholds)) return [];
  const absent = Object.keys(defaults.evictionHard as JsonObject).filter((signal) => !(signal in thresholds));
  if (absent.length === 0) return [];
  const message = `This kubelet has no hard threshold for ${listOf(absent)}. Other nodes keep theirs.`;
  return [diagnose('left-out', configz.at(['evictionHard'], 'key'), message, 'To switch one off, set it to 0%.')];
}

function unknownFields(shown: JsonObject, { fields, known }: Release): Exclusion {
  return {
    names: Object.keys(shown).filter((field) => !Object.hasOwn(fields, field)),
    reason: `kubelet ${formatVersion(known)} has no such field, so its default is not known`,
    fix: 'If somebody chose the value, add it to kubelet.config.',
  };
}

/** The settings that worked in the whole configuration, and that a kubelet refuses without those that are left out. */
function stranded(chosen: Located, whole: Located, machine: Machine): Exclusion {
  const at = whole.at([]);
  const before = checkKubelet({ file: whole, flags: [] }, machine, at).diagnostics;
  const { diagnostics, subjects } = checkKubelet({ ...defaultSetup(at), dropIns: [chosen] }, machine, at);
  const about = errorsIn(newSince(before, diagnostics)).flatMap((fault) => subjects.get(fault) ?? []);
  const names = about.map((subject) => (typeof subject === 'string' ? subject : formatPath(subject)));
  return {
    names: names.includes('cpuManagerPolicy') ? [...names, 'cpuManagerPolicyOptions'] : names,
    reason: 'a kubelet would not start without another setting that is left out',
    fix: 'Add them together, in a profile that selects only nodes like this one.',
  };
}

function fixedReservations(configz: Located, kept: readonly Setting[]): Diagnostic[] {
  const reserved = kept.filter(([[field, resource]]) => String(field).endsWith('Reserved') && resource === 'memory');
  return reserved.slice(0, 1).map(([path]) => {
    const message = 'The reservations look chosen by hand, so the profile gives them to machines of every size.';
    const fix = 'For a pool of mixed sizes, put kubelet.reserve in their place.';
    return diagnose('needs-attention', configz.at(path.slice(0, 1), 'key'), message, fix);
  });
}
