// Keeps other pods off the test nodes for the length of a run, and notices if that fails.
import { randomBytes } from 'node:crypto';
import { PATHS } from '../core/rollout/names.ts';
import type { NodeObject, NodeState } from '../core/rollout/objects.ts';
import { isDrainingTurn } from '../core/rollout/settings.ts';
import { openTurn } from '../core/rollout/turn/turn-state.ts';
import { leavesInDrain, podName, type Pod } from '../core/k8s/pods.ts';
import { claimOf, claimPatch, heartbeatPatch, releasePatch, whyTaken } from '../core/pressure/claim.ts';
import type { JsonObject } from '../core/values/json.ts';
import { listOf, reasonOf } from '../core/values/wording.ts';
import { hasStatus, unless, type Client } from '../kube/client.ts';
import { mapConcurrently } from '../kube/concurrently.ts';
import { podsOn } from '../kube/node.ts';
import { retry, retryTransient } from '../kube/retry.ts';
import { Unfit } from './test-nodes.ts';

export const HEARTBEAT_MS = 5000;
const MOST_CONFLICTS = 20;

export class Cordon {
  readonly run = randomBytes(4).toString('hex');
  /** Each is listed before it is patched, in case the answer is lost. */
  private readonly nodes = new Set<string>();
  private heartbeat: NodeJS.Timeout | undefined;
  private hasBeaten = false;
  private breach: string | undefined;

  constructor(
    private readonly client: Client,
    private readonly allowWorkloads: boolean,
  ) {}

  /** Workloads are looked for afterwards, since one may have landed after the nodes were chosen. */
  async take(nodes: readonly { name: string }[]): Promise<void> {
    this.heartbeat ??= setInterval(() => void this.beat().catch(() => undefined), HEARTBEAT_MS);
    await mapConcurrently(nodes, async ({ name }) => {
      this.nodes.add(name);
      const found = await updateNode(this.client, name, (node) => {
        if (claimOf(node)?.run === this.run) return undefined;
        const objection = whyTaken(node);
        if (objection) throw new Unfit(`${name} ${objection}`);
        return claimPatch(node, this.run);
      });
      if (!found) throw new Unfit(`${name} is no longer in the cluster`);
      if (!this.allowWorkloads) for (const pod of await podsOn(this.client, name)) this.noteOtherPod(name, pod);
    });
    this.throwIfBreached();
  }

  /** A pod that names its node, or tolerates every taint, gets past a cordon. */
  noteOtherPod(node: string, pod: Pod): void {
    if (this.allowWorkloads || !leavesInDrain(pod) || pod.metadata.deletionTimestamp) return;
    this.breach ??= `${podName(pod)} has landed on ${node}, and the load may kill it; to accept that, add --allow-workloads`;
  }

  noteNode(node: NodeObject): void {
    // Without the claim it may be an old state, from a cache.
    if (claimOf(node)?.run !== this.run || node.spec?.unschedulable) return;
    this.breach ??= `somebody uncordoned ${node.metadata.name} during the test`;
  }

  throwIfBreached(): void {
    if (this.breach !== undefined) throw new Unfit(this.breach);
  }

  async release(): Promise<void> {
    clearInterval(this.heartbeat);
    await releaseNodes(this.client, [...this.nodes], this.run);
  }

  /** One node is enough to show that the run is alive. */
  private async beat(): Promise<void> {
    for (const name of this.nodes) {
      const found = await updateNode(this.client, name, (node) => {
        const claim = claimOf(node);
        return claim?.run === this.run ? heartbeatPatch(claim) : undefined;
      });
      if (found && claimOf(found)?.run === this.run) {
        this.hasBeaten = true;
        return;
      }
    }
    if (this.hasBeaten) {
      this.breach ??= 'the test has lost its nodes: they were deleted, or released by another command';
    }
  }
}

/** Tries every node, whatever becomes of the others. */
export async function releaseNodes(client: Client, names: readonly string[], run: string): Promise<void> {
  const failures = new Map<string, unknown>();
  await mapConcurrently(names, (name) =>
    retryTransient(async () => {
      const state = await unless(403, client.find<NodeState>(`${PATHS.states}/${name}`));
      await updateNode(client, name, (node) => releasePatch(node, run, isDrainingTurn(openTurn(state))));
    }).catch((error: unknown) => void failures.set(name, error)),
  );
  if (failures.size === 0) return;
  const [cause] = failures.values();
  throw new Unfit(
    `${listOf([...failures.keys()])} may still be cordoned (${reasonOf(cause)}). Run: nodetailor pressure cleanup`,
  );
}

/** Patches only the state that `patchOf` saw. Returns the node as it is then, or `undefined` if it is gone. */
function updateNode(
  client: Client,
  name: string,
  patchOf: (node: NodeObject) => JsonObject | undefined,
): Promise<NodeObject | undefined> {
  const path = `${PATHS.nodes}/${name}`;
  const update = async (): Promise<NodeObject | undefined> => {
    const node = await client.find<NodeObject>(path);
    const patch = node && patchOf(node);
    if (!patch) return node;
    const metadata = { ...(patch.metadata as JsonObject), resourceVersion: node.metadata.resourceVersion };
    return unless(404, client.merge<NodeObject>(path, { ...patch, metadata }));
  };
  return retry(update, { retries: MOST_CONFLICTS, minTimeout: 0, shouldRetry: ({ error }) => hasStatus(error, 409) });
}
