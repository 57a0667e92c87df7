// The agent of `cri modify-kubelet`: waits for its turn, changes its node, and ends once the node is right.
import { createHash } from 'node:crypto';
import { askForTurn, withFailure, withoutTurn, type Turn } from '../../core/change/turns.ts';
import { profileFromFlags } from '../../core/platforms/from-flags.ts';
import { holdOn } from '../../core/rollout/waits/hold.ts';
import { reconcile, type Outcome } from '../../host/engine.ts';
import { Refusal, type Host } from '../../host/host.ts';
import { unless, type Client } from '../../kube/client.ts';
import { recordEvent, type EventSpec } from '../../kube/events.ts';
import { lastHeartbeat } from '../../kube/node.ts';
import { retry } from '../../kube/retry.ts';
import { DirectObserver } from '../node/direct-observer.ts';
import { FLAGS_LABEL, type Request } from './request.ts';
import { CLEAR_TURNS_COMMAND, editTurns } from './turn-lease.ts';

interface Placement {
  client: Client;
  host: Host;
  node: string;
  pod: { namespace: string; name: string; uid: string };
}

/** `isAbandoned`: its pod was deleted during the turn. No node may list another's pods to find that out. */
type MarkedTurn = Turn & { isAbandoned?: boolean };

/** After this long without a heartbeat, a node counts as down. */
const SILENCE_MS = 40_000;
const BACKOFF = { minTimeout: 333, factor: 1.1, maxTimeout: 15_000, randomize: true };
/** Time for a restore to finish, and for a node that does not come back to be marked NotReady. */
const RESTORE_MS = 60_000;
const LONGEST_REASON = 1500;

/** This node has to wait. The message is a whole line for the log. */
class NotYet extends Error {}

function notYet(kind: 'wait' | 'halted', because: string): NotYet {
  if (kind === 'wait') return new NotYet(`Waiting: ${because}.`);
  return new NotYet(`Halted, since ${because}\nApply a corrected change, or try again with: ${CLEAR_TURNS_COMMAND}`);
}

export class Updater {
  private readonly change: string;
  private readonly observer: DirectObserver;
  private hasAskedForTurn = false;
  private lastLine = '';

  constructor(
    private readonly request: Request,
    private readonly placement: Placement,
  ) {
    this.observer = new DirectObserver(placement.client, placement.host, placement.node, placement.pod);
    this.change = createHash('sha256')
      .update(request.flags ?? 'revert')
      .digest('hex')
      .slice(0, 12);
  }

  async run(): Promise<void> {
    let outcome = await this.persist(() => this.reconcile(false));
    while (outcome.result !== 'unchanged' && outcome.result !== 'committed') {
      if ('reason' in outcome) this.say(outcome.reason);
      await this.persist(() => this.takeTurn());
      outcome = await this.persist(() => this.reconcile(true));
      if ('reason' in outcome) await this.halt(outcome.reason);
    }
    await this.persist(() => this.editTurns((turns) => withoutTurn(turns, this.placement.node)));
    if (outcome.result === 'unchanged') this.say('This node is already as asked.');
  }

  /** For when the pod is told to stop. A node that shuts down keeps its pod, and so its turn. */
  async leave(): Promise<void> {
    const { node, pod } = this.placement;
    if (!this.hasAskedForTurn) return;
    const { pods } = await this.observer.observe();
    if (pods.some(({ metadata }) => metadata.uid === pod.uid && !metadata.deletionTimestamp)) return;
    const mark = (turn: Turn): MarkedTurn => (turn.node === node ? { ...turn, isAbandoned: true } : turn);
    await this.editTurns((turns) => turns.map(mark));
  }

  private async reconcile(mayChange: boolean): Promise<Outcome> {
    const { flags, stableForMs, verifyTimeoutMs } = this.request;
    const outcome = await reconcile(this.placement.host, this.observer, {
      profiles: (release, diagnostics) =>
        flags === undefined ? [] : [profileFromFlags(FLAGS_LABEL, flags, release, diagnostics)],
      stableForMs,
      verifyTimeoutMs,
      drain: 'impossible',
      mayChange: () => mayChange,
      report: (line) => this.say(line),
    });
    if (outcome.result === 'busy') throw new NotYet('Waiting: another agent is changing this node.');
    return outcome;
  }

  private async takeTurn(): Promise<void> {
    const { node } = this.placement;
    const { maxUnavailable, verifyTimeoutMs } = this.request;
    await this.giveWayIfHeld();
    let obstacle: NotYet | undefined;
    this.hasAskedForTurn = true;
    const turns = await this.editTurns((current) => {
      const wanted = { node, change: this.change, until: Date.now() + verifyTimeoutMs + RESTORE_MS };
      const answer = askForTurn(current, wanted, maxUnavailable, Date.now());
      obstacle = answer.kind === 'go' ? undefined : notYet(answer.kind, answer.because);
      return answer.kind === 'go' ? answer.turns : current;
    });
    if (obstacle) {
      await this.dropStaleTurns(turns);
      throw obstacle;
    }
    // A node that was interrupted too often gets its turn back as a failure.
    const failure = turns.find((turn) => turn.node === node)?.failure;
    if (failure !== undefined) throw notYet('halted', `${node} failed: ${failure}`);
  }

  private async giveWayIfHeld(): Promise<void> {
    const { node } = this.placement;
    const hold = await this.observer.hold().catch((error: unknown) => {
      // The engine cannot read such a node either, and its refusal has to reach the other nodes.
      if (error instanceof Refusal) return undefined;
      throw error;
    });
    const held = holdOn({ hold });
    if (!held) return;
    // A turn from before its pod restarted would keep the others waiting.
    await this.editTurns((turns) => turns.filter((turn) => turn.node !== node || turn.failure !== undefined));
    throw notYet('wait', held.message);
  }

  private async dropStaleTurns(turns: readonly Turn[]): Promise<void> {
    const overdue = turns.filter((turn) => turn.failure === undefined && turn.until < Date.now());
    for (const turn of overdue) {
      if (await this.hasLeft(turn)) await this.editTurns((current) => withoutTurn(current, turn.node));
    }
  }

  /** Deleted, or alive and no longer selected. A node that is down has not left: the change may be the cause. */
  private async hasLeft({ node, isAbandoned }: MarkedTurn): Promise<boolean> {
    const heartbeat = await unless(404, lastHeartbeat(this.placement.client, node));
    return heartbeat === undefined || (isAbandoned === true && Date.now() - heartbeat < SILENCE_MS);
  }

  private async halt(reason: string): Promise<void> {
    const failure = reason.slice(0, LONGEST_REASON);
    this.say(reason);
    await this.persist(() => this.editTurns((turns) => withFailure(turns, this.placement.node, this.change, failure)));
    await this.announce({ type: 'Warning', reason: 'ChangeFailed', message: `${this.placement.node}: ${failure}` });
  }

  private editTurns(edit: (turns: Turn[]) => Turn[]): Promise<Turn[]> {
    return editTurns(this.placement.client, edit);
  }

  private announce(event: EventSpec): Promise<void> {
    const { client, pod } = this.placement;
    return recordEvent(client, { apiVersion: 'v1', kind: 'Pod', ...pod }, event).catch((error: Error) =>
      this.say(`No Event was recorded: ${error.message}`),
    );
  }

  /** Tries until it succeeds, with pauses that grow and differ from node to node. */
  private persist<T>(attempt: () => Promise<T>): Promise<T> {
    return retry(attempt, {
      ...BACKOFF,
      onFailedAttempt: ({ error }) =>
        this.say(error instanceof NotYet ? error.message : `Trying again: ${error.message}`),
    });
  }

  private say(line: string): void {
    if (line !== this.lastLine) console.log(line);
    this.lastLine = line;
  }
}
