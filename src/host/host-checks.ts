// What a trial checks on the host itself: the runtime, the units, the sysctls and the next boot.
import type { Assessment } from '../core/change/assess.ts';
import type { Transaction } from '../core/change/steps.ts';
import { own, sortedEntries } from '../core/values/json.ts';
import { listOf } from '../core/values/wording.ts';
import { readSysctl, type Baseline } from './baseline.ts';
import { runtimeStatus, type RuntimeStatus } from './cri.ts';
import type { Host } from './host.ts';
import type { Fault } from './transaction.ts';
import { isEnabled, UnitWatch } from './unit-watch.ts';

/** Make it when the host has made every step. */
export class HostChecks {
  private readonly units: UnitWatch;
  /** As the kernel spells what was written. */
  private readonly firstSysctls: Map<string, string | undefined>;
  private readonly notes: string[] = [];
  private runtime: RuntimeStatus = {};

  constructor(
    private readonly host: Host,
    private readonly assessment: Assessment,
    private readonly transaction: Transaction,
    private readonly before: Baseline,
  ) {
    const { units, state } = transaction;
    // A unit that goes back to how it was found is not ours to judge.
    const started = units
      .filter(({ name, from, to, isRewritten }) => to.active && (isRewritten || !from.active) && own(state.units, name))
      .map(({ name }) => name);
    this.units = new UnitWatch(host, started);
    this.firstSysctls = new Map([...before.sysctls.keys()].map((name) => [name, readSysctl(host, name)]));
  }

  unitFault(): Fault | undefined {
    const reason = this.units.fault();
    return reason === undefined ? undefined : { code: 'unit-failed', reason };
  }

  async runtimeFault(): Promise<Fault | undefined> {
    this.runtime = await runtimeStatus(this.host, this.assessment.after);
    return runtimeRegression(this.before.runtime, this.runtime);
  }

  /** A revision that the node has had before may have such faults, and must not keep it from going back there. */
  faultAtNextBoot(isUndo: boolean): Fault | undefined {
    const { fault, unchecked } = this.before.verifyUnits();
    this.notes.push(...unchecked);
    const reason = fault ?? this.missingModule();
    if (reason === undefined) return undefined;
    if (!isUndo) return { code: 'unit-failed', reason };
    this.notes.push(`The next boot may have trouble, because ${reason}.`);
    return undefined;
  }

  /** After the test pod, since a network plugin sets sysctls as it starts one. */
  lastingFault(isUndo: boolean): Fault | undefined {
    const disabled = this.transaction.vitalUnits.find((unit) => unit.isEnabled && !isEnabled(this.host, unit.name));
    if (disabled) return { code: 'step-failed', reason: `${disabled.name} would no longer start at boot` };
    const reason = this.lostSysctl();
    if (reason === undefined) return undefined;
    if (!isUndo) return { code: 'step-failed', reason };
    this.notes.push(`The node went back, though ${reason}.`);
    return undefined;
  }

  unchecked(): string[] {
    const notes = [...this.notes];
    const { runtimeFault } = this.runtime;
    if (runtimeFault !== undefined) {
      notes.push(
        `Not verified: the container runtime, which did not answer before the change either (${runtimeFault}).`,
      );
    }
    const ended = this.units.ended();
    if (ended.length > 0) notes.push(`Not running, with no failure: ${listOf(ended)}.`);
    return notes;
  }

  private missingModule(): string | undefined {
    const { bootModules } = this.assessment;
    if (bootModules.length === 0) return undefined;
    if (!this.host.run('modprobe', '--version').ok) {
      this.notes.push(
        `Not verified: that the next boot finds ${listOf(bootModules)}, since this node has no modprobe.`,
      );
      return undefined;
    }
    const missing = bootModules.filter((name) => !this.host.run('modprobe', '--dry-run', '--', name).ok);
    return missing.length > 0 ? `the next boot would not find the kernel module ${listOf(missing)}` : undefined;
  }

  private lostSysctl(): string | undefined {
    const { state, sysctls } = this.transaction;
    for (const [name, { written, mayFail }] of sortedEntries(state.sysctls)) {
      const [old, now] = [this.before.sysctls.get(name), readSysctl(this.host, name)];
      const wasSet = old === written || sysctls.some((edit) => edit.name === name);
      if (mayFail || !wasSet || now === undefined || now === written) continue;
      const isRespelt = now !== old && now === this.firstSysctls.get(name);
      if (!isRespelt) return `the sysctl ${name} did not stay at ${written}: the node now has ${now}`;
    }
    return undefined;
  }
}

/** What worked before and does not now. */
export function runtimeRegression(before: RuntimeStatus, now: RuntimeStatus): Fault | undefined {
  if (before.runtimeFault === undefined && now.runtimeFault !== undefined) {
    return { code: 'runtime-failed', reason: `the container runtime does not serve the kubelet (${now.runtimeFault})` };
  }
  if (before.networkFault === undefined && now.networkFault !== undefined) {
    return { code: 'step-failed', reason: `the container runtime has no pod network (${now.networkFault})` };
  }
  return undefined;
}
