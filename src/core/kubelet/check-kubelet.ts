// Layers one kubelet's files and flags, and runs every rule on the result.
import { asWarning, diagnose, type Diagnostic, type Position } from '../values/diagnostic.ts';
import type { Machine } from '../values/machine.ts';
import { layerConfig, type EffectiveConfig, type KubeletSetup } from './layers.ts';
import { isPlatforms } from './preset.ts';
import { releaseOf } from './release.ts';
import { cgroupRules } from './rules/cgroups.ts';
import { evictionRules } from './rules/eviction.ts';
import type { Finding, Rule, Subject } from './rules/finding.ts';
import { flagRules } from './rules/flags.ts';
import { gateRules } from './rules/gates.ts';
import { imageRules } from './rules/images.ts';
import { loggingRules } from './rules/logging.ts';
import { managerRules } from './rules/managers.ts';
import { podRules } from './rules/pods.ts';
import { rangeRules } from './rules/ranges.ts';
import { reservationRules } from './rules/reservations.ts';
import { servingRules } from './rules/serving.ts';
import { staticPodRules } from './rules/static-pods.ts';
import { Settings } from './settings.ts';

const RULES: readonly Rule[] = [
  ...flagRules,
  ...gateRules,
  ...rangeRules,
  ...cgroupRules,
  ...evictionRules,
  ...reservationRules,
  ...managerRules,
  ...imageRules,
  ...podRules,
  ...staticPodRules,
  ...servingRules,
  ...loggingRules,
];

export interface KubeletVerdict {
  effective: EffectiveConfig;
  diagnostics: Diagnostic[];
  /** The settings that a rule's diagnostic is about. */
  subjects: ReadonlyMap<Diagnostic, readonly Subject[]>;
}

/** Predicts what a kubelet makes of a setup. A fault that only defaults take part in is reported at `fallback`. */
export function checkKubelet(setup: KubeletSetup, machine: Machine, fallback: Position): KubeletVerdict {
  const release = releaseOf(machine.kubeletVersion);
  const effective = layerConfig(setup, release);
  const settings = new Settings(effective, release, machine);
  const subjects = new Map<Diagnostic, readonly Subject[]>();
  for (const rule of RULES) {
    for (const finding of rule(settings)) subjects.set(toDiagnostic(finding, effective, fallback), finding.about);
  }
  return { effective, diagnostics: [...effective.diagnostics, ...subjects.keys()], subjects };
}

function toDiagnostic(finding: Finding, effective: EffectiveConfig, fallback: Position): Diagnostic {
  const written = finding.about.flatMap((subject) => positionOf(subject, effective) ?? []);
  const at = written.find((position) => !isPlatforms(position)) ?? written[0] ?? fallback;
  const diagnostic = diagnose(finding.code, at, finding.message, finding.fix);
  return finding.warnOnly ? asWarning(diagnostic) : diagnostic;
}

function positionOf(subject: Subject, effective: EffectiveConfig): Position | undefined {
  const [flag, key] = typeof subject === 'string' ? [] : subject;
  if (typeof flag === 'string' && flag.startsWith('--')) {
    return effective.flags.get(flag.slice(2))?.keysAt?.get(String(key));
  }
  if (typeof subject === 'string' && subject.startsWith('--')) return effective.flags.get(subject.slice(2))?.at;
  const origin = effective.originOf(typeof subject === 'string' ? subject.split('.') : subject);
  return origin.layer === 'default' ? undefined : origin.at;
}
