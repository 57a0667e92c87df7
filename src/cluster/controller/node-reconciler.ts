// Carries out a decision's actions on Nodes and NodeStates. Each write names the version that was decided on.
import type { Action } from '../../core/rollout/decide.ts';
import { PATHS } from '../../core/rollout/names.ts';
import type { StateSpec } from '../../core/rollout/node-state.ts';
import type { NodeState } from '../../core/rollout/objects.ts';
import { remarkOf, verifiedAt } from '../../core/rollout/turn-state.ts';
import { API_VERSION } from '../../core/k8s/kinds.ts';
import { hasStatus } from '../../kube/client.ts';
import { mapConcurrently } from '../../kube/concurrently.ts';
import type { Subject } from '../../kube/events.ts';
import type { FleetCache } from '../shared/fleet-cache.ts';
import { announce, type Context } from './context.ts';
import { ask, isAsyncAction, REST_MS, type AsyncAction } from './async-actions.ts';

type Write = Exclude<Action, AsyncAction>;

/** So that a trial is confirmed in time while thousands of nodes are being told of a new revision. */
const MOST_WRITES_A_PASS = 500;
const MOST_INQUIRIES = 32;
/** A new leader does not repeat remarks that are older. */
const NEWS_MS = 10 * 60_000;

function nodeOf({ metadata: { name, ownerReferences } }: NodeState): Subject {
  return { apiVersion: 'v1', kind: 'Node', name, uid: ownerReferences?.[0]?.uid ?? '' };
}

export class NodeReconciler {
  /** States whose last write failed in a way that does not tell whether it landed. */
  private readonly doubtful = new Set<string>();
  /** Inquiries that are under way, or were a moment ago. */
  private readonly occupied = new Set<string>();
  private readonly queue: (() => Promise<void>)[] = [];
  /** For each node, the last turn whose remark was announced. */
  private readonly remarked = new Map<string, string>();
  private inquiring = 0;

  constructor(
    private readonly context: Context,
    private readonly mirror: FleetCache,
    private readonly onChange: () => void,
  ) {}

  /** A turn that was given and is not in the mirror would let one node too many start. */
  async resolveDoubts(): Promise<void> {
    await mapConcurrently([...this.doubtful], async (name) => {
      await this.mirror.states.refresh(name);
      this.doubtful.delete(name);
    });
  }

  async carryOut(actions: readonly Action[]): Promise<void> {
    for (const state of this.mirror.states.items.values()) this.noteRemark(state);
    const writes: Write[] = [];
    for (const action of actions) {
      if (isAsyncAction(action)) this.inquire(action);
      else writes.push(action);
    }
    await mapConcurrently(writes.slice(0, MOST_WRITES_A_PASS), (action) => this.write(action));
  }

  private async write(action: Write): Promise<void> {
    const { name } = ('node' in action ? action.node : action.state).metadata;
    if (this.context.term.aborted) return;
    try {
      await this.send(action, name);
      this.context.metrics.actions.inc({ action: action.kind });
      this.onChange();
    } catch (error) {
      if (action.kind !== 'patch-node') this.doubtful.add(name);
      this.complain(action.kind, name, error);
    }
  }

  private async send(action: Write, name: string): Promise<void> {
    const { client } = this.context;
    const { nodes, states } = this.mirror;
    if (action.kind === 'patch-node') {
      nodes.remember(await client.merge(`${PATHS.nodes}/${name}`, action.patch));
    } else if (action.kind === 'create-state') {
      const ownerReferences = [{ apiVersion: 'v1', kind: 'Node', name, uid: action.node.metadata.uid }];
      const state = {
        apiVersion: API_VERSION,
        kind: 'NodeState',
        metadata: { name, ownerReferences },
        spec: action.spec,
      };
      states.remember(await client.create(PATHS.states, state));
    } else if (action.kind === 'delete-state') {
      const { uid, resourceVersion } = action.state.metadata;
      await client.delete(`${PATHS.states}/${name}`, { preconditions: { uid, resourceVersion } });
      states.items.delete(name);
      this.remarked.delete(name);
    } else {
      const { resourceVersion } = action.state.metadata;
      states.remember(await client.replaceField(`${PATHS.states}/${name}`, 'spec', action.spec, resourceVersion));
      this.noteTurn(action.state, action.spec);
    }
  }

  /** The agent's remark would otherwise go with the NodeState, or with the next turn. */
  private noteRemark(state: NodeState): void {
    const message = remarkOf(state);
    const [{ name }, { turn }] = [state.metadata, state.spec];
    if (!message || !turn || this.remarked.get(name) === turn.id) return;
    this.remarked.set(name, turn.id);
    if (Date.now() - verifiedAt(state) > turn.verifyTimeoutMs + NEWS_MS) return;
    announce(this.context, nodeOf(state), { type: 'Warning', reason: 'OthersContent', message });
  }

  private noteTurn(state: NodeState, { turn }: StateSpec): void {
    if (!turn) return;
    const [{ name }, old] = [state.metadata, state.spec];
    const isNew = turn.id !== old.turn?.id;
    if (isNew) this.context.log.info({ node: name, cost: turn.cost, rollouts: turn.rollouts }, 'turn given');
    if (!turn.clearedAt || old.turn?.clearedAt) return;
    announce(this.context, nodeOf(state), {
      type: 'Normal',
      reason: 'Draining',
      message: 'nodetailor is draining the node.',
    });
  }

  /** In the background, since a kubelet that does not answer must not stall the fleet. */
  private inquire(inquiry: AsyncAction): void {
    const { kind, state } = inquiry;
    const { name, generation } = state.metadata;
    const key = `${kind} ${name}`;
    if (this.occupied.has(key)) return;
    this.occupied.add(key);
    const task = async (): Promise<void> => {
      try {
        const isCurrent = this.mirror.states.items.get(name)?.metadata.generation === generation;
        const spec = isCurrent && !this.context.term.aborted ? await ask(this.context.client, inquiry) : undefined;
        if (spec) await this.write({ kind: 'write-spec', state, spec });
      } catch (error) {
        this.complain(kind, name, error);
      }
      setTimeout(() => this.occupied.delete(key), REST_MS[kind]);
    };
    // A trial has a deadline.
    if (kind === 'verify') this.queue.unshift(task);
    else this.queue.push(task);
    if (this.inquiring < MOST_INQUIRIES) void this.workOffQueue();
  }

  private async workOffQueue(): Promise<void> {
    this.inquiring++;
    for (let task = this.queue.shift(); task; task = this.queue.shift()) await task();
    this.inquiring--;
  }

  private complain(action: string, node: string, error: unknown): void {
    if (hasStatus(error, 409) || hasStatus(error, 404)) return;
    this.context.metrics.errors.inc();
    this.context.log.warn({ action, node, error: (error as Error).message }, 'a request failed');
  }
}
