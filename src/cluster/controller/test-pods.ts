// Runs test pods on nodes, and sees to it that none is left behind.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Pod } from 'kubernetes-types/core/v1.js';
import { NAMESPACE } from '../../core/k8s/kinds.ts';
import { progressOfTestPod, TEST_POD_LABELS, type PodEvent, type TestPodStatus } from '../../core/k8s/test-pod.ts';
import { AGENT_LABELS, PATHS } from '../../core/rollout/names.ts';
import type { PodOutcome } from '../../core/rollout/node-state.ts';
import type { NodeState } from '../../core/rollout/objects.ts';
import { fallsShort } from '../../core/rollout/turn/test-pod-outcome.ts';
import { ApiError, withQuery, type Client, type Query } from '../../kube/client.ts';
import { mapConcurrently } from '../../kube/concurrently.ts';
import { poll } from '../../kube/retry.ts';
import { newTestPodName, OWNER_LABEL, testPodManifest } from './test-pod-manifest.ts';

const EVENTS = `/api/v1/namespaces/${NAMESPACE}/events`;
const POLLING = { limitMs: 30_000, pauseMs: 100, longestPauseMs: 500 };
const EVENTS_EVERY_MS = 1500;
/** A network plugin or a runtime that has only just started may fail once. */
const RETRIES = { times: 2, pauseMs: 2000, withinMs: 12_000 };
const LONGEST_REFUSAL = 600;
const MOST_NODES_A_DELETION = 100;

export interface TestRequest {
  /** A pod that falls short of this is tried again. */
  goal: PodOutcome['reached'];
  /** A pod that went all the way holds nothing, so it can wait for the sweep, which deletes many in one request. */
  isInTurn?: boolean;
  /** For this long it is tried again however often it fails. */
  patienceMs?: number;
}

type Warning = PodEvent & { involvedObject?: { uid?: string } };

interface SharedList {
  list: Promise<Warning[]>;
  staleAt: number;
}

/** The NodeState has changed meanwhile, so the outcome could not be recorded. */
export class Superseded extends Error {}

export class TestPods {
  /** The nodes that may have a test pod, each with the name of its newest. */
  private readonly used = new Map<string, string>();
  /** The nodes on which one is being watched. */
  private readonly busy = new Set<string>();
  /** For the nodes whose pods were left to the sweep, the value of their `OWNER_LABEL`. */
  private readonly owners = new Map<string, string>();
  private hasLookedForLeftovers = false;
  private warnings: SharedList | undefined;

  constructor(
    private readonly client: Client,
    private readonly isCurrent: (state: NodeState) => boolean = () => true,
  ) {}

  /** Throws if the API server cannot be reached, since that says nothing about the node. */
  async run(state: NodeState, { goal, isInTurn, patienceMs = 0 }: TestRequest): Promise<PodOutcome> {
    const node = state.metadata.name;
    const lastStart = Date.now() + RETRIES.withinMs;
    const patientUntil = Date.now() + patienceMs;
    this.busy.add(node);
    try {
      for (let retries = 0; ; retries++) {
        const outcome = await this.runOnce(state);
        if (isInTurn && outcome.reached === 'service') {
          this.owners.set(node, state.metadata.uid);
          return outcome;
        }
        await this.removeOrLeaveToSweep(node);
        const mayRetry = Date.now() < patientUntil || (retries < RETRIES.times && Date.now() <= lastStart);
        if (!fallsShort(outcome, goal) || !mayRetry) return outcome;
        await sleep(RETRIES.pauseMs);
      }
    } catch (error) {
      await this.removeOrLeaveToSweep(node);
      throw error;
    } finally {
      this.busy.delete(node);
    }
  }

  /** Deletes the pods of turns that have ended, also those that an earlier leader made. */
  async sweep(isInTurn: (node: string) => boolean): Promise<void> {
    if (!this.hasLookedForLeftovers) {
      const pods = await this.client.list<Pod>(PATHS.pods, { labelSelector: selectorOf(TEST_POD_LABELS) });
      for (const { metadata, spec } of pods) {
        const node = spec?.nodeName ?? '';
        if (!this.used.has(node)) this.used.set(node, metadata?.name ?? '');
      }
      this.hasLookedForLeftovers = true;
    }
    const finished = [...this.used.keys()].filter((node) => !this.busy.has(node) && !isInTurn(node));
    const together = finished.filter((node) => this.owners.has(node));
    const singly = finished.filter((node) => !this.owners.has(node));
    for (let start = 0; start < together.length; start += MOST_NODES_A_DELETION) {
      const nodes = together.slice(start, start + MOST_NODES_A_DELETION);
      const owners = nodes.map((node) => this.owners.get(node)).join(',');
      await this.remove(nodes, { labelSelector: `${selectorOf(TEST_POD_LABELS)},${OWNER_LABEL} in (${owners})` });
    }
    await mapConcurrently(singly, (node) => this.remove([node], onNode(node, TEST_POD_LABELS)));
  }

  private async runOnce(state: NodeState): Promise<PodOutcome> {
    const node = state.metadata.name;
    const [agent] = await this.client.list<Pod>(PATHS.pods, onNode(node, AGENT_LABELS), 'cached');
    const image = agent?.spec?.containers[0]?.image;
    if (!image) return { reached: 'nothing', cause: 'the node has no agent, whose image it runs', notCreated: true };
    const name = newTestPodName();
    this.used.set(node, name);
    const pod = await this.client.create<Pod>(PATHS.pods, testPodManifest(name, state, image)).catch(refusalIn);
    return 'reached' in pod ? pod : this.watch(state, pod);
  }

  private async watch(state: NodeState, { metadata }: Pod): Promise<PodOutcome> {
    let latest: PodOutcome = { reached: 'nothing' };
    const eventsFrom = Date.now() + EVENTS_EVERY_MS;
    const look = async (): Promise<true | undefined> => {
      if (!this.isCurrent(state)) throw new Superseded();
      const warnings = Date.now() > eventsFrom ? await this.recentWarnings() : [];
      const events = warnings.filter(({ involvedObject }) => involvedObject?.uid === metadata?.uid);
      const pod = await this.client.find<{ status?: TestPodStatus }>(`${PATHS.pods}/${metadata?.name}`);
      if (!pod) {
        latest = { reached: 'nothing', cause: 'something deleted the pod', notCreated: true };
        return true;
      }
      const { isFinal, ...outcome } = progressOfTestPod(pod.status ?? {}, events);
      latest = outcome;
      return isFinal || undefined;
    };
    await poll(look, POLLING);
    return latest;
  }

  /** One list serves all pods, since the API server reads every event in the namespace for it, whatever the selector. */
  private recentWarnings(): Promise<Warning[]> {
    if (this.warnings && Date.now() < this.warnings.staleAt) return this.warnings.list;
    const list = this.client.list<Warning>(EVENTS, { fieldSelector: 'type=Warning,involvedObject.kind=Pod' });
    const warnings: SharedList = {
      list: list.finally(() => (warnings.staleAt = Date.now() + EVENTS_EVERY_MS)),
      staleAt: Infinity,
    };
    this.warnings = warnings;
    return warnings.list;
  }

  /** With no grace period, since a node that is broken would never confirm that the pod has gone. */
  private async remove(nodes: readonly string[], selection: Query): Promise<void> {
    const newestPods = nodes.map((node) => ({ node, newest: this.used.get(node) }));
    // From its cache, or the API server may read every agent's pod from etcd, once for each node.
    const query = { ...selection, resourceVersion: '0' };
    await this.client.delete(withQuery(PATHS.pods, query), { gracePeriodSeconds: 0 });
    for (const node of nodes) this.owners.delete(node);
    await mapConcurrently(newestPods, ({ node, newest }) => this.forgetIfGone(node, newest));
  }

  /** The API server's cache may not have had the pod yet. The next sweep then tries again. */
  private async forgetIfGone(node: string, newest: string | undefined): Promise<void> {
    const left = newest ? await this.client.find<Pod>(`${PATHS.pods}/${newest}`) : undefined;
    const isGone = !left || left.metadata?.deletionTimestamp !== undefined;
    if (isGone && this.used.get(node) === newest) this.used.delete(node);
  }

  private removeOrLeaveToSweep(node: string): Promise<void> {
    return this.remove([node], onNode(node, TEST_POD_LABELS)).catch(() => undefined);
  }
}

/** A quota, a policy or a webhook may refuse the pod. Any other failure is the API server's own. */
function refusalIn(error: unknown): PodOutcome {
  if (!(error instanceof ApiError)) throw error;
  const isRefusal = [400, 403, 422].includes(error.status) || error.message.includes('webhook');
  if (!isRefusal) throw error;
  return { reached: 'nothing', cause: error.message.slice(0, LONGEST_REFUSAL), notCreated: true };
}

function onNode(node: string, labels: Record<string, string>): Query {
  return { labelSelector: selectorOf(labels), fieldSelector: `spec.nodeName=${node}` };
}

function selectorOf(labels: Record<string, string>): string {
  return Object.entries(labels)
    .map(([key, value]) => `${key}=${value}`)
    .join(',');
}
