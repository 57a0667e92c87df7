// The phase label of a NodeState, kept as the controller keeps it, in a fake fleet.
import { expect, it } from 'vitest';
import { AWAITING_PLAN, phaseAfter, relabellings, STATE_LABEL } from '../../../src/core/rollout/marks/state-label.ts';
import { FakeRollout, type NodeBehaviour } from '../../support/fake-rollout.ts';

const SPEC = { kubelet: { config: { maxPods: 50 } }, rollout: { drain: 'Auto', drainTimeout: '1m' } };

/** Returns the writes that only a label needed, and each label that differed from the phase while nothing was pending. */
function follow(fleet: FakeRollout, seconds: number): { extra: string[]; wrong: string[] } {
  const [extra, wrong]: string[][] = [[], []];
  for (let step = 0; step < seconds / 5; step++) {
    const before = structuredClone(fleet.states);
    fleet.control();
    for (const [name, state] of fleet.states) {
      const phase = before.has(name) ? phaseAfter(before.get(name), state.spec) : AWAITING_PLAN;
      const isWritten = JSON.stringify(before.get(name)?.spec) !== JSON.stringify(state.spec);
      if (isWritten && phase) state.metadata.labels = { [STATE_LABEL]: phase };
    }
    for (const name of fleet.nodes.keys()) fleet.act(name);
    const { nodeStatuses, actions } = fleet.decide();
    for (const { state, phase } of relabellings(nodeStatuses, actions, fleet.now)) {
      state.metadata.labels = { [STATE_LABEL]: phase };
      extra.push(phase);
    }
    for (const { state, phase } of actions.length === 0 ? nodeStatuses : []) {
      const shown = state?.metadata.labels?.[STATE_LABEL];
      if (shown !== phase) wrong.push(`${shown} for ${phase}`);
    }
    fleet.now += 5000;
  }
  return { extra, wrong: [...new Set(wrong)] };
}

const labels = (fleet: FakeRollout) =>
  Object.fromEntries([...fleet.states].map(([name, { metadata }]) => [name, metadata.labels[STATE_LABEL]]));

it.each(['none', 'restart', 'drain'] as const)('takes one write a node at the cost %s, and none at rest', (cost) => {
  const fleet = new FakeRollout(4, { cost });
  fleet.put(SPEC);
  expect(follow(fleet, 600)).toEqual({ extra: Array(4).fill('Updated'), wrong: [] });
  expect(follow(fleet, 300)).toEqual({ extra: [], wrong: [] });
});

it.each<[string, NodeBehaviour]>([
  ['Failed', { fails: true }],
  ['Refused', { refuses: true }],
  ['Blocked', { cost: 'drain', isBlocked: true }],
  ['Planning', { isSilent: true }],
])('comes to show %s, as status does', (phase, behaviour) => {
  const fleet = new FakeRollout(2, behaviour);
  fleet.put(SPEC);
  follow(fleet, 100);
  expect(labels(fleet).n01).toBe(phase);
  expect(labels(fleet)).toEqual(fleet.phases());
});

it('labels the NodeStates of an earlier version', () => {
  const fleet = new FakeRollout(2);
  fleet.put(SPEC);
  expect(follow(fleet.run(600), 10).extra).toEqual(['Updated', 'Updated']);
});
