// Fake fleets in the situations that GitOps tools have to tell apart. The real rollout code writes their statuses.
import { FakeRollout } from './fake-rollout.ts';

const AT_NOON = { windows: [{ start: '12:00', end: '13:00' }] };
const spec = (maxPods: number, rollout = {}) => ({ kubelet: { config: { maxPods } }, rollout });

function settled(): FakeRollout {
  const fleet = new FakeRollout(3);
  fleet.put(spec(50, { canary: 0, maxUnavailable: '100%' }));
  return fleet.run(60);
}

function after(change: (fleet: FakeRollout) => void, seconds: number): () => FakeRollout {
  return () => {
    const fleet = settled();
    change(fleet);
    return fleet.run(seconds);
  };
}

const change = (rollout?: object) => (fleet: FakeRollout) => fleet.put(spec(60, rollout));

/** The profile is named `p`. */
export const SITUATIONS = {
  complete: settled,
  'changed, and not yet seen': after(change(), 0),
  'rolling out': after(change(), 30),
  paused: after(change({ paused: true }), 60),
  'outside its window': after(change(AT_NOON), 60),
  'drifted outside its window': after((fleet) => {
    fleet.put(spec(50, AT_NOON));
    fleet.run(30).drift('n01');
  }, 60),
  'refused by one node, while the others go on': after((fleet) => {
    fleet.behaviours.set('n03', { refuses: true });
    change()(fleet);
  }, 30),
  halted: after((fleet) => {
    for (const behaviour of fleet.behaviours.values()) behaviour.fails = true;
    change()(fleet);
  }, 60),
  invalid: after((fleet) => fleet.put({ kubelet: { config: { maxPod: 60 } } }), 20),
  'being deleted': after((fleet) => fleet.remove(), 10),
};

export type Situation = keyof typeof SITUATIONS;
