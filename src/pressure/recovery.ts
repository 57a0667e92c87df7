// Waits until the test nodes are fit for what comes next, and no longer.
import { hasCauseGone, holdMsOf, MEMORY_PRESSURE } from '../core/pressure/held-conditions.ts';
import { formatSpan } from '../core/values/time.ts';
import { listOf } from '../core/values/wording.ts';
import type { Recorder } from './recorder.ts';
import { waitUntil, type RunContext } from './run-context.ts';
import { Unfit, type TestNode } from './test-nodes.ts';
import { timeAllowed, timeLeft } from './waits.ts';

/** A node's status and statistics lag by up to this much. */
export const STATUS_LAG_MS = 12_000;
const RECOVERY_ALLOWANCE_MS = 120_000;
const READ_EVERY_MS = 2000;

/** Whether further pods have to start on the nodes. */
export type Sequel = 'pods' | 'nothing';

type Watched = Pick<Recorder, 'node' | 'troubles' | 'readSummary'>;

/**
 * A held condition changes only what a kubelet admits, not when it evicts. Under MemoryPressure it admits pods that
 * tolerate the taint, as a test's do. Under any other condition it rejects them.
 */
function isInTheWay(condition: string, sequel: Sequel): boolean {
  return sequel === 'pods' && condition !== MEMORY_PRESSURE;
}

export class Recovery {
  readonly limitMs: number;
  /** By node: since when every reading has shown that the kubelet merely holds these conditions. */
  private readonly held = new Map<string, { conditions: string[]; since: number }>();
  private readAt = 0;

  constructor(
    private readonly runContext: RunContext,
    private readonly nodes: readonly TestNode[],
  ) {
    this.limitMs = Math.max(...nodes.map(({ kubeletConfig }) => holdMsOf(kubeletConfig))) + RECOVERY_ALLOWANCE_MS;
  }

  async beforeLoad(recorders: readonly Watched[]): Promise<void> {
    await this.wait(recorders, 'pods', () => 0);
    const unfit = recorders.find((recorder) => !this.isFit(recorder, 'pods'));
    if (unfit) throw new Unfit(`${unfit.node} has ${listOf(unfit.troubles)} before the load`);
    this.held.clear();
  }

  /** Lasts until `settledAt` at least. Returns, for each node, the held conditions that it did not wait out. */
  async afterLoad(recorders: readonly Watched[], sequel: Sequel, settledAt: () => number): Promise<string[][]> {
    await this.wait(recorders, sequel, settledAt);
    return recorders.map((recorder) => {
      const { node, troubles } = recorder;
      if (troubles.length === 0 || !this.isFit(recorder, sequel)) return [];
      const left = timeLeft(this.holdLeftMs(node));
      this.runContext.report(
        `${node} has recovered. Its kubelet still holds ${listOf(troubles)} (${left}), which the test need not wait for.`,
      );
      return troubles;
    });
  }

  private async wait(recorders: readonly Watched[], sequel: Sequel, settledAt: () => number): Promise<void> {
    const settlingMs = (): number => settledAt() - Date.now();
    const unfit = (): Watched[] => recorders.filter((recorder) => !this.isFit(recorder, sequel));
    const describe = (elapsedMs: number): string[] =>
      unfit().length > 0
        ? unfit().map((recorder) => `${recorder.node}  ${this.describe(recorder, sequel, elapsedMs)}`)
        : [`waiting for the nodes to report the last effects of the load; ${timeLeft(settlingMs())}`];
    await waitUntil(this.runContext, this.limitMs, describe, async () => {
      await this.read(recorders);
      return settlingMs() <= 0 && unfit().length === 0;
    });
  }

  private async read(recorders: readonly Watched[]): Promise<void> {
    if (Date.now() - this.readAt < READ_EVERY_MS) return;
    this.readAt = Date.now();
    await Promise.all(recorders.map((recorder) => this.readNode(recorder)));
  }

  private async readNode(recorder: Watched): Promise<void> {
    const { node, troubles } = recorder;
    const summary = troubles.length > 0 ? await recorder.readSummary() : undefined;
    const isHeld = summary && troubles.every((condition) => hasCauseGone(condition, this.configOf(node), summary));
    if (!isHeld) this.held.delete(node);
    else if (this.heldForMs(recorder) === undefined) this.held.set(node, { conditions: troubles, since: Date.now() });
  }

  /** For how long all that ails the node has had no cause. `undefined` if something still has one. */
  private heldForMs({ node, troubles }: Watched): number | undefined {
    const held = this.held.get(node);
    return held && troubles.every((each) => held.conditions.includes(each)) ? Date.now() - held.since : undefined;
  }

  private isFit(recorder: Watched, sequel: Sequel): boolean {
    const { troubles } = recorder;
    if (troubles.length === 0) return true;
    return (this.heldForMs(recorder) ?? 0) >= STATUS_LAG_MS && !troubles.some((each) => isInTheWay(each, sequel));
  }

  private describe(recorder: Watched, sequel: Sequel, elapsedMs: number): string {
    const { node, troubles } = recorder;
    const [conditions, heldForMs] = [listOf(troubles), this.heldForMs(recorder)];
    if (heldForMs === undefined) return `waiting for ${conditions} to end; ${timeAllowed(this.limitMs - elapsedMs)}`;
    if (!troubles.some((each) => isInTheWay(each, sequel))) {
      return `waiting to be sure that the cause of ${conditions} has gone; ${timeLeft(STATUS_LAG_MS - heldForMs)}`;
    }
    const period = `evictionPressureTransitionPeriod is ${formatSpan(holdMsOf(this.configOf(node)))}`;
    const leftMs = this.holdLeftMs(node) + STATUS_LAG_MS;
    return `waiting for the kubelet to drop ${conditions} and admit pods again (${period}); ${timeLeft(leftMs)}`;
  }

  private holdLeftMs(node: string): number {
    return this.held.get(node)!.since + holdMsOf(this.configOf(node)) - Date.now();
  }

  private configOf(node: string): TestNode['kubeletConfig'] {
    return this.nodes.find(({ name }) => name === node)!.kubeletConfig;
  }
}
