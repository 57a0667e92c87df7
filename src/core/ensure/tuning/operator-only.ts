// The parts of a tuning that only OpenShift's Node Tuning Operator can carry out.
import type { Profile } from '../../profile/profile.ts';
import type { TuningSpec } from '../../profile/tuning-schema.ts';
import { asWarning, diagnose, type Diagnostic } from '../../values/diagnostic.ts';
import { own } from '../../values/json.ts';
import { traitsOf } from '../../values/machine.ts';
import { closest, show } from '../../values/wording.ts';
import { ensureItems, type Ensurer, type Gap } from '../node-config.ts';

const DRA = 'dra-resource-management';
/** It only stops the operator from choosing a cgroup version, which nodetailor never does. */
const HARMLESS = 'ignore-cgroups-version';
/** As Go's ParseBool reads it. */
const TRUE = /^(1|t|T|true|True|TRUE)$/;

/** The values that the operator acts on, or that mean its default. */
const KNOWN: Readonly<Record<string, RegExp>> = {
  'exec-cpu-affinity': /^(en|dis)able$/,
  'cpu-load-balancing-ovs-dpdk': /^(en|dis)able$/i,
  [DRA]: /^([01tTfF]|[tT]rue|TRUE|[fF]alse|FALSE)$/,
  [HARMLESS]: /^/,
};

const HAVE_FIELDS: Readonly<Record<string, string>> = {
  'enable-rps': 'tuning.rps',
  'enable-physical-dev-rps': 'tuning.rps',
  'pause-reconcile': 'rollout.paused',
};

/** The operator then switches the kubelet's CPU, memory and topology managers off. */
export function leavesResourcesToDra(tuning: TuningSpec | undefined): boolean {
  return TRUE.test(tuning?.operatorAnnotations?.[DRA] ?? '');
}

export const ensureOperatorOnly: Ensurer = (config, { spec }, machine) => {
  const { cpu, operatorAnnotations = {} } = spec.value.tuning ?? {};
  const names = Object.keys(operatorAnnotations).filter((name) => name !== HARMLESS);
  const paths = [...(cpu?.ovsDpdk ? [['cpu', 'ovsDpdk']] : []), ...names.map((name) => ['operatorAnnotations', name])];
  if (paths.length === 0) return config;
  const gaps = paths.map((path): Gap => ({
    name: `tuning.${path.join('.')}`,
    message: `Only OpenShift's Node Tuning Operator can carry out ${path.at(-1)}.`,
    origin: spec.at(['tuning', ...path]),
    fix: 'Use render --to performance-profile',
    dependsOnTarget: true,
  }));
  return ensureItems(config, { gaps: traitsOf(machine).takesTuning ? [] : gaps, diagnostics: [...faults(spec)] });
};

function* faults(spec: Profile['spec']): Iterable<Diagnostic> {
  const { tuning = {} } = spec.value;
  const atAnnotation = (name: string): ReturnType<typeof spec.at> => spec.at(['tuning', 'operatorAnnotations', name]);
  for (const [name, value] of Object.entries(tuning.operatorAnnotations ?? {})) {
    const [at, field, values] = [atAnnotation(name), own(HAVE_FIELDS, name), own(KNOWN, name)];
    if (field) {
      yield diagnose('invalid-value', at, `${name} has a field of its own.`, `Use ${field}.`);
    } else if (!values) {
      const meant = closest(name, [...Object.keys(KNOWN), ...Object.keys(HAVE_FIELDS)]);
      const message = `nodetailor does not know the annotation ${name}, and passes it on unchecked.`;
      const fix = meant ? `Did you mean ${meant}?` : 'Make sure that your release of OpenShift has it.';
      yield asWarning(diagnose('unsupported-field', at, message, fix));
    } else if (!values.test(value)) {
      const fix = name === DRA ? 'Write "true" or "false".' : 'Write "disable", or remove it.';
      yield diagnose('ignored-value', at, `The operator ignores ${name} when it is ${show(value)}.`, fix);
    }
  }
  if (leavesResourcesToDra(tuning) && tuning.workloadHints?.mixedCpus) {
    const message = `The operator refuses ${DRA} together with mixedCpus.`;
    yield diagnose('conflicting-settings', atAnnotation(DRA), message, 'Keep one of them.');
  }
}
