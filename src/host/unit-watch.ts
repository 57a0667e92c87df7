// Watches the units that a change has started. A unit that crashes is soon active again, so it compares runs too.
import type { Host } from './host.ts';

const PROPERTIES = ['ActiveState', 'SubState', 'Result', 'InvocationID', 'NRestarts', 'ExecMainCode', 'ExecMainStatus'];
/** ExecMainCode for a process that exited, and was not killed. */
const EXITED = '1';

export class UnitWatch {
  private readonly firstRuns = new Map<string, string>();

  constructor(
    private readonly host: Host,
    private readonly units: readonly string[],
  ) {}

  /** What has gone wrong, as a clause that can follow "because". A unit that has ended well is a one-shot. */
  fault(): string | undefined {
    for (const unit of this.units) {
      const state = this.host.show(unit, ...PROPERTIES);
      const { ActiveState, SubState = '', InvocationID = '', NRestarts = '0' } = state;
      if (!this.firstRuns.has(unit)) this.firstRuns.set(unit, InvocationID);
      const advice = `see on the node: journalctl -u ${unit}`;
      if (ActiveState === 'failed') return `the unit ${unit} failed (${endingOf(state)}; ${advice})`;
      // A one-shot that a timer or a path starts again has a new run too, but is never "running".
      const isNewRun = SubState === 'running' && InvocationID !== this.firstRuns.get(unit);
      if (SubState.startsWith('auto-restart') || NRestarts !== '0' || isNewRun) {
        return `the unit ${unit} did not keep running, and restarts (${advice})`;
      }
    }
    return undefined;
  }

  /** The units that do not run, and have not failed: they have finished, or a condition has skipped them. */
  ended(): string[] {
    return this.units.filter((unit) => this.host.show(unit, 'ActiveState').ActiveState === 'inactive');
  }
}

function endingOf({ Result = '', ExecMainCode, ExecMainStatus = '0' }: Record<string, string>): string {
  if (ExecMainStatus === '0') return Result;
  return `${ExecMainCode === EXITED ? 'exit status' : 'signal'} ${ExecMainStatus}`;
}

export function isActive(host: Host, unit: string): boolean {
  return host.show(unit, 'ActiveState').ActiveState === 'active';
}

export function isEnabled(host: Host, unit: string): boolean {
  return host.run('systemctl', 'is-enabled', '--', unit).stdout.trim() === 'enabled';
}
