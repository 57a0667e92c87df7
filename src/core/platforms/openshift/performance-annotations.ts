// The annotations by which a PerformanceProfile steers the Node Tuning Operator, in both directions.
import type { Located } from '../../formats/located.ts';
import type { TuningSpec } from '../../profile/tuning-schema.ts';
import { diagnose, type Diagnostic } from '../../values/diagnostic.ts';
import { asObject, getAt, sortKeys, type JsonObject } from '../../values/json.ts';
import { listOf, show } from '../../values/wording.ts';

export const ANNOTATIONS = ['metadata', 'annotations'];
export const KUBELET_ANNOTATION = 'kubeletconfig.experimental';
export const PREFIX = 'performance.openshift.io/';

const RPS = 'enable-rps';
const PHYSICAL_RPS = 'enable-physical-dev-rps';
const PAUSE = 'pause-reconcile';

/** The annotations that have a field in a NodeProfile. The operator ignores any other value. */
const SWITCHES = {
  [RPS]: { on: ['true', 'enable'], off: ['false', 'disable'] },
  [PHYSICAL_RPS]: { on: ['true'], off: ['false'] },
  [PAUSE]: { on: ['true'], off: ['false'] },
};

interface Annotated {
  rps: TuningSpec['rps'];
  operatorAnnotations: JsonObject | undefined;
  isPaused: boolean;
}

export function readAnnotations(document: Located, diagnostics: Diagnostic[]): Annotated {
  const all = getAt(document.value, ANNOTATIONS);
  const given = Object.entries(asObject(all))
    .filter(([key]) => key.startsWith(PREFIX))
    .map(([key, value]) => [key.slice(PREFIX.length), typeof value === 'boolean' ? String(value) : value] as const);

  const stateOf = (name: keyof typeof SWITCHES): boolean | undefined => {
    const value = given.find(([key]) => key === name)?.[1];
    if (value === undefined) return undefined;
    const { on, off } = SWITCHES[name];
    if (typeof value === 'string' && [...on, ...off].includes(value)) return on.includes(value);
    const message = `The operator ignores ${PREFIX}${name} when it is ${show(value)}.`;
    const fix = `Write ${listOf(
      [...on, ...off].map((word) => `"${word}"`),
      'or',
    )}.`;
    diagnostics.push(diagnose('ignored-value', document.at([...ANNOTATIONS, PREFIX + name]), message, fix));
    return undefined;
  };

  const [asked, isPhysical] = [stateOf(RPS), stateOf(PHYSICAL_RPS)];
  // Until OpenShift 4.20 the realTime hint switched RPS on, so such a profile did get it on every device.
  const isImplied = isPhysical && getAt(document.value, ['spec', 'workloadHints', 'realTime']) !== false;
  const hasRps = asked ?? (isImplied ? true : undefined);
  if (isImplied && asked === undefined) {
    const message = `This is read as RPS on every device, but from OpenShift 4.20 it does nothing without ${RPS}.`;
    const at = document.at([...ANNOTATIONS, PREFIX + PHYSICAL_RPS]);
    diagnostics.push(diagnose('needs-attention', at, message, `Add ${PREFIX}${RPS}: "true", or remove it.`));
  }
  const whenOn = isPhysical ? 'All' : 'Virtual';
  const whenOff = hasRps === false ? 'None' : undefined;
  const others = given.filter(([name]) => !Object.hasOwn(SWITCHES, name));
  return {
    rps: hasRps ? whenOn : whenOff,
    operatorAnnotations: others.length > 0 ? Object.fromEntries(others) : undefined,
    isPaused: stateOf(PAUSE) === true,
  };
}

export function writeAnnotations({ rps, operatorAnnotations }: TuningSpec, isPaused: boolean): JsonObject {
  const named = {
    ...operatorAnnotations,
    ...(rps && { [RPS]: String(rps !== 'None') }),
    ...(rps === 'All' && { [PHYSICAL_RPS]: 'true' }),
    ...(isPaused && { [PAUSE]: 'true' }),
  };
  return sortKeys(Object.fromEntries(Object.entries(named).map(([name, value]) => [PREFIX + name, value])));
}
