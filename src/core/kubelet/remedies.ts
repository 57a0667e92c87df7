// Finds the profile settings that clear a fault which an upgrade brings. Each is tried on both kubelets first.
import { locatedAt } from '../formats/located.ts';
import { errorsIn, startOf, type Diagnostic } from '../values/diagnostic.ts';
import { asObject, getAt, own, setAt, type Json, type JsonObject, type Path } from '../values/json.ts';
import type { Machine } from '../values/machine.ts';
import type { Minor } from '../values/version.ts';
import { checkKubelet, type KubeletVerdict } from './check-kubelet.ts';
import { checkGateChoices, isGateOn } from './gates.ts';
import type { KubeletSetup } from './layers.ts';
import { planOverride, wrapSetup } from './override.ts';
import { releaseOf, type Release } from './release.ts';
import type { Removals } from './removals.ts';
import type { Subject } from './rules/finding.ts';

/** A profile's `spec.kubelet`. */
export type KubeletSpec = Removals & { config?: JsonObject; flags?: Record<string, string> };

export interface Remedy {
  kubelet: KubeletSpec;
  /** The first kubelet that takes it, from the running one on. */
  from: Minor;
}

const PROFILE = startOf('the profile');
/** Values for flags that have no field, which every later kubelet takes. */
const LASTING_FLAGS: Readonly<Record<string, string>> = { '--cloud-provider': 'external' };

/** What a kubelet with this setup starts with once a profile has these settings. */
export function withSpec(
  setup: KubeletSetup,
  { config = {}, flags = {}, ...removals }: KubeletSpec,
  release: Release,
  at = { config: PROFILE, flags: PROFILE },
): KubeletSetup {
  const settings = {
    config: locatedAt(config, at.config),
    flags: locatedAt(flags, at.flags),
    removals: locatedAt(removals, at.flags),
  };
  return wrapSetup(setup, planOverride(settings, [], release));
}

/** The same for a fault on any kubelet that has it. */
export function faultIdentity({ code, severity, message }: Diagnostic): string {
  return [code, severity, message.replace(/^Kubelet 1\.\d+/, '')].join('\n');
}

/** `fault` is one of `verdict`, which is that of the kubelet `target`. `machine` has the running one. */
export function remedyFor(
  fault: Diagnostic,
  verdict: KubeletVerdict,
  { setup, machine, target }: { setup: KubeletSetup; machine: Machine; target: Minor },
): Remedy | undefined {
  const running = machine.kubeletVersion;
  const faultsOn = (kubeletVersion: Minor, spec: KubeletSpec): Diagnostic[] => {
    const wrapped = withSpec(setup, spec, releaseOf(kubeletVersion));
    return checkKubelet(wrapped, { ...machine, kubeletVersion }, PROFILE).diagnostics;
  };
  const breaksNothing = (version: Minor, spec: KubeletSpec): boolean => {
    const known = new Set(faultsOn(version, {}).map(faultIdentity));
    return errorsIn(faultsOn(version, spec)).every((found) => known.has(faultIdentity(found)));
  };
  const clearing = candidates(verdict.subjects.get(fault) ?? [], verdict, setup, running, target).filter(
    (spec) => !faultsOn(target, spec).map(faultIdentity).includes(faultIdentity(fault)) && breaksNothing(target, spec),
  );
  const last = Math.min(target, releaseOf(target).known);
  for (let from = running; from < last; from++) {
    const kubelet = clearing.find((spec) => breaksNothing(from, spec));
    if (kubelet) return { kubelet, from };
  }
  return clearing[0] && { kubelet: clearing[0], from: target };
}

/** Those that change least come first. */
function candidates(
  subjects: readonly Subject[],
  { effective }: KubeletVerdict,
  setup: KubeletSetup,
  running: Minor,
  target: Minor,
): KubeletSpec[] {
  const release = releaseOf(target);
  // A later layer may hide a gate that the kubelet still reads in its main file.
  const chosenGates = [effective.config, setup.file?.value].flatMap((config) => {
    const gates = getAt(config, ['featureGates']);
    return Object.entries(asObject(gates));
  });
  const refusedGates = chosenGates.filter(
    ([gate, value]) => checkGateChoices({ [gate]: value }, () => PROFILE, release).length > 0,
  );
  const unknownFlags = setup.flags.filter(({ name }) => name !== '' && own(release.flags, name) === undefined);

  const forSubject = (subject: Subject): KubeletSpec[] => {
    const path = typeof subject === 'string' ? subject.split('.') : subject;
    const [first, gate] = path.map(String);
    if (first?.startsWith('--')) {
      const text = own(LASTING_FLAGS, first);
      return text === undefined ? [] : [{ flags: { [first.slice(2)]: text } }];
    }
    if (first !== 'featureGates') return valuesFor(path, effective.config, running, target);
    return gate === undefined ? [] : [setting(path, !isGateOn(gate, effective.config.featureGates, release))];
  };
  // A gate that the upgrade switches on is switched off, before one that somebody chose is overruled.
  const isChosen = (subject: Subject): boolean =>
    typeof subject !== 'string' && chosenGates.some(([gate]) => gate === subject[1]);
  return [
    ...unknownFlags.map(({ name }) => ({ removeFlags: [name] })),
    ...refusedGates.map(([gate]) => ({ removeFeatureGates: [gate] })),
    ...subjects.filter((subject) => !isChosen(subject)).flatMap(forSubject),
    ...subjects.filter(isChosen).flatMap(forSubject),
  ];
}

/** A list without its repeats, the old default, the new one, and the value that means "not set". */
function valuesFor(subject: Path, config: JsonObject, running: Minor, target: Minor): KubeletSpec[] {
  const path = subject.filter((step) => typeof step === 'string');
  const present = getAt(config, path);
  const defaults = [running, target].map((version) => getAt(releaseOf(version).defaults, path));
  const values: (Json | undefined)[] = [
    Array.isArray(present) ? [...new Set(present)] : undefined,
    ...defaults,
    typeof present === 'string' ? '' : undefined,
    typeof present === 'boolean' ? !present : undefined,
  ];
  return values.flatMap((value) => (value === undefined ? [] : [setting(path, value)]));
}

function setting(path: Path, value: Json): KubeletSpec {
  const config: JsonObject = {};
  setAt(config, path, value);
  return { config };
}
