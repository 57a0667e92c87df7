// One sync of a host with its NodeState: plan, make the change if it is approved, and report.
import type { Configuration, NodePlan, StateStatus, Turn, TurnResult } from '../../core/rollout/node-state.ts';
import { markItems, type ChangeItem } from '../../core/change/describe-change.ts';
import { marksOf } from '../../core/profile/node-marks.ts';
import { costsMore } from '../../core/rollout/settings.ts';
import { isApproved, isRepairTurn, openTurn } from '../../core/rollout/turn-state.ts';
import type { Profile } from '../../core/profile/profile.ts';
import type { Commit } from '../../core/rollout/value-record.ts';
import { resumeTrial, verifyFallback } from '../../host/after-boot.ts';
import { readBootRecord } from '../../host/boot-record.ts';
import { reconcile, type ApplyRequest, type Outcome, type Plan } from '../../host/engine.ts';
import type { Host } from '../../host/host.ts';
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
import { RESCUE } from '../../host/outcome.ts';
import { settle } from '../../host/transaction.ts';
import { actorFor } from './actor.ts';
import type { ControllerObserver } from './controller-observer.ts';
import { nodePlanOf } from './node-plan.ts';
import type { Requeue } from './protocol.ts';
import { commitOf, nextReport } from './reporter.ts';
import type { StateRecord, StatusChange } from './state-record.ts';
import { watchedOn } from './watched.ts';

/** A change that takes its agent or its network down every time must not be tried for ever. */
const MOST_INTERRUPTIONS = 2;
const AGAIN_MS = { troubled: 5000, rebooting: 30_000, refused: 60_000, settled: 600_000 };
const LONGEST_MESSAGE = 2000;

type Ending = Pick<TurnResult, 'outcome' | 'reason' | 'message'>;

/** A configuration to plan for, or to change to. */
interface Target {
  configuration: Configuration;
  profiles: Profile[];
  markChanges: ChangeItem[];
}

interface Targets {
  desired: Target;
  /** What the node last committed, if that is something else, and not nothing. */
  applied?: Target | undefined;
}

/** What the agent of the next boot has to know of the turn. The NodeState may want something else by then. */
interface BootNote {
  configuration: Configuration;
  commit: Commit | undefined;
}

type RebootStep = NonNullable<StateStatus['reboot']>['step'];

/** The turn was given for a plan that no longer holds. */
const OUTDATED: Ending = { outcome: 'dropped', reason: 'outdated' };

export class AgentSync {
  private latest: Plan | undefined;
  /** What the turn is about to change. */
  private commit: Commit | undefined;

  constructor(
    private readonly record: StateRecord,
    private readonly host: Host,
    private readonly observer: ControllerObserver,
  ) {}

  async run(mayHaveBeenInterrupted: boolean): Promise<Requeue> {
    const { state } = this.record;
    const turn = isApproved(state) ? openTurn(state) : undefined;
    // An agent restarts with its node, and may do so often while the node waits.
    if (turn && mayHaveBeenInterrupted && !readBootRecord(this.host)) await this.countInterruption(turn);
    const isNewlyDesired = this.record.status.plan?.hash !== state.spec.desired.hash;
    try {
      const next = await this.followBoot(turn);
      if (next === 'wait') return { files: [], values: [], againInMs: AGAIN_MS.rebooting };
      if (next === 'go-on') {
        const targets = await this.loadTargets();
        const coming = this.comingReboot();
        if (turn) await this.take(turn, targets);
        else if (coming) await this.prepare(coming, targets);
        else await this.record.write({ ...(await this.findings(targets, !isNewlyDesired)), reboot: undefined });
      }
    } catch (error) {
      const trouble = (error as Error).message.slice(0, LONGEST_MESSAGE);
      if (trouble !== this.record.status.trouble) console.log(`Trying again: ${trouble}`);
      await this.record.write({ trouble }).catch(() => undefined);
      return { files: [], values: [], againInMs: AGAIN_MS.troubled };
    }
    const { plan, applied } = this.record.status;
    // The pod that causes a refusal or a drain may go at any time.
    const waits = plan?.refusal !== undefined || (plan?.hasWork === true && plan.cost === 'drain');
    if (bootPhase(this.host) === 'waiting') {
      return { ...watchedOn(this.host, this.latest?.facts), againInMs: AGAIN_MS.refused };
    }
    const owesDriftCheck = isNewlyDesired && applied !== undefined && applied.hash !== state.spec.desired.hash;
    const againInMs = waits || owesDriftCheck ? AGAIN_MS.refused : AGAIN_MS.settled;
    return { ...watchedOn(this.host, this.latest?.facts), againInMs };
  }

  /** Takes up a change that crosses a reboot, wherever it stands. */
  private async followBoot(turn: Turn | undefined): Promise<'wait' | 'go-on' | 'ended'> {
    // The boot has not settled the change, as when a disk fails.
    const isLeftOver = bootPhase(this.host) === undefined && readBootRecord(this.host) !== undefined;
    if (isLeftOver && !settle(this.host) && turn) {
      const message = `The change could not be undone after its reboot. ${RESCUE}`;
      await this.endBoot(turn, { outcome: 'stuck', reason: 'fell-back', message }, undefined);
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
      this.commit = note.commit;
      await this.endBoot(own, endingOf(outcome), note.configuration);
      return 'ended';
    }

    if (phase === 'fell-back' && own && !wasOutdated(this.host)) {
      this.observer.beginTrial(own, []);
      const outcome = await verifyFallback(this.host, this.observer, stored?.trial);
      await this.endBoot(own, { ...endingOf(outcome), reason: 'fell-back' }, undefined);
      forgetFallback(this.host);
      return 'ended';
    }
    if (phase === 'waiting' && own) return isRebootRequested(this.host) ? 'wait' : 'go-on';
    if (phase === 'waiting' && stored && stored.turn === this.comingReboot()?.id) return 'go-on';
    // Whatever cut this shutdown short might do so every time.
    if (phase === 'lost' && own?.reboot?.mode === 'Auto') {
      const message =
        'Nothing was changed, because the node lost power or was reset before its shutdown made the change.';
      await this.endBoot(own, { outcome: 'restored', reason: 'fell-back', message }, undefined);
      this.withdraw();
      return 'ended';
    }
    // The node restarted and nothing was tried, or the turn is over.
    if (own) await this.countInterruption(own);
    if (phase === 'fell-back') forgetFallback(this.host);
    else this.withdraw();
    return 'go-on';
  }

  /** A turn that is to drain and reboot the node, and has yet to be approved. */
  private comingReboot(): Turn | undefined {
    const { state } = this.record;
    const turn = isApproved(state) ? undefined : openTurn(state);
    return turn?.reboot?.mode === 'Auto' && turn.hash === this.record.status.plan?.hash ? turn : undefined;
  }

  /** The cordon waits for this. Whatever goes wrong is left for the turn itself to meet and report. */
  private async prepare(turn: Turn, targets: Targets): Promise<void> {
    if (bootPhase(this.host) === undefined) await this.attempt(turn, targets.desired, this.committedOf(targets), true);
    const { plan } = this.record.status;
    await this.record.write({ plan: plan && { ...plan, needsPreparing: undefined }, trouble: undefined });
  }

  private async endBoot(turn: Turn, ending: Ending, has: Configuration | undefined): Promise<void> {
    const targets = await this.loadTargets();
    const isDesired = has === undefined || has.hash === targets.desired.configuration.hash;
    await this.end(turn, ending, isDesired ? targets.desired : await this.targetOf(has), targets);
  }

  private writeStep({ id }: Turn, step: RebootStep): Promise<void> {
    const from = readBootRecord(this.host)?.from ?? bootId(this.host);
    return this.record.write({ reboot: { turn: id, step, from }, trouble: undefined });
  }

  private withdraw(): void {
    if (bootPhase(this.host) === undefined) return;
    if (!withdrawReboot(this.host)) throw new Error('the change that waits for a reboot could not be withdrawn');
    tidyLoader(this.host);
  }

  private async loadTargets(): Promise<Targets> {
    const { hash, profiles } = this.record.state.spec.desired;
    const { applied = { hash: '', profiles: [] } } = this.record.status;
    const desired = await this.targetOf({ hash, profiles });
    if (applied.hash === hash) return { desired };
    const committed = await this.targetOf(applied);
    desired.markChanges = markItems(marksOf(committed.profiles), marksOf(desired.profiles));
    return { desired, applied: committed.profiles.length > 0 ? committed : undefined };
  }

  private async targetOf(configuration: Configuration): Promise<Target> {
    return { configuration, profiles: await this.record.profilesOf(configuration), markChanges: [] };
  }

  private async examine(target: Target): Promise<NodePlan> {
    const outcome = await this.reconcile(
      target,
      { drain: 'possible', stableForMs: 0, verifyTimeoutMs: 0 },
      () => false,
    );
    return nodePlanOf(target.configuration.hash, outcome, this.latest?.assessment, target.markChanges);
  }

  private async reconcile(
    { profiles }: Target,
    terms: Pick<ApplyRequest, 'drain' | 'stableForMs' | 'verifyTimeoutMs' | 'isUndo' | 'isJoining' | 'reboot'>,
    mayChange: ApplyRequest['mayChange'],
  ): Promise<Outcome> {
    this.latest = undefined;
    const outcome = await reconcile(this.host, this.observer, {
      ...terms,
      actor: actorFor(this.record.state),
      profiles: () => profiles,
      mayChange: (plan) => mayChange((this.latest = plan)),
      report: (line) => console.log(line),
    });
    if (outcome.result === 'busy') throw new Error('another agent is changing this node');
    return outcome;
  }

  /** Looking for drift under a newer revision takes a second plan, so a node that may be about to change leaves it out. */
  private async findings(targets: Targets, isWaiting: boolean, commit?: Commit): Promise<StatusChange> {
    const { desired, applied } = targets;
    const plan = await this.examine(desired);
    const isRefused = plan.refusal !== undefined;
    const isRight = !plan.hasWork && !isRefused;
    const has = isRight || commit ? desired : this.committedOf(targets);
    const report = nextReport(this.record.status.report, has, this.latest?.facts, commit);
    const drift = applied && !isRight && (isWaiting || isRefused) ? await this.examine(applied) : undefined;
    return {
      plan,
      ...(isRight && { applied: desired.configuration }),
      drift: drift?.hasWork ? drift : undefined,
      report,
      bootID: bootId(this.host) || undefined,
      trouble: undefined,
    };
  }

  private committedOf({ desired, applied }: Targets): Target | undefined {
    return this.record.status.applied?.hash === desired.configuration.hash ? desired : applied;
  }

  private async take(turn: Turn, targets: Targets): Promise<void> {
    const target = (isRepairTurn(turn) ? targets.applied : undefined) ?? targets.desired;
    const ending = await this.attempt(turn, target, this.committedOf(targets));
    if (!ending) return;
    this.withdraw();
    await this.end(turn, ending, target, targets);
  }

  /** The result and the new plan go in one write, so the controller never sees the one without the other. */
  private async end(turn: Turn, ending: Ending, target: Target, targets: Targets): Promise<void> {
    console.log(`The turn ended: ${ending.message ?? ending.outcome}`);
    const isCommitted = ending.outcome === 'committed';
    const hasDesired = isCommitted && target === targets.desired;
    // Another revision became the desired one during the reboot.
    const isOvertaken = isCommitted && !hasDesired && target !== targets.applied;
    let remaining = hasDesired ? { desired: { ...target, markChanges: [] } } : targets;
    if (isOvertaken) remaining = { ...targets, applied: target };
    const commit = hasDesired ? this.commit : undefined;
    const after = await this.findings(remaining, true, commit).catch((error: Error) => error);
    await this.record.writeWithRetry({
      ...(after instanceof Error ? { plan: undefined, drift: undefined } : after),
      ...(after instanceof Error &&
        commit && { report: nextReport(this.record.status.report, target, undefined, commit) }),
      ...((hasDesired || isOvertaken) && { applied: target.configuration }),
      result: { ...ending, turn: turn.id, at: new Date().toISOString() },
      trial: undefined,
      reboot: undefined,
    });
    if (after instanceof Error) throw after;
  }

  /** `undefined` while the change waits for its reboot. */
  private async attempt(
    turn: Turn,
    target: Target,
    from: Target | undefined,
    isAhead = false,
  ): Promise<Ending | undefined> {
    if (turn.reboot?.withdrawn) return OUTDATED;
    const plan = await this.examine(target);
    // A node that has come back has to queue like the others.
    const isBack = turn.skips === 'down' && plan.hasWork && this.latest?.seen.isReady === true;
    if (isBack || turn.hash !== plan.hash || plan.refusal !== undefined) return OUTDATED;
    if (plan.hasWork && this.interruptions(turn) > MOST_INTERRUPTIONS) {
      return {
        outcome: 'restored',
        reason: 'interrupted',
        message: `The change was undone, because it was interrupted ${MOST_INTERRUPTIONS + 1} times.`,
      };
    }
    this.commit = this.latest && commitOf(from, target, this.latest.facts, this.interruptions(turn) === 0);
    const undoing = turn.testPod?.rule === 'undoing' && { isUndo: true };
    const note: BootNote = { configuration: target.configuration, commit: this.commit };
    const isDrained = turn.cost === 'drain' || turn.reboot?.mode === 'Auto';
    const terms = {
      ...turn,
      ...undoing,
      isJoining: turn.skips === 'joining',
      drain: isDrained ? 'done' : 'possible',
      reboot: turn.reboot && { turn: turn.id, timeoutMs: turn.reboot.timeoutMs, note, isAhead },
    } as const;
    const outcome = await this.reconcile(target, terms, ({ assessment }) => {
      if (isAhead) return assessment.cost === 'reboot';
      this.observer.beginTrial(turn, assessment.changes);
      // Such a turn was given for a change to the Node object alone.
      if (turn.testPod?.rule === 'unneeded') return false;
      // Under Signal only the reboot brings a drain.
      if (assessment.cost === 'drain' && !isDrained) return false;
      return !costsMore(assessment.cost, turn.cost);
    });
    if (isAhead) return undefined;
    if (outcome.result === 'staged') return this.askForReboot(turn);
    // Only trying shows that the running kernel lacks the huge pages. The next plan leaves them to a boot.
    const setPages = outcome.result === 'restored' && this.latest?.assessment.transaction?.pages !== undefined;
    if (setPages && (await this.examine(target)).cost === 'reboot') return OUTDATED;
    // A failure during an outage proves nothing about the change, unless the host itself saw the fault.
    const isInconclusive = outcome.result === 'restored' && outcome.cause === 'not-verified' && this.observer.sawOutage;
    if (isInconclusive && this.interruptions(turn) < MOST_INTERRUPTIONS) {
      await this.countInterruption(turn);
      throw new Error(`the API server or the controller was unavailable during the change. ${outcome.reason}`);
    }
    return endingOf(outcome);
  }

  private async askForReboot(turn: Turn): Promise<Ending | undefined> {
    if (turn.reboot?.mode === 'Signal') {
      await this.writeStep(turn, 'signalled');
      signalReboot(this.host);
      return undefined;
    }
    await this.writeStep(turn, 'rebooting');
    console.log('Rebooting.');
    const refusal = reboot(this.host);
    return refusal === undefined ? undefined : { outcome: 'refused', message: refusal };
  }

  private interruptions({ id }: Turn): number {
    const { interrupted } = this.record.status;
    return interrupted?.turn === id ? interrupted.times : 0;
  }

  private countInterruption(turn: Turn): Promise<void> {
    const interrupted = { turn: turn.id, times: this.interruptions(turn) + 1 };
    return this.record.writeWithRetry({ interrupted, trial: undefined, reboot: undefined });
  }
}

function endingOf(outcome: Outcome): Ending {
  if (outcome.result === 'has-work') return OUTDATED;
  if (outcome.result === 'committed') {
    const message = [...(outcome.remarks ?? []), ...(outcome.unchecked ?? [])].join(' ').slice(0, LONGEST_MESSAGE);
    return { outcome: 'committed', ...(message && { message }) };
  }
  if (!('reason' in outcome)) return { outcome: 'committed' };
  const ending = { outcome: outcome.result, message: outcome.reason.slice(0, LONGEST_MESSAGE) };
  const hasKubeletExited = outcome.result === 'restored' && outcome.cause === 'kubelet-exited';
  return hasKubeletExited ? { ...ending, reason: 'kubelet-exited' } : ending;
}
