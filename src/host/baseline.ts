// What worked on a node just before a change. The trial and the undo are both held to it.
import type { Assessment } from '../core/change/assess.ts';
import type { Observation } from '../core/change/facts.ts';
import { sysctlText } from '../core/change/files/shared-files.ts';
import { sysctlPath, type Transaction } from '../core/change/steps.ts';
import { runtimeStatus, type RuntimeStatus } from './cri.ts';
import type { Host } from './host.ts';
import { isActive } from './unit-watch.ts';
import { prepareVerify, reportOnUnits, type Findings } from './verify-units.ts';

export interface Baseline extends Observation {
  isReachable: boolean;
  runtime: RuntimeStatus;
  /** Those of the change's units that were active. */
  activeUnits: string[];
  /** The value of each sysctl that the node is to have. */
  sysctls: Map<string, string | undefined>;
  unitReport: string | undefined;
  /** What systemd now says of the units that it did not say then. */
  verifyUnits: () => Findings;
}

export async function baselineOf(
  host: Host,
  assessment: Assessment,
  { units, state }: Transaction,
  seen: Observation & { isReachable: boolean },
): Promise<Baseline> {
  const first = await runtimeStatus(host, assessment.before);
  // One lost call must not switch the check off.
  const runtime = first.runtimeFault === undefined ? first : await runtimeStatus(host, assessment.before);
  const unitReport = reportOnUnits(host, assessment.unitsToVerify);
  return {
    ...seen,
    runtime,
    activeUnits: units.map(({ name }) => name).filter((name) => !name.includes('@.') && isActive(host, name)),
    sysctls: new Map(Object.keys(state.sysctls).map((name) => [name, readSysctl(host, name)])),
    unitReport,
    verifyUnits: prepareVerify(host, assessment.unitsToVerify, unitReport),
  };
}

export function readSysctl(host: Host, name: string): string | undefined {
  const text = host.read(sysctlPath(name));
  return text === undefined ? undefined : sysctlText(text);
}
