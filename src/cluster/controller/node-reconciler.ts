// Carries out a decision's actions on Nodes and NodeStates. Each write names the version that was decided on.
import PQueue from 'p-queue';
import type { Action } from '../../core/rollout/decide.ts';
import { PATHS } from '../../core/rollout/names.ts';
import type { StateSpec } from '../../core/rollout/node-state.ts';
import type { NodeState } from '../../core/rollout/objects.ts';
import { AWAITING_PLAN, phaseAfter, STATE_LABEL } from '../../core/rollout/marks/state-label.ts';
import { openTurn, remarkOf, verifiedAt } from '../../core/rollout/turn/turn-state.ts';
import { API_VERSION } from '../../core/k8s/kinds.ts';
import { mapConcurrently } from '../../kube/concurrently.ts';
import type { Subject } from '../../kube/events.ts';
import type { FleetCache } from '../shared/fleet-cache.ts';
import { announce, reportFailure, type Context } from './context.ts';
import { isAsyncAction, REST_MS, runAsyncAction, runsTestPod, type AsyncAction } from './async-actions.ts';
import { NodePatcher } from './node-patcher.ts';
import { TestPods } from './test-pods.ts';

type Write = Exclude<Action, AsyncAction>;

/** So that a trial is confirmed in time while thousands of nodes are being told of a new revision. */
const MOST_WRITES_A_PASS = 500;
const MOST_ASYNC_ACTIONS = 32;
const MOST_TEST_PODS = 128;
/** However many nodes wait for pods, they cost the API server no more than twenty lists a second on average. */
const REST_PER_RECHECK_MS = 50;
/** A new leader does not repeat remarks that are older. */
const RECENT_MS = 10 * 60_000;

function nodeOf({ metadata: { name, ownerReferences } }: NodeState): Subject {
  return { apiVersion: 'v1', kind: 'Node', name, uid: ownerReferences?.[0]?.uid ?? '' };
}

function specPatch(state: NodeState, spec: StateSpec): object[] {
  const { resourceVersion, labels } = state.metadata;
  const phase = phaseAfter(state, spec);
  return [
    { op: 'replace', path: '/metadata/resourceVersion', value: resourceVersion },
    { op: 'add', path: '/spec', value: spec },
    ...(phase ? [{ op: 'add', path: '/metadata/labels', value: { ...labels, [STATE_LABEL]: phase } }] : []),
  ];
}

export class NodeReconciler {
  /** States whose last write failed in a way that does not tell whether it landed. */
  private readonly unconfirmed = new Set<string>();
  /** Async actions that are queued, running, or have only just ended. */
  private readonly enqueued = new Set<string>();
  private readonly queue = new PQueue({ concurrency: MOST_ASYNC_ACTIONS });
  private readonly testQueue = new PQueue({ concurrency: MOST_TEST_PODS });
  private readonly testPods: TestPods;
  private readonly patcher: NodePatcher;
  /** For each node, the last turn whose remark was announced. */
  private readonly remarked = new Map<string, string>();

  constructor(
    private readonly context: Context,
    private readonly cache: FleetCache,
    private readonly onChange: () => void,
  ) {
    const isCurrent = ({ metadata: { name, resourceVersion } }: NodeState): boolean =>
      !context.term.aborted && cache.states.items.get(name)?.metadata.resourceVersion === resourceVersion;
    this.testPods = new TestPods(context.client, isCurrent);
    this.patcher = new NodePatcher(context, cache);
  }

  /** A turn that was given and is not in the cache would let one node too many start. */
  async refreshUnconfirmed(): Promise<void> {
    await mapConcurrently([...this.unconfirmed], async (name) => {
      await this.cache.states.refresh(name);
      this.unconfirmed.delete(name);
    });
  }

  async reconcile(actions: readonly Action[]): Promise<void> {
    for (const state of this.cache.states.items.values()) this.noteRemark(state);
    const writes: Write[] = [];
    const rechecks = actions.filter(({ kind }) => kind === 'recheck-pods').length;
    const restMs = { ...REST_MS, 'recheck-pods': Math.max(REST_MS['recheck-pods'], rechecks * REST_PER_RECHECK_MS) };
    for (const action of actions) {
      if (isAsyncAction(action)) this.enqueue(action, restMs[action.kind]);
      else if (action.kind !== 'patch-node' || !this.patcher.isTooSoon(action)) writes.push(action);
    }
    await mapConcurrently(writes.slice(0, MOST_WRITES_A_PASS), (action) => this.write(action));
  }

  async sweepTestPods(): Promise<void> {
    try {
      await this.testPods.sweep((node) => openTurn(this.cache.states.items.get(node)) !== undefined);
    } catch (error) {
      reportFailure(this.context, error, { action: 'sweep' }, 'a request failed');
    }
  }

  private async write(action: Write): Promise<void> {
    const { name } = ('node' in action ? action.node : action.state).metadata;
    if (this.context.term.aborted) return;
    try {
      await this.send(action, name);
      this.context.metrics.actions.inc({ action: action.kind });
      this.onChange();
    } catch (error) {
      if (action.kind !== 'patch-node') this.unconfirmed.add(name);
      reportFailure(this.context, error, { action: action.kind, node: name }, 'a request failed');
    }
  }

  private async send(action: Write, name: string): Promise<void> {
    const { client } = this.context;
    const { states } = this.cache;
    if (action.kind === 'patch-node') {
      await this.patcher.patch(action.node, action.patch, action.isOptional);
    } else if (action.kind === 'create-state') {
      const ownerReferences = [{ apiVersion: 'v1', kind: 'Node', name, uid: action.node.metadata.uid }];
      const state = {
        apiVersion: API_VERSION,
        kind: 'NodeState',
        metadata: { name, ownerReferences, labels: { [STATE_LABEL]: AWAITING_PLAN } },
        spec: action.spec,
      };
      states.remember(await client.create(PATHS.states, state));
    } else if (action.kind === 'delete-state') {
      const { uid, resourceVersion } = action.state.metadata;
      await client.delete(`${PATHS.states}/${name}`, { preconditions: { uid, resourceVersion } });
      states.items.delete(name);
      this.remarked.delete(name);
    } else {
      states.remember(await client.patch(`${PATHS.states}/${name}`, specPatch(action.state, action.spec)));
      this.noteTurn(action.state, action.spec);
    }
  }

  /** The agent's remark would otherwise go with the NodeState, or with the next turn. */
  private noteRemark(state: NodeState): void {
    const message = remarkOf(state);
    const { name } = state.metadata;
    const { turn } = state.spec;
    if (!message || !turn || this.remarked.get(name) === turn.id) return;
    this.remarked.set(name, turn.id);
    if (Date.now() - verifiedAt(state) > turn.verifyTimeoutMs + RECENT_MS) return;
    announce(this.context, nodeOf(state), { type: 'Warning', reason: 'ChangedWithRemarks', message });
  }

  private noteTurn(state: NodeState, { turn }: StateSpec): void {
    if (!turn) return;
    const { name } = state.metadata;
    const old = state.spec;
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
  private enqueue(action: AsyncAction, restMs: number): void {
    const { kind, state } = action;
    const key = `${kind} ${state.metadata.name}`;
    if (this.enqueued.has(key)) return;
    this.enqueued.add(key);
    // A trial has a deadline.
    const priority = kind === 'verify' ? 1 : 0;
    const queue = runsTestPod(action) ? this.testQueue : this.queue;
    void queue
      .add(() => this.perform(action), { priority })
      .then(() => setTimeout(() => this.enqueued.delete(key), restMs));
  }

  private async perform(action: AsyncAction): Promise<void> {
    const { kind, state } = action;
    const { name, generation } = state.metadata;
    const isCurrent = this.cache.states.items.get(name)?.metadata.generation === generation;
    if (!isCurrent || this.context.term.aborted) return;
    try {
      const spec = await runAsyncAction(this.context.client, action, this.testPods);
      if (spec) await this.write({ kind: 'write-spec', state, spec });
    } catch (error) {
      reportFailure(this.context, error, { action: kind, node: name }, 'a request failed');
    }
  }
}
