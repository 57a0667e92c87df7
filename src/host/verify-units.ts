// Runs `systemd-analyze verify` before and after a change, on its units and on the whole of the next boot.
import { hasVerified, newComplaints } from '../core/change/units/unit-complaints.ts';
import { isOneUnit, unitFileAt } from '../core/change/units/unit-paths.ts';
import type { Host } from './host.ts';

/** Working out its start is what finds an ordering cycle. */
const BOOT_TARGET = 'default.target';

export interface Findings {
  /** A clause that can follow "because". */
  fault?: string | undefined;
  unchecked: string[];
}

/** What systemd says now. `subjects` are unit names and the paths of unit files. */
export function reportOnUnits(host: Host, subjects: readonly string[]): string | undefined {
  return subjects.length === 0 ? undefined : verify(host, unitsAmong(subjects));
}

function unitsAmong(subjects: readonly string[]): string[] {
  return [...new Set(subjects.map((each) => unitFileAt(each)?.name ?? each))].filter(isOneUnit);
}

/** `before` is the report from before the change. Call the result after it. */
export function prepareVerify(host: Host, subjects: readonly string[], before: string | undefined): () => Findings {
  if (subjects.length === 0) return () => ({ unchecked: [] });
  const units = unitsAmong(subjects);
  return () => {
    const after = before === undefined ? undefined : verify(host, units);
    if (before === undefined || after === undefined) {
      return { unchecked: ["Not verified: the units' files, since systemd-analyze does not run on this node."] };
    }
    const { faults, advice } = newComplaints(before, after, [...subjects, ...units]);
    return {
      fault: faults.length > 0 ? `systemd-analyze verify says: ${faults.slice(0, 5).join('; ')}` : undefined,
      unchecked: advice.map((line) => `systemd advises: ${line}`),
    };
  };
}

function verify(host: Host, units: readonly string[]): string | undefined {
  if (!host.run('systemd-analyze', '--version').ok) return undefined;
  const { hasExited, stdout, stderr } = host.run('systemd-analyze', 'verify', '--man=no', '--', BOOT_TARGET, ...units);
  const output = `${stderr}\n${stdout}`;
  return hasExited && hasVerified(output) ? output : undefined;
}
