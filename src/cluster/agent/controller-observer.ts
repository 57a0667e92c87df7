// An agent's view of its node under a controller, which reads /configz and runs test pods for it.
import { randomUUID } from 'node:crypto';
import type { StateSpec, StateStatus, Turn } from '../../core/rollout/node-state.ts';
import type { EffectiveConfig } from '../../core/kubelet/layers.ts';
import { NO_TURN } from '../../core/rollout/turn/outside-turn.ts';
import { isTestedAfter, verdictOf } from '../../core/rollout/turn/test-pod-outcome.ts';
import type { Observation } from '../../core/change/facts.ts';
import { fieldsToConfirm, type SettingChange } from '../../core/change/kubelet/kubelet-changes.ts';
import type { PodTestStage, PodVerdict } from '../../core/change/pods/pod-verdict.ts';
import type { JsonObject } from '../../core/values/json.ts';
import { isOpen } from '../../host/transaction.ts';
import { poll } from '../../kube/retry.ts';
import { DirectObserver } from '../node/direct-observer.ts';
import type { StateRecord } from './state-record.ts';

type Confirmation = NonNullable<StateSpec['confirmed']>;
/** Each has an id of its own, so that no earlier answer is taken for it. */
type Question = NonNullable<StateStatus['trial']>;

interface Trial {
  turn: Turn;
  /** All checks of a trial share one question, and so one write by each side. */
  question: Question;
  answer?: Confirmation;
}

/** No host's deadline ends the wait for a pod after an undo. */
const AFTER_UNDO_MS = 45_000;
const OUTSIDE_TRIAL_MS = 10_000;

/** A controller of 0.1.0 writes no reason code, only this exact text. */
const DISABLED_IN_0_1_0 = "the kubelet's debugging handlers are off";

function isConfigzDisabled({ unread, unreadReason }: Confirmation): boolean {
  return unreadReason === undefined ? unread === DISABLED_IN_0_1_0 : unreadReason === 'disabled';
}

export class ControllerObserver extends DirectObserver {
  /** The API server or the controller was away, so a failed trial says nothing about the change. */
  sawOutage = false;
  private wasReachable = false;
  private trial: Trial | undefined;

  constructor(
    private readonly record: StateRecord,
    ...placement: ConstructorParameters<typeof DirectObserver>
  ) {
    super(...placement);
  }

  beginTrial(turn: Turn, changes: readonly SettingChange[]): void {
    const question = { id: randomUUID(), turn: turn.id, fields: fieldsToConfirm(changes) };
    this.trial = { turn, question: isTestedAfter(turn) ? { ...question, testPod: true } : question };
    this.sawOutage = false;
  }

  override observe(freshness?: 'cached'): Promise<Observation> {
    return this.trackOutage(super.observe(freshness));
  }

  override heartbeat(): Promise<number> {
    return this.trackOutage(super.heartbeat());
  }

  override async isReachable(): Promise<boolean> {
    const isReachable = this.wasReachedByController() || (await super.isReachable());
    this.wasReachable ||= isReachable;
    // Finds out whether it is the kubelet that is silent, or the API server.
    if (!isReachable) await this.heartbeat().catch(() => undefined);
    return isReachable;
  }

  /** The controller asks the kubelet along with each test pod, which spares the writes of asking again. */
  private wasReachedByController(): boolean {
    const { turn, answer } = this.trial ?? {};
    if (answer) return answer.config !== undefined || isConfigzDisabled(answer);
    return !this.wasReachable && turn?.testPod?.reachedKubelet === true;
  }

  /** If this write fails, `testPod` makes it again. */
  async startTestPod(): Promise<void> {
    if (this.trial?.question.testPod) await this.record.write({ trial: this.trial.question }).catch(() => undefined);
  }

  override async testPod(stage: PodTestStage): Promise<PodVerdict> {
    if (!this.trial) throw new Error('no trial has begun');
    const { turn } = this.trial;
    if (stage === 'undone') return this.testAfterUndo(turn);
    if (!isTestedAfter(turn)) return verdictOf(turn.testPod, undefined);
    const { testPod: after } = await this.confirmationOf(this.trial);
    const wasRun = after !== undefined && !after.notCreated;
    const mustRun = turn.testPod?.rule !== 'undoing' && turn.testPod?.before?.reached !== 'nothing';
    if (wasRun || !mustRun) return verdictOf(turn.testPod, after);
    this.sawOutage = true;
    throw new Error(`the test pod could not be run: ${after?.cause ?? 'the controller is of an earlier version'}`);
  }

  private async testAfterUndo({ id, testPod }: Turn): Promise<PodVerdict> {
    if (!testPod?.before || testPod.before.reached === 'nothing') return verdictOf(testPod, undefined);
    const end = Date.now() + AFTER_UNDO_MS;
    // An outage that begins only now does not excuse the change.
    const { sawOutage } = this;
    const question = { id: randomUUID(), turn: id, fields: [], testPod: true };
    const answer = await this.askController(question, () => Date.now() < end);
    this.sawOutage = sawOutage;
    return verdictOf(testPod, answer?.testPod);
  }

  override async readConfigz(): Promise<JsonObject | string> {
    if (!this.trial) throw new Error('no trial has begun');
    const confirmation = await this.confirmationOf(this.trial);
    const { config, unread = '' } = confirmation;
    if (config) return config;
    if (isConfigzDisabled(confirmation) || !this.wasReachable) return unread;
    throw new Error(`the controller could not read /configz: ${unread}`);
  }

  override async runningConfig(_kubelet: EffectiveConfig, fields: string[]): Promise<JsonObject | string> {
    const end = Date.now() + OUTSIDE_TRIAL_MS;
    const answer = await this.askController({ id: randomUUID(), turn: NO_TURN, fields }, () => Date.now() < end);
    await this.record.write({ trial: undefined });
    return answer?.config ?? answer?.unread ?? 'the controller did not answer';
  }

  private async confirmationOf(trial: Trial): Promise<Confirmation> {
    // The host's own deadline ends the wait.
    const answer = trial.answer ?? (await this.askController(trial.question, () => isOpen(this.host)));
    if (!answer) {
      this.sawOutage = true;
      throw new Error('the controller did not confirm it in time');
    }
    trial.answer = answer;
    return answer;
  }

  private async askController(question: Question, mayWait: () => boolean): Promise<Confirmation | undefined> {
    const exchange = async (): Promise<StateSpec> => {
      await this.record.write({ trial: question });
      return this.record.readSpec();
    };
    const ask = async (): Promise<Confirmation | false | undefined> => {
      if (!mayWait()) return false;
      const spec = await this.trackOutage(exchange()).catch(() => undefined);
      return spec?.confirmed?.trial === question.id ? spec.confirmed : undefined;
    };
    return (await poll(ask, { limitMs: Infinity, pauseMs: 100, longestPauseMs: 250 })) || undefined;
  }

  private async trackOutage<T>(request: Promise<T>): Promise<T> {
    try {
      return await request;
    } catch (error) {
      this.sawOutage = true;
      throw error;
    }
  }
}
