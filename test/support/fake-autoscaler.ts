// An imitation of Karpenter's and the cluster autoscaler's rules, over the fake fleet. A node has room for one workload.
import type { FakeRollout, NodeBehaviour } from './fake-rollout.ts';

/**
 * Karpenter: ValidateNodeDisruptable, and the 15 s for which it validates a decision with `consolidateAfter: 0s`.
 * The cluster autoscaler: HasNoScaleDownAnnotation, and --scale-down-unneeded-time. Neither looks at a cordon.
 */
export const AUTOSCALERS = {
  karpenter: { annotation: 'karpenter.sh/do-not-disrupt', emptyForMs: 15_000 },
  'cluster-autoscaler': { annotation: 'cluster-autoscaler.kubernetes.io/scale-down-disabled', emptyForMs: 600_000 },
};

interface Pool {
  kind: keyof typeof AUTOSCALERS;
  behaviour: NodeBehaviour;
  bootMs: number;
  startupTaint?: string;
  emptyForMs?: number;
}

export class FakeAutoscaler {
  readonly added: string[] = [];
  /** Each node as it was when it was removed. */
  readonly removed: any[] = [];
  private pending = 0;
  private booting: number[] = [];
  private readonly emptySince = new Map<string, number>();

  constructor(
    private readonly fleet: FakeRollout,
    private readonly pool: Pool,
  ) {
    fleet.observer.evict = () => this.pending++;
  }

  run(seconds: number): void {
    for (let left = seconds; left > 0; left -= 5) {
      this.fleet.run(5);
      this.schedule();
      this.scaleUp();
      this.scaleDown();
    }
  }

  private emptyNodes(): any[] {
    return [...this.fleet.nodes.values()].filter(({ metadata }) => this.fleet.pods.get(metadata.name)!.length === 0);
  }

  private schedule(): void {
    const free = this.emptyNodes().filter((node) => !node.spec.unschedulable && !isStarting(node));
    for (const { metadata } of free.slice(0, this.pending)) {
      this.fleet.addPod(metadata.name, 'web');
      this.pending--;
    }
  }

  /** Both count a node with a startup taint as room that is about to come. */
  private scaleUp(): void {
    const { fleet, pool } = this;
    const coming = this.booting.length + this.emptyNodes().filter(isStarting).length;
    for (let n = coming; n < this.pending; n++) this.booting.push(fleet.now + pool.bootMs);
    while (this.booting.length > 0 && this.booting[0]! <= fleet.now) {
      this.booting.shift();
      const name = `added-${this.added.length}`;
      this.added.push(name);
      fleet.addNode(name, pool.behaviour, {
        taints: pool.startupTaint ? [{ key: pool.startupTaint, effect: 'NoSchedule' }] : [],
      });
      this.schedule();
    }
  }

  private scaleDown(): void {
    const { fleet, emptySince } = this;
    const { annotation, emptyForMs } = { ...AUTOSCALERS[this.pool.kind], ...this.pool };
    const unneeded = this.emptyNodes().filter(
      (node) => !isStarting(node) && node.metadata.annotations?.[annotation] !== 'true',
    );
    for (const name of emptySince.keys()) {
      if (!unneeded.some(({ metadata }) => metadata.name === name)) emptySince.delete(name);
    }
    for (const node of unneeded) {
      const { name } = node.metadata;
      if (!emptySince.has(name)) emptySince.set(name, fleet.now);
      if (fleet.now - emptySince.get(name)! < emptyForMs) continue;
      this.removed.push(node);
      fleet.nodes.delete(name);
      // The garbage collector is quicker than the controller.
      fleet.states.delete(name);
    }
  }
}

function isStarting({ spec }: any): boolean {
  return spec.taints?.length > 0;
}
