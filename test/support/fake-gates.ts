// The fake cluster, with a fake of the controller's gate reader.
import type { GateFault, GateReading } from '../../src/core/rollout/gates/reading.ts';
import { wantsReading } from '../../src/core/rollout/gates/status.ts';
import { FakeRollout } from './fake-rollout.ts';

export class GatedRollout extends FakeRollout {
  readonly gateReadings = new Map<string, GateReading>();
  /** What a prometheus gate finds. */
  fault: () => GateFault | undefined = () => undefined;
  /** What a podsReady gate finds. */
  failureOn: (node: string) => string | undefined = () => undefined;
  /** Otherwise no reading ever ends. */
  isReading = true;
  reads = 0;

  override get fleet() {
    return { ...super.fleet, gateReadings: this.gateReadings };
  }

  override control(lands?: () => boolean): void {
    for (const { rollout, members } of this.isReading ? this.decide().budgets.filter(wantsReading) : []) {
      const { uid, generation } = rollout.profile.metadata;
      const names = members.map(({ node }) => node.metadata.name);
      this.reads++;
      this.gateReadings.set(uid, {
        generation: generation!,
        time: { startedAt: this.now, endedAt: this.now },
        fault: this.fault(),
        nodes: new Map(names.map((name) => [name, this.failureOn(name)])),
      });
    }
    super.control(lands);
  }
}
