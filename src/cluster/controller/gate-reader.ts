// Reads the profiles' gates in the background, for as long as a node depends on them.
import type { Pod } from '../../core/k8s/pods.ts';
import { formatSelector } from '../../core/k8s/selector.ts';
import type { GateSpec, PodsGate } from '../../core/profile/gate-schema.ts';
import type { Sources } from '../../core/profile/sources.ts';
import type { RolloutBudget } from '../../core/rollout/start/budget.ts';
import { PodTally } from '../../core/rollout/gates/pods.ts';
import { faultOfGate, gravestOf } from '../../core/rollout/gates/reading.ts';
import type { GateFault, GateReading } from '../../core/rollout/gates/reading.ts';
import { wantsReading } from '../../core/rollout/gates/status.ts';
import { reasonOf } from '../../core/values/wording.ts';
import type { Client } from '../../kube/client.ts';
import { readPrometheusGate } from './prometheus-gate.ts';

const LEAST_REST_MS = 4000;
/** A list of a DaemonSet's pods grows with the fleet, so resting in proportion bounds the API server's load. */
const REST_PER_WORK = 3;

interface Result {
  fault?: GateFault | undefined;
  pods?: PodTally;
}

export class GateReader {
  /** By the profile's uid. */
  readonly readings = new Map<string, GateReading>();
  private readonly running = new Set<string>();

  constructor(
    private readonly client: Client,
    private readonly onChange: () => void,
  ) {}

  /** Begins the readings that are due, and forgets those that are of no more use. */
  refresh(budgets: readonly RolloutBudget[], sources: Sources | undefined, now: number): void {
    const unfinished = budgets.filter((budget) => this.readings.has(uidOf(budget)) && hasWork(budget)).map(uidOf);
    for (const uid of this.readings.keys()) if (!unfinished.includes(uid)) this.readings.delete(uid);
    for (const budget of budgets.filter(wantsReading)) {
      const uid = uidOf(budget);
      if (this.running.has(uid) || !isDue(budget.rollout.gateReading, now)) continue;
      this.running.add(uid);
      void this.read(budget, sources).then((reading) => {
        this.readings.set(uid, reading);
        this.running.delete(uid);
        this.onChange();
      });
    }
  }

  private async read({ rollout, members }: RolloutBudget, sources: Sources | undefined): Promise<GateReading> {
    const { gates } = rollout.settings;
    const names = members.map(({ node }) => node.metadata.name);
    const startedAt = Date.now();
    const results = await Promise.all(gates.map((gate) => this.readOne(gate, sources)));
    const failureOn = (node: string): string | undefined => {
      const seen = results.map(({ pods }) => pods?.failureOn(node));
      const index = seen.findIndex((each) => each !== undefined);
      return index < 0
        ? undefined
        : faultOfGate(gates[index]!, index, { kind: 'failing', message: seen[index]! }).message;
    };
    return {
      generation: rollout.profile.metadata.generation ?? 0,
      time: { startedAt, endedAt: Date.now() },
      fault: gravestOf(results.map(({ fault }, index) => fault && faultOfGate(gates[index]!, index, fault))),
      nodes: new Map(names.map((name) => [name, failureOn(name)])),
    };
  }

  private async readOne({ podsReady, prometheus }: GateSpec, sources: Sources | undefined): Promise<Result> {
    if (prometheus) return { fault: await readPrometheusGate(prometheus, sources) };
    return podsReady ? this.readPods(podsReady) : {};
  }

  /** Not from the API server's cache, which may be older than the node's change, and comes in one piece. */
  private async readPods({ namespace, selector }: PodsGate): Promise<Result> {
    const pods = new PodTally();
    const query = { labelSelector: formatSelector(selector) };
    try {
      for await (const { items } of this.client.pages<Pod>(`/api/v1/namespaces/${namespace}/pods`, query)) {
        for (const pod of items) pods.add(pod);
      }
    } catch (error) {
      return { fault: { kind: 'unreadable', message: reasonOf(error) } };
    }
    return pods.isEmpty ? { fault: { kind: 'failing', message: 'no node has such a pod' } } : { pods };
  }
}

function uidOf({ rollout }: RolloutBudget): string {
  return rollout.profile.metadata.uid;
}

function hasWork(budget: RolloutBudget): boolean {
  return wantsReading(budget) || budget.members.some(({ phase }) => phase !== 'Updated');
}

function isDue(reading: GateReading | undefined, now: number): boolean {
  if (!reading?.time) return true;
  const { startedAt, endedAt } = reading.time;
  const workMs = reading.fault ? 0 : endedAt - startedAt;
  return now - endedAt >= Math.max(LEAST_REST_MS, workMs * REST_PER_WORK);
}
