// Runs test pods on nodes, and sees to it that none is left behind.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Pod } from 'kubernetes-types/core/v1.js';
import { NAMESPACE } from '../../core/k8s/kinds.ts';
import { progressOfTestPod, TEST_POD_LABELS, type PodEvent, type TestPodStatus } from '../../core/k8s/test-pod.ts';
import { AGENT_LABELS } from '../../core/rollout/names.ts';
import type { PodOutcome } from '../../core/rollout/node-state.ts';
import type { NodeState } from '../../core/rollout/objects.ts';
import { fallsShort } from '../../core/rollout/test-pod-outcome.ts';
import { ApiError, withQuery, type Client, type Query } from '../../kube/client.ts';
import { mapConcurrently } from '../../kube/concurrently.ts';
import { poll } from '../../kube/retry.ts';
import { testPodManifest } from './test-pod-manifest.ts';

const PODS = `/api/v1/namespaces/${NAMESPACE}/pods`;
const EVENTS = `/api/v1/namespaces/${NAMESPACE}/events`;
const POLLING = { limitMs: 30_000, pauseMs: 100, longestPauseMs: 500 };
const EVENTS_EVERY_MS = 1500;
/** A network plugin or a runtime that has only just started may fail once. */
const RETRIES = { times: 2, pauseMs: 2000, withinMs: 12_000 };
const LONGEST_REFUSAL = 600;

export interface TestRequest {
  /** A pod that falls short of this is tried again. */
  goal: PodOutcome['reached'];
  /** A pod that went all the way holds nothing, so it can wait to be deleted with the next, in one request. */
  isFollowedByAnother?: boolean;
}

/** The NodeState has changed meanwhile, so the outcome could not be recorded. */
export class Superseded extends Error {}

export class TestPods {
  /** The nodes that may have a test pod, and those on which one is being watched. */
  private readonly used = new Set<string>();
  private readonly busy = new Set<string>();
  private hasLookedForLeftovers = false;

  constructor(
    private readonly client: Client,
    private readonly isCurrent: (state: NodeState) => boolean = () => true,
  ) {}

  /** Throws if the API server cannot be reached, since that says nothing about the node. */
  async run(state: NodeState, { goal, isFollowedByAnother }: TestRequest): Promise<PodOutcome> {
    const node = state.metadata.name;
    const lastStart = Date.now() + RETRIES.withinMs;
    this.busy.add(node);
    try {
      for (let retries = 0; ; retries++) {
        const outcome = await this.runOnce(state);
        if (isFollowedByAnother && outcome.reached === 'service') return outcome;
        await this.removeOrLeaveToSweep(node);
        if (!fallsShort(outcome, goal) || retries === RETRIES.times || Date.now() > lastStart) return outcome;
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
      const pods = await this.client.list<Pod>(PODS, { labelSelector: selectorOf(TEST_POD_LABELS) });
      for (const { spec } of pods) this.used.add(spec?.nodeName ?? '');
      this.hasLookedForLeftovers = true;
    }
    const finished = [...this.used].filter((node) => !this.busy.has(node) && !isInTurn(node));
    await mapConcurrently(finished, (node) => this.remove(node));
  }

  private async runOnce(state: NodeState): Promise<PodOutcome> {
    const node = state.metadata.name;
    const [agent] = await this.client.list<Pod>(PODS, onNode(node, AGENT_LABELS), 'cached');
    const image = agent?.spec?.containers[0]?.image;
    if (!image) return { reached: 'nothing', cause: 'the node has no agent, whose image it runs', notCreated: true };
    this.used.add(node);
    const pod = await this.client.create<Pod>(PODS, testPodManifest(state, image)).catch(refusalIn);
    return 'reached' in pod ? pod : this.watch(state, pod);
  }

  private async watch(state: NodeState, { metadata }: Pod): Promise<PodOutcome> {
    let latest: PodOutcome = { reached: 'nothing' };
    let events: PodEvent[] = [];
    let eventsReadAt = Date.now();
    const look = async (): Promise<true | undefined> => {
      if (!this.isCurrent(state)) throw new Superseded();
      if (Date.now() - eventsReadAt > EVENTS_EVERY_MS) {
        events = await this.client.list<PodEvent>(EVENTS, { fieldSelector: `involvedObject.uid=${metadata?.uid}` });
        eventsReadAt = Date.now();
      }
      const pod = await this.client.find<{ status?: TestPodStatus }>(`${PODS}/${metadata?.name}`);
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

  /** With no grace period, since a node that is broken would never confirm that the pod has gone. */
  private async remove(node: string): Promise<void> {
    await this.client.delete(withQuery(PODS, onNode(node, TEST_POD_LABELS)), { gracePeriodSeconds: 0 });
    this.used.delete(node);
  }

  private removeOrLeaveToSweep(node: string): Promise<void> {
    return this.remove(node).catch(() => undefined);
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
