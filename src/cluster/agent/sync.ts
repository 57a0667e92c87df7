// One sync of a host with its NodeState: plan, make the change if it is approved, and report.
import type { Configuration, NodePlan, Turn } from '../../core/rollout/node-state.ts';
import { markItems, type ChangeItem } from '../../core/change/describe-change.ts';
import { marksOf } from '../../core/profile/node-marks.ts';
import { costsMore } from '../../core/rollout/settings.ts';
import { isApproved, isRepairTurn, openTurn } from '../../core/rollout/turn/turn-state.ts';
import type { Profile } from '../../core/profile/profile.ts';
import type { Commit } from '../../core/rollout/report/value-record.ts';
import { readBootRecord } from '../../host/boot-record.ts';
import { reconcile, type ApplyRequest, type Outcome, type Plan } from '../../host/engine.ts';
import type { Host } from '../../host/host.ts';
import { bootId, bootPhase } from '../../host/reboot.ts';
import { actorFor } from './actor.ts';
import { BootFollower, type BootNote } from './boot-follower.ts';
import type { ControllerObserver } from './controller-observer.ts';
import { endingOf, LONGEST_MESSAGE, OUTDATED, type Ending } from './ending.ts';
import { nodePlanOf } from './node-plan.ts';
import type { Requeue } from './protocol.ts';
import { commitOf, nextReport } from './reporter.ts';
import type { StateRecord, StatusChange } from './state-record.ts';
import { watchedOn } from './watched.ts';

/** A change that takes its agent or its network down every time must not be tried for ever. */
const MOST_INTERRUPTIONS = 2;
const AGAIN_MS = { troubled: 5000, rebooting: 30_000, refused: 60_000, settled: 600_000 };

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

export class AgentSync {
  private latest: Plan | undefined;
  /** What the turn is about to change. */
  private commit: Commit | undefined;
  private readonly boot: BootFollower;

  constructor(
    private readonly record: StateRecord,
    private readonly host: Host,
    private readonly observer: ControllerObserver,
  ) {
    this.boot = new BootFollower(record, host, observer, {
      end: (turn, ending, note) => this.endBoot(turn, ending, note),
      countInterruption: (turn) => this.countInterruption(turn),
    });
  }

  async run(mayHaveBeenInterrupted: boolean): Promise<Requeue> {
    const { state } = this.record;
    const turn = isApproved(state) ? openTurn(state) : undefined;
    // An agent restarts with its node, and may do so often while the node waits.
    if (turn && mayHaveBeenInterrupted && !readBootRecord(this.host)) await this.countInterruption(turn);
    const isNewlyDesired = this.record.status.plan?.hash !== state.spec.desired.hash;
    try {
      const next = await this.boot.follow(turn);
      if (next === 'wait') return { files: [], values: [], againInMs: AGAIN_MS.rebooting };
      if (next === 'go-on') {
        const targets = await this.loadTargets();
        const coming = this.boot.comingReboot();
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

  /** The cordon waits for this. Whatever goes wrong is left for the turn itself to meet and report. */
  private async prepare(turn: Turn, targets: Targets): Promise<void> {
    if (bootPhase(this.host) === undefined) await this.attempt(turn, targets.desired, this.committedOf(targets), true);
    const { plan } = this.record.status;
    await this.record.write({ plan: plan && { ...plan, needsPreparing: undefined }, trouble: undefined });
  }

  private async endBoot(turn: Turn, ending: Ending, note: BootNote | undefined): Promise<void> {
    const has = note?.configuration;
    this.commit = note?.commit;
    const targets = await this.loadTargets();
    const isDesired = has === undefined || has.hash === targets.desired.configuration.hash;
    await this.end(turn, ending, isDesired ? targets.desired : await this.targetOf(has), targets);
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
    this.boot.withdraw();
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
    if (outcome.result === 'staged') return this.boot.askForReboot(turn);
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

  private interruptions({ id }: Turn): number {
    const { interrupted } = this.record.status;
    return interrupted?.turn === id ? interrupted.times : 0;
  }

  private countInterruption(turn: Turn): Promise<void> {
    const interrupted = { turn: turn.id, times: this.interruptions(turn) + 1 };
    return this.record.writeWithRetry({ interrupted, trial: undefined, reboot: undefined });
  }
}
