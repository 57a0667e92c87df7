// Telescope's test without ClusterLoader2: each step fills further nodes with pods that use what they request.
import { percentile } from '../core/pressure/figures.ts';
import { hasEnded, type PodEntry } from '../core/pressure/pod-ledger.ts';
import type { NodeResult } from '../core/pressure/result.ts';
import { TEST_NAME, type ScenarioRecord } from '../core/pressure/scenario-report.ts';
import type { Scenario } from '../core/pressure/scenario.ts';
import { coresOf, type Summary, type Usage } from '../core/pressure/summary.ts';
import { plural } from '../core/values/wording.ts';
import { failureOf } from '../cluster/client/probe-nodes.ts';
import {
  deletePods,
  refuseUnstartable,
  waitUntil,
  withRecorders,
  withTestNamespace,
  type RunContext,
} from './run-context.ts';
import { loadPod, START_ALLOWANCE_MS } from './pods.ts';
import type { Recorder } from './recorder.ts';
import { Recovery } from './recovery.ts';
import { TestNamespace } from './test-namespace.ts';
import type { TestNode } from './test-nodes.ts';
import { timeLeft, waitingFor, type Wait } from './waits.ts';

interface Pace {
  /** How long each step holds its load. The first half of that is the ramp. */
  stepMs: number;
  scrapeKubelets: boolean;
}

const NODES_WAIT_MS = 60_000;
const READY_SHARE = 0.8;
/** Telescope's own limit on the kubelet's start-up SLI. */
const SLI_LIMIT_SECONDS = 5;

export class ScenarioRun {
  private readonly usage = new Map<string, { cpu: number[]; memory: number[] }>();
  readonly record: ScenarioRecord = { pods: [], usage: this.usage, histograms: [], cases: [] };
  readonly results: NodeResult[];
  private readonly testNamespace: TestNamespace;
  private readonly recovery: Recovery;

  constructor(
    private readonly runContext: RunContext,
    private readonly scenario: Scenario,
    private readonly nodes: readonly TestNode[],
    private readonly pace: Pace,
  ) {
    this.testNamespace = new TestNamespace(runContext.client, TEST_NAME, runContext.cordon.run);
    this.recovery = new Recovery(runContext, nodes);
    this.results = nodes.map((node) => ({ ...node, repeats: [] }));
  }

  /** Long enough for every later step, after which the pods are deleted. */
  private get holdMs(): number {
    return this.scenario.steps * (this.scenario.operationTimeoutMs + this.pace.stepMs + NODES_WAIT_MS);
  }

  run(): Promise<void> {
    const { runContext, testNamespace, scenario, nodes } = this;
    const options = { needsAllStatistics: false, onSummary: (summary: Summary) => this.noteUsage(summary) };
    return withTestNamespace(runContext, testNamespace, async () => {
      await testNamespace.open(
        scenario.repeats * (this.holdMs + START_ALLOWANCE_MS + this.recovery.limitMs),
        scenario.hostNetwork,
      );
      try {
        for (let repeat = 0; repeat < scenario.repeats; repeat++) {
          await withRecorders(runContext, testNamespace, nodes, options, (recorders) =>
            this.runRepeat(recorders, repeat),
          );
        }
      } catch (error) {
        // What the earlier repeats have shown is still reported.
        if (this.results.some(({ repeats }) => repeats.length === 0) || runContext.signal.aborted) throw error;
        await this.step('Finish the repeats', () => (error as Error).message);
      }
      await this.step('Gather PodStartupLatency', () => this.slowStartup());
    });
  }

  private async runRepeat(recorders: readonly Recorder[], repeat: number): Promise<void> {
    const { runContext, testNamespace, scenario, pace, record } = this;
    // Only the first repeat may refuse: after that there are findings to report.
    const calm = this.recovery.beforeLoad(recorders);
    if (repeat === 0) await calm;
    else await this.step('Wait for the nodes to recover', () => faultOf(calm));
    runContext.signal.throwIfAborted();
    runContext.cordon.throwIfBreached();
    await Promise.all(recorders.map((recorder) => recorder.begin()));
    const holding: Wait = (elapsedMs) => [`holding the load; ${timeLeft(pace.stepMs - elapsedMs)}`];
    for (let step = 0; step < scenario.steps; step++) {
      const filled = recorders.slice(step * scenario.nodesPerStep, (step + 1) * scenario.nodesPerStep);
      await this.step(`Start the pods of step ${step}`, () => this.fill(filled, `${TEST_NAME}-${repeat}-${step}`));
      await this.step('Wait for resource consumption', () =>
        waitUntil(runContext, pace.stepMs, holding, () => false).then(() => undefined),
      );
      await this.step('Wait for nodes to be ready', () => this.awaitNodes(recorders));
    }
    const loadEndedAt = Date.now();
    await this.step('Delete the pods', async () =>
      (await deletePods(runContext, testNamespace, scenario.operationTimeoutMs)) ? undefined : 'pods were still there',
    );

    for (const [index, recorder] of recorders.entries()) {
      const result = await recorder.finish(loadEndedAt);
      this.results[index]!.repeats.push(result);
      if (pace.scrapeKubelets) {
        record.histograms.push(...result.histograms.map((histogram) => ({ node: recorder.node, histogram })));
      }
      for (const { name, startedAt, seenRunningAt } of recorder.podsWith('load')) {
        if (startedAt && seenRunningAt) {
          record.pods.push({ createdAt: testNamespace.createdAt.get(name)!, startedAt, seenRunningAt });
        }
      }
    }
  }

  /** `work` returns what went wrong, if anything did. The test goes on either way, as ClusterLoader2's does. */
  private async step(name: string, work: () => Promise<string | undefined> | string | undefined): Promise<void> {
    const { cases } = this.record;
    const [label, startedAt] = [`[step: ${String(cases.length + 1).padStart(2, '0')}] ${name}`, Date.now()];
    this.runContext.report(label);
    const failure = await work();
    if (failure !== undefined) this.runContext.report(`  failed: ${failure}`);
    cases.push({ name: label, seconds: (Date.now() - startedAt) / 1000, failure });
  }

  private async fill(recorders: readonly Recorder[], stem: string): Promise<string | undefined> {
    const { runContext, scenario } = this;
    const { kind, amount, request, podsPerNode, hostNetwork } = scenario;
    const order = { kind, amount, rampMs: this.pace.stepMs / 2, holdMs: this.holdMs };
    const options = { requests: { [kind]: request }, hostNetwork, container: `${TEST_NAME}-${kind}` };
    const pods = recorders.flatMap(({ node }, place) =>
      Array.from({ length: podsPerNode }, (_, index) =>
        loadPod(`${stem}-${place}-${index}`, node, order, runContext.loadImage, options),
      ),
    );
    await this.testNamespace.createPods(pods, runContext.signal);
    const seen = (): PodEntry[] => recorders.flatMap((recorder) => recorder.podsWith('load'));
    const wait = waitingFor(`${plural(pods.length, 'pod')} to start`, scenario.operationTimeoutMs);
    await waitUntil(runContext, scenario.operationTimeoutMs, wait, () => {
      if (this.record.pods.length === 0 && !seen().some(({ seenRunningAt }) => seenRunningAt)) {
        refuseUnstartable(seen());
      }
      return seen().filter((pod) => pod.seenRunningAt ?? hasEnded(pod)).length === pods.length;
    });
    const missing = pods.length - seen().filter((pod) => pod.seenRunningAt && !hasEnded(pod)).length;
    const ended = seen().find(hasEnded);
    return missing === 0
      ? undefined
      : `${missing} of ${plural(pods.length, 'pod')} not running${ended ? `; one ${failureOf(ended.status)}` : ''}`;
  }

  private async awaitNodes(recorders: readonly Recorder[]): Promise<string | undefined> {
    const wanted = Math.max(1, Math.floor(READY_SHARE * recorders.length));
    const ready = (): number => recorders.filter(({ troubles }) => !troubles.includes('NotReady')).length;
    const wait = waitingFor(`${plural(wanted, 'node')} to be Ready`, NODES_WAIT_MS);
    return (await waitUntil(this.runContext, NODES_WAIT_MS, wait, () => ready() >= wanted))
      ? undefined
      : `${ready()} nodes are Ready, not ${wanted}`;
  }

  private slowStartup(): string | undefined {
    const { pods, histograms } = this.record;
    const slowest = percentile(
      pods.map(({ createdAt, seenRunningAt }) => seenRunningAt - createdAt),
      0.99,
    );
    const { startupThresholdMs } = this.scenario;
    if (slowest === undefined) return 'no pod started';
    if (slowest > startupThresholdMs) {
      return `p99 of pod start-up is ${slowest / 1000}s, above ${startupThresholdMs / 1000}s`;
    }
    const slow = histograms.find(({ histogram: { name, p99 } }) => name.includes('_sli_') && p99 > SLI_LIMIT_SECONDS);
    return (
      slow &&
      `p99 of the start-up SLI on ${slow.node} is ${slow.histogram.p99.toFixed(1)}s, above ${SLI_LIMIT_SECONDS}s`
    );
  }

  private noteUsage({ node, pods = [] }: Summary): void {
    const note = (owner: string, containers: readonly Usage[] = []): void => {
      for (const container of containers) {
        const [cores, bytes] = [coresOf(container), container.memory?.workingSetBytes];
        if (cores === undefined || bytes === undefined) continue;
        const key = `${owner}/${container.name}`;
        const series = this.usage.get(key) ?? { cpu: [], memory: [] };
        this.usage.set(key, series);
        series.cpu.push(cores);
        series.memory.push(bytes);
      }
    };
    note(node.nodeName, node.systemContainers);
    for (const { podRef, containers } of pods) note(podRef.name, containers);
  }
}

async function faultOf(work: Promise<void>): Promise<string | undefined> {
  try {
    await work;
    return undefined;
  } catch (error) {
    return (error as Error).message;
  }
}
