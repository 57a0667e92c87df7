// The agent's part in a turn that reboots its node: asking for the reboot, and taking the change up again after it.
import type { Configuration, RebootStep, Turn } from '../../core/rollout/node-state.ts';
import { isApproved, openTurn } from '../../core/rollout/turn/turn-state.ts';
import type { Commit } from '../../core/rollout/report/value-record.ts';
import { resumeTrial, verifyFallback } from '../../host/after-boot.ts';
import { readBootRecord } from '../../host/boot-record.ts';
import type { Host } from '../../host/host.ts';
import { RESCUE } from '../../host/outcome.ts';
import {
  bootId,
  bootPhase,
  forgetFallback,
  isRebootRequested,
  isShuttingDown,
  reboot,
  signalReboot,
  tidyLoader,
  wasOutdated,
  withdrawReboot,
} from '../../host/reboot.ts';
import { settle } from '../../host/transaction.ts';
import type { ControllerObserver } from './controller-observer.ts';
import { endingOf, OUTDATED, type Ending } from './ending.ts';
import type { StateRecord } from './state-record.ts';

/** What the agent of the next boot has to know of the turn. The NodeState may want something else by then. */
export interface BootNote {
  configuration: Configuration;
  commit: Commit | undefined;
}

interface Turns {
  /** With a note, the node has committed that configuration. */
  end(turn: Turn, ending: Ending, note?: BootNote): Promise<void>;
  countInterruption(turn: Turn): Promise<void>;
}

export class BootFollower {
  constructor(
    private readonly record: StateRecord,
    private readonly host: Host,
    private readonly observer: ControllerObserver,
    private readonly turns: Turns,
  ) {}

  /** Takes up a change that crosses a reboot, wherever it stands. */
  async follow(turn: Turn | undefined): Promise<'wait' | 'go-on' | 'ended'> {
    // The boot has not settled the change, as when a disk fails.
    const isLeftOver = bootPhase(this.host) === undefined && readBootRecord(this.host) !== undefined;
    if (isLeftOver && !settle(this.host) && turn) {
      const message = `The change could not be undone after its reboot. ${RESCUE}`;
      await this.turns.end(turn, { outcome: 'stuck', reason: 'fell-back', message });
      return 'ended';
    }
    const phase = bootPhase(this.host);
    if (phase === undefined) return 'go-on';
    if (phase === 'leaving' || phase === 'falling-back' || isShuttingDown(this.host)) return 'wait';
    const stored = readBootRecord(this.host);
    const own = stored?.turn === turn?.id ? turn : undefined;
    const note = stored?.note as BootNote | undefined;

    if (phase === 'on-trial') {
      if (own) await this.writeStep(own, 'booted').catch(() => undefined);
      if (own && stored?.trial) this.observer.beginTrial(own, stored.trial.assessment.changes);
      const outcome = await resumeTrial(this.host, this.observer, own && stored?.trial, {
        report: (line) => console.log(line),
        beforeFallback: async () => own && this.writeStep(own, 'falling-back').catch(() => undefined),
      });
      if (!own || !note || !outcome) return 'wait';
      await this.turns.end(own, endingOf(outcome), note);
      return 'ended';
    }

    if (phase === 'fell-back' && own && !wasOutdated(this.host)) {
      this.observer.beginTrial(own, []);
      const outcome = await verifyFallback(this.host, this.observer, stored?.trial);
      await this.turns.end(own, { ...endingOf(outcome), reason: 'fell-back' });
      forgetFallback(this.host);
      return 'ended';
    }
    if (phase === 'waiting' && own) return isRebootRequested(this.host) ? 'wait' : 'go-on';
    if (phase === 'waiting' && stored && stored.turn === this.comingReboot()?.id) return 'go-on';
    // Whatever cut this shutdown short might do so every time.
    if (phase === 'lost' && own?.reboot?.mode === 'Auto') {
      const message =
        'Nothing was changed, because the node lost power or was reset before its shutdown made the change.';
      await this.turns.end(own, { outcome: 'restored', reason: 'fell-back', message });
      this.withdraw();
      return 'ended';
    }
    // The node restarted and nothing was tried, or the turn is over.
    if (own) await this.turns.countInterruption(own);
    if (phase === 'fell-back') forgetFallback(this.host);
    else this.withdraw();
    return 'go-on';
  }

  /** A turn that is to drain and reboot the node, and has yet to be approved. */
  comingReboot(): Turn | undefined {
    const { state } = this.record;
    const turn = isApproved(state) ? undefined : openTurn(state);
    return turn?.reboot?.mode === 'Auto' && turn.hash === this.record.status.plan?.hash ? turn : undefined;
  }

  async askForReboot(turn: Turn): Promise<Ending | undefined> {
    if (turn.reboot?.mode === 'Signal') {
      await this.writeStep(turn, 'signalled');
      signalReboot(this.host);
      return undefined;
    }
    await this.writeStep(turn, 'rebooting');
    // Staging takes a while, in which the rollout may have been paused.
    const { turn: latest } = await this.record.readSpec();
    if (latest?.id !== turn.id || latest.reboot?.withdrawn) return OUTDATED;
    console.log('Rebooting.');
    const refusal = reboot(this.host);
    return refusal === undefined ? undefined : { outcome: 'refused', message: refusal };
  }

  private writeStep({ id }: Turn, step: RebootStep): Promise<void> {
    const from = readBootRecord(this.host)?.from ?? bootId(this.host);
    return this.record.write({ reboot: { turn: id, step, from }, trouble: undefined });
  }

  withdraw(): void {
    if (bootPhase(this.host) === undefined) return;
    if (!withdrawReboot(this.host)) throw new Error('the change that waits for a reboot could not be withdrawn');
    tidyLoader(this.host);
  }
}
