// Watches one node through one repeat: its pods, its conditions and its kubelet's statistics.
import { PATHS } from '../core/rollout/names.ts';
import { viewOf, type NodeObject } from '../core/rollout/objects.ts';
import type { Pod } from '../core/k8s/pods.ts';
import {
  evictionSignals,
  hasRestarted,
  histogramsBetween,
  ownUsage,
  readCounters,
  type Counters,
} from '../core/pressure/kubelet-metrics.ts';
import { withoutInheritedPressure } from '../core/pressure/held-conditions.ts';
import { failedToRun, hasEnded, PodLedger, type PodEntry, type WatchedPod } from '../core/pressure/pod-ledger.ts';
import type { Incident, Repeat, Sample, Span } from '../core/pressure/result.ts';
import { sampleOf, type Summary } from '../core/pressure/summary.ts';
import { tally } from '../core/pressure/tally.ts';
import { ApiError, Client } from '../kube/client.ts';
import { Unreachable } from '../kube/http.ts';
import { pause } from '../kube/pause.ts';
import { Informer } from '../kube/informer.ts';
import type { Cordon } from './cordon.ts';
import type { TestNamespace } from './test-namespace.ts';
import type { TestNode } from './test-nodes.ts';

const SAMPLE_EVERY_MS = 2000;
const METRICS_EVERY_MS = 10_000;
/** A kubelet that takes longer than this to answer counts as unresponsive. */
const ANSWER_MS = 10_000;

export interface RecorderOptions {
  /** Disk and PID figures cost the kubelet more, so they are asked for only when they matter. */
  needsAllStatistics: boolean;
  onSummary?(summary: Summary): void;
}

export class Recorder {
  private readonly client: Client;
  private readonly ledger = new PodLedger();
  private readonly stop = new AbortController();
  private readonly running: Promise<void>[] = [];
  private readonly samples: Sample[] = [];
  private readonly restarts: Incident[] = [];
  private readonly spans: Span[] = [];
  /** By type: since when, in milliseconds. */
  private readonly openSpans = new Map<string, number>();
  private startedAt = Infinity;
  /** As the repeat began, or empty after a restart, when the kubelet counts from zero again. */
  private firstCounters: Counters | undefined;
  private lastCounters: { counters: Counters; at: number } | undefined;
  private latest: Summary | undefined;
  private withoutStatistics: string | undefined;

  constructor(
    { endpoint }: Client,
    private readonly testNode: TestNode,
    private readonly testNamespace: TestNamespace,
    private readonly cordon: Cordon,
    private readonly options: RecorderOptions,
  ) {
    this.client = new Client(endpoint, ANSWER_MS);
  }

  get node(): string {
    return this.testNode.name;
  }

  /** What ails the node now, such as `MemoryPressure`. */
  get troubles(): string[] {
    return [...this.openSpans.keys()];
  }

  get summary(): Summary | undefined {
    return this.latest;
  }

  get incidents(): Incident[] {
    return this.ledger.incidents(this.startedAt, []);
  }

  podsWith(role: PodEntry['role']): PodEntry[] {
    return this.ledger.pods.filter((entry) => entry.role === role);
  }

  /** Follows the pods and the conditions. Nothing counts until `begin`. */
  async watch(): Promise<void> {
    const bare =
      <T extends WatchedPod | NodeObject>(note: (object: T) => void) =>
      (object: T) => {
        note(object);
        return { metadata: { name: object.metadata.name, resourceVersion: object.metadata.resourceVersion } };
      };
    const pods = { path: '/api/v1/pods', query: { fieldSelector: `spec.nodeName=${this.node}` } };
    const nodes = { path: PATHS.nodes, query: { fieldSelector: `metadata.name=${this.node}` } };
    for (const informer of [
      new Informer(this.client, { ...pods, trim: bare((pod: WatchedPod & Pod) => this.notePod(pod)) }),
      new Informer(this.client, { ...nodes, trim: bare((node: NodeObject) => this.noteNode(node)) }),
    ]) {
      await informer.load();
      this.running.push(
        informer.follow({ signal: this.stop.signal, onChange: () => undefined, onError: () => undefined }),
      );
    }
  }

  async begin(): Promise<void> {
    this.firstCounters = await this.readCounters();
    this.startedAt = Date.now();
    this.running.push(this.sampleUntilStopped());
  }

  async close(): Promise<void> {
    this.stop.abort();
    await Promise.all(this.running);
  }

  /** All of the kubelet's statistics, outside the record. `undefined` if it does not answer. */
  readSummary(): Promise<Summary | undefined> {
    return this.client.get<Summary>(`${PATHS.nodes}/${this.node}/proxy/stats/summary`).catch(() => undefined);
  }

  /** The conditions in `stillHeld` have lost their cause, and so count as over. */
  async finish(loadEndedAt: number, stillHeld: string[] = []): Promise<Repeat> {
    await this.close();
    const after = await this.readCounters();
    const [before, endedAt] = [this.firstCounters, Date.now()];
    for (const type of this.troubles) {
      // A span that lasts to the very end means that the node has not recovered.
      this.setSpan(type, false, stillHeld.includes(type) ? endedAt - 1 : endedAt);
    }
    const signals = before && after ? evictionSignals(before, after) : [];
    const [bystander] = this.podsWith('bystander');
    // For allocatableMemory.available the kubelet names what the pods have left, which is not the node's figure.
    const samples = [
      ...this.samples,
      ...(signals.includes('allocatableMemory.available') ? [] : this.ledger.memoryAtEvictions(this.startedAt)),
    ];
    const incidents = [...this.ledger.incidents(this.startedAt, signals), ...this.restarts];
    const seconds = this.secondsAt(endedAt);
    const repeat = tally({
      seconds,
      loadSeconds: this.secondsAt(loadEndedAt),
      samples,
      incidents,
      spans: withoutInheritedPressure(this.testNode, { seconds, spans: this.spans, samples, incidents }),
      histograms: before && after ? histogramsBetween(before, after) : [],
      startupSeconds: this.podsWith('load').flatMap(({ name, seenRunningAt }) =>
        seenRunningAt === undefined ? [] : [(seenRunningAt - this.testNamespace.createdAt.get(name)!) / 1000],
      ),
      loadPodsFailed: this.podsWith('load').filter(failedToRun).length,
      didBystanderSurvive: bystander && !hasEnded(bystander) && !bystander.isDeleted && bystander.kills.size === 0,
      withoutStatistics: this.latest ? undefined : (this.withoutStatistics ?? 'the kubelet never answered'),
    });
    return stillHeld.length > 0 ? { ...repeat, stillHeld } : repeat;
  }

  private secondsAt(moment: number): number {
    return Math.max(0, moment - this.startedAt) / 1000;
  }

  private notePod(pod: WatchedPod & Pod): void {
    const { namespace, name } = pod.metadata;
    const ownRole = name.startsWith('bystander') ? 'bystander' : 'load';
    this.ledger.note(pod, namespace === this.testNamespace.namespace ? ownRole : 'other', Date.now());
    if (namespace !== this.testNamespace.namespace) this.cordon.noteOtherPod(this.node, pod);
  }

  private noteNode(node: NodeObject): void {
    this.cordon.noteNode(node);
    const { isReady, pressures } = viewOf(node);
    const holding = [...pressures.map(({ type }) => type), ...(isReady ? [] : ['NotReady'])];
    for (const type of new Set([...holding, ...this.troubles])) {
      if (type !== 'Unresponsive') this.setSpan(type, holding.includes(type), Date.now());
    }
  }

  private setSpan(type: string, holds: boolean, at: number): void {
    const since = this.openSpans.get(type);
    if (holds && since === undefined) this.openSpans.set(type, at);
    if (holds || since === undefined) return;
    this.openSpans.delete(type);
    if (at > this.startedAt) this.spans.push({ type, from: this.secondsAt(since), to: this.secondsAt(at) });
  }

  private async sampleUntilStopped(): Promise<void> {
    const query = this.options.needsAllStatistics ? '' : '?only_cpu_and_memory=true';
    while (!this.stop.signal.aborted) {
      const askedAt = Date.now();
      try {
        this.noteSummary(await this.client.get<Summary>(`${PATHS.nodes}/${this.node}/proxy/stats/summary${query}`));
        this.setSpan('Unresponsive', false, Date.now());
        if (Date.now() - (this.lastCounters?.at ?? 0) >= METRICS_EVERY_MS) await this.readCounters();
      } catch (error) {
        this.withoutStatistics = `the kubelet's statistics could not be read: ${(error as Error).message}`;
        const isSilent =
          error instanceof ApiError ? error.status >= 500 : error instanceof Unreachable && error.code === 'ETIMEDOUT';
        // One that has never answered may be out of the API server's reach anyway.
        if (isSilent && this.latest && (await this.doesApiServerAnswer())) this.setSpan('Unresponsive', true, askedAt);
      }
      await pause(SAMPLE_EVERY_MS - (Date.now() - askedAt), this.stop.signal);
    }
  }

  private doesApiServerAnswer(): Promise<boolean> {
    return this.client.text('GET', `${PATHS.nodes}/${this.node}`).then(
      () => true,
      () => false,
    );
  }

  private noteSummary(summary: Summary): void {
    const at = this.secondsAt(Date.now());
    const isStale = this.latest !== undefined && summary.node.memory?.time === this.latest.node.memory?.time;
    if (!isStale || this.options.needsAllStatistics) this.samples.push(sampleOf(summary, at, isStale));
    if (!isStale) this.options.onSummary?.(summary);
    this.latest = { node: summary.node };
  }

  private async readCounters(): Promise<Counters | undefined> {
    const counters = await this.client
      .text('GET', `${PATHS.nodes}/${this.node}/proxy/metrics`)
      .then(readCounters, () => undefined);
    if (!counters) return undefined;
    const [last, now] = [this.lastCounters, Date.now()];
    this.lastCounters = { counters, at: now };
    if (!last) return counters;
    const at = this.secondsAt(now);
    this.samples.push({ at, ...ownUsage(last.counters, counters, (now - last.at) / 1000) });
    if (hasRestarted(last.counters, counters)) {
      this.restarts.push({ at, type: 'kubelet-restart' });
      this.firstCounters = new Map();
    }
    return counters;
  }
}
