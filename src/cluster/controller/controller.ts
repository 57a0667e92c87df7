// The leader's loop: decide from the cached objects, act, and wait for a change. It keeps nothing that a restart would lose.
import { decide } from '../../core/rollout/decide.ts';
import { DepartureTracker } from '../../core/rollout/turn/departures.ts';
import { nextWindowChange } from '../../core/rollout/waits/window-state.ts';
import { Notifier } from '../../kube/notifier.ts';
import { pause } from '../../kube/pause.ts';
import { FleetCache } from '../shared/fleet-cache.ts';
import { migrate } from '../shared/migration.ts';
import { AgentRescue } from './agent-rescue.ts';
import type { Context } from './context.ts';
import { DriftAnnouncer } from './drift-announcer.ts';
import { GateReader } from './gate-reader.ts';
import { NodeReconciler } from './node-reconciler.ts';
import { ProfileReconciler } from './profile-reconciler.ts';
import { isBeingRemoved, RemovalAccess } from './removal.ts';
import { correctStateLabels } from './state-labels.ts';
import { ValueStore } from './value-store.ts';

/** Soaks and timeouts end with no event. */
const BUSY_TICK_MS = 1000;
const IDLE_TICK_MS = 60_000;
const SHORTEST_REST_MS = 20;
/** A pass looks at every node, so resting in proportion keeps its share of a core the same for any fleet. */
const REST_PER_WORK = 15;
const AFTER_ERROR_MS = 2000;

export class Controller {
  private readonly notifier = new Notifier();
  private readonly departures = new DepartureTracker();
  private readonly cache: FleetCache;
  private readonly profiles: ProfileReconciler;
  private readonly values: ValueStore;
  private readonly nodes: NodeReconciler;
  private readonly gates: GateReader;
  private readonly removalAccess: RemovalAccess;
  private readonly drift: DriftAnnouncer;
  private readonly agentRescue: AgentRescue;
  private workMs = 0;
  /** When a maintenance window next opens or closes. */
  private wakeAt = Infinity;

  constructor(private readonly context: Context) {
    this.cache = new FleetCache(context.client, 'for decisions');
    this.values = new ValueStore(context, this.cache);
    this.profiles = new ProfileReconciler(context, this.cache, this.values);
    this.nodes = new NodeReconciler(context, this.cache, this.notifier.notify);
    this.gates = new GateReader(context.client, this.notifier.notify);
    this.removalAccess = new RemovalAccess(context);
    this.drift = new DriftAnnouncer(context);
    this.agentRescue = new AgentRescue(context);
  }

  async run(): Promise<void> {
    const { term, log, metrics } = this.context;
    const onError = (error: Error): void => {
      metrics.errors.inc();
      log.warn({ error: error.message }, 'a request failed');
    };
    await this.awaitMigration(onError);
    if (term.aborted) return;
    // Unlike a command, the controller cannot do without them.
    await this.cache.sourceCache.load();
    if (!(await this.cache.load())) throw new Error("nodetailor's CRDs are not installed");
    log.info({ nodes: this.cache.nodes.items.size }, 'leading');
    metrics.leader.set(1);
    term.addEventListener('abort', this.notifier.notify);
    const following = this.cache.follow({ signal: term, onChange: this.notifier.notify, onError });

    while (!term.aborted) {
      let isAtRest = false;
      try {
        isAtRest = await this.pass();
      } catch (error) {
        onError(error as Error);
        await pause(AFTER_ERROR_MS, term);
      }
      await pause(Math.max(SHORTEST_REST_MS, this.workMs * REST_PER_WORK), term);
      await this.notifier.wait(Math.min(isAtRest ? IDLE_TICK_MS : BUSY_TICK_MS, Math.max(0, this.wakeAt - Date.now())));
    }
    await following;
    metrics.leader.set(0);
    metrics.show([]);
    log.info('no longer leading');
  }

  private async awaitMigration(onError: (error: Error) => void): Promise<void> {
    const { client, term, log } = this.context;
    while (!term.aborted) {
      try {
        const pods = await migrate(client, Date.now());
        if (pods.length === 0) return;
        log.info({ pods }, 'waiting for older controllers to end');
      } catch (error) {
        onError(error as Error);
      }
      await pause(AFTER_ERROR_MS, term);
    }
  }

  private async pass(): Promise<boolean> {
    await this.nodes.refreshUnconfirmed();
    await this.values.rereadIfAsked();
    const before = process.cpuUsage();
    const now = Date.now();
    const fleet = { ...this.departures.observe(this.cache.fleet, now), gateReadings: this.gates.readings };
    const { nodeStatuses, budgets, actions } = decide(fleet, now);
    this.gates.refresh(budgets, fleet.sources, now);
    this.context.metrics.show(budgets);
    this.wakeAt = nextWindowChange(
      budgets.map(({ rollout }) => rollout),
      now,
    );
    this.workMs = Math.min(process.cpuUsage(before).user / 1000, 200);

    // Deleting the CRDs deletes the profiles and their revisions, which must not be taken for a wish to restore the nodes.
    const mayBeRemoval =
      budgets.some(({ rollout }) => rollout.isDeleting || rollout.needsRevision) ||
      actions.some(({ kind }) => kind === 'patch-node');
    if (mayBeRemoval && (await isBeingRemoved(this.context.client))) return false;
    await this.removalAccess.hold(budgets.length > 0);

    // The status first: a halt has to be on record before anything else happens.
    const areProfilesAtRest = await this.profiles.reconcile(budgets);
    const isGranted = await this.values.grantToAgents(budgets.map(({ rollout }) => rollout));
    await this.nodes.reconcile(actions);
    await this.nodes.sweepTestPods();
    const isAnnounced = this.drift.announce(nodeStatuses);
    const areLabelsRight = await correctStateLabels(this.context, this.cache, { nodeStatuses, actions });
    const areAgentsSafe = await this.agentRescue.run(this.cache.nodes.items.values());
    if (actions.length > 0 || !areProfilesAtRest || !isGranted) return false;
    await this.profiles.pruneRevisions();
    await this.values.prune();
    return isAnnounced && areLabelsRight && areAgentsSafe;
  }
}
