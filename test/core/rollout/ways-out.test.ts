// That no state of a fake fleet is a dead end, and that none passes for Ready while a changed node is down.
import { describe, expect, it } from 'vitest';
import { adviceFor, returnedNodeWarnings } from '../../../src/cli/rollout/advice.ts';
import { DENIAL_ANNOTATION } from '../../../src/core/rollout/names.ts';
import { FakeRollout } from '../../support/fake-rollout.ts';

const TAINT = 'example.com/starting';
const RESCUE = 'sh /var/lib/nodetailor/restore.sh';
const spec = (maxPods, rollout = {}) => ({ kubelet: { config: { maxPods } }, rollout });
const names = (fleet) => fleet.turns.map(({ name }) => name);
const reason = (fleet) => fleet.condition('Ready').reason;
const advice = (fleet) => adviceFor(fleet.condition('Progressing').reason, fleet.decide().budgets[0]).join('\n');

function settled(count, rollout = {}) {
  const fleet = new FakeRollout(count);
  fleet.put(spec(50, { canary: 0, maxUnavailable: '100%' }));
  fleet.run(60).put(spec(50, rollout));
  fleet.run(10).turns.length = 0;
  return fleet;
}

describe('a changed node that is down', () => {
  it('keeps the profile from being Ready until it is back', () => {
    const fleet = settled(2);
    fleet.setReady('n02', false);
    expect(fleet.run(10).condition('Ready').status).toBe('False');
    expect(fleet.condition('Degraded')).toMatchObject({ status: 'True', reason: 'NodesDown' });
    expect(advice(fleet)).toMatch(/n02.*restore\.sh\nFirst run "nodetailor delete p"/);
    fleet.setReady('n02', true);
    expect(reason(fleet.run(10))).toBe('Complete');
  });

  it('keeps the revision that changed it from counting as good', () => {
    const fleet = settled(2, { canary: 0 });
    fleet.put(spec(51, { canary: 0, maxUnavailable: 2 }));
    while (fleet.phases().n02 !== 'Updated' || fleet.turns.length < 2) fleet.run(5);
    fleet.setReady('n02', false);
    expect(fleet.run(30).profiles.get('p').status.goodRevisions).toEqual([1]);
    expect(advice(fleet)).toContain('nodetailor rollback p');
  });

  it.each([
    ['deletion', (fleet) => fleet.remove(), (fleet) => fleet.profiles.size === 0],
    ['rollback', (fleet) => fleet.rollback(), (fleet) => reason(fleet) === 'Complete'],
  ])('stops a %s only at that node, which finishes once it is rescued', (what, undo, isFinished) => {
    const fleet = settled(3);
    fleet.put(spec(51, { canary: 0, maxUnavailable: 3 }));
    fleet.run(60).setReady('n01', false);
    undo(fleet);
    expect(fleet.run(200).condition('Progressing')).toMatchObject({ status: 'False', reason: 'NodesDown' });
    expect(names(fleet).slice(3)).toEqual(['n02', 'n03']);
    expect(advice(fleet)).toContain(`n01 back as found, with no agent, run there as root: ${RESCUE}\nThe ${what} then`);

    fleet.rescue('n01');
    fleet.setReady('n01', true);
    expect(isFinished(fleet.run(90))).toBe(true);
  });
});

describe('a deletion', () => {
  it('waits for its canary to soak', () => {
    const fleet = settled(3, { maxUnavailable: 2 });
    fleet.remove();
    const [canary, second] = fleet.run(200).turns;
    expect(second.at - canary.at).toBeGreaterThan(60_000);
    expect(fleet.profiles.size).toBe(0);
    expect(JSON.stringify([...fleet.nodes.values()])).not.toMatch(/nodetailor|karpenter/);
  });

  it('goes no further while its canary is down', () => {
    const fleet = settled(3, { maxUnavailable: 3 });
    fleet.remove();
    fleet.run(40).setReady('n01', false);
    expect(names(fleet.run(200))).toEqual(['n01']);
  });

  it('that has halted goes on once the failed node is rescued', () => {
    const fleet = settled(2);
    fleet.remove();
    while (fleet.turns.length === 0) fleet.run(5);
    const state = fleet.states.get('n01');
    state.status.result = { turn: state.spec.turn.id, outcome: 'stuck', message: 'it broke' };
    expect(reason(fleet.run(120))).toBe('Halted');
    expect(advice(fleet)).toContain(RESCUE);
    fleet.rescue('n01');
    expect(fleet.run(120).profiles.size).toBe(0);
  });
});

describe('drift under a newer revision', () => {
  const refuse = (fleet, rollout = {}) => {
    for (const behaviour of fleet.behaviours.values()) {
      behaviour.refusesSpec = (each) => each.kubelet.config.maxPods === 51;
    }
    fleet.put(spec(51, rollout));
  };
  const halt = (fleet) => {
    fleet.behaviours.get('n01').fails = true;
    fleet.put(spec(51));
    fleet.run(60).behaviours.get('n01').fails = false;
  };

  it.each([
    ['Refused', refuse],
    ['Halted', halt],
    ['Invalid', (fleet) => fleet.put({ kubelet: { config: { maxPod: 1 } } })],
  ])('that is %s is repaired to the last good one, a node at a time', (stop, stall) => {
    const fleet = settled(3);
    const { applied } = fleet.states.get('n01').status;
    stall(fleet);
    fleet.run(30).turns.length = 0;
    for (const name of fleet.nodes.keys()) fleet.drift(name);
    fleet.run(200);
    expect([...fleet.nodes.keys()].filter((name) => fleet.hasDrifted(name))).toEqual([]);
    expect(new Set(fleet.turns.map(({ at }) => at)).size).toBe(3);
    for (const { status } of fleet.states.values()) expect(status.applied).toEqual(applied);
    expect(reason(fleet)).toBe(stop);
  });

  it.each([
    ['the profile is paused', { paused: true }, 'restart', true],
    ['the repair needs a drain that nobody agreed to', {}, 'drain', true],
    ['the profile agrees to that drain', { drain: 'Auto' }, 'drain', false],
  ])('where %s', (_what, rollout, cost, stays) => {
    const fleet = settled(1);
    refuse(fleet, rollout);
    fleet.behaviours.get('n01').cost = cost;
    fleet.run(30).drift('n01');
    expect(fleet.run(200).hasDrifted('n01')).toBe(stays);
    expect(fleet.evicted).toHaveLength(stays ? 0 : 1);
  });

  it('is repaired nowhere else once a repair has failed', () => {
    const fleet = settled(2);
    refuse(fleet);
    fleet.run(120).behaviours.get('n01').fails = true;
    for (const name of fleet.nodes.keys()) fleet.drift(name);
    expect(names(fleet.run(300))).toEqual(['n01']);
    expect(fleet.condition('Degraded').message).toContain('n01: the repair of its drift failed');
  });
});

it('gives a node that joins during a pause the last good revision, and lifts its taint', () => {
  const fleet = settled(1);
  fleet.put(spec(51, { paused: true, startupTaint: TAINT }));
  fleet.run(20).addNode('new', {}, { taints: [{ key: TAINT, effect: 'NoSchedule' }] });
  expect(fleet.run(90).nodes.get('new').spec.taints).toEqual([]);
  expect(fleet.states.get('new').status.applied).toEqual(fleet.states.get('n01').status.applied);
  expect(names(fleet)).toEqual(['new']);
});

it('stops, and says why, while the API server denies a change to a Node', () => {
  const fleet = settled(1, { startupTaint: TAINT });
  fleet.nodes.get('n01').spec.taints = [{ key: TAINT, effect: 'NoSchedule' }];
  fleet.states.get('n01').metadata.annotations = { [DENIAL_ANNOTATION]: 'pool taints cannot be removed' };
  fleet.control(() => false);
  const expected = { reason: 'NodePatchDenied', message: expect.stringMatching(/^n01: .*cannot be removed/) };
  expect(fleet.condition('Degraded')).toMatchObject({ status: 'True', ...expected });
  expect(fleet.condition('Progressing')).toMatchObject({ status: 'False', ...expected });
});

it.each([
  ['without its label', {}, undefined, 1],
  ['with its label', { pool: 'a' }, undefined, 0],
  ['as another machine', {}, 'other', 0],
])('knows whether to warn of a deleted Node that registers again %s', (_what, labels, machineID, count) => {
  const fleet = settled(2);
  fleet.nodes.delete('n02');
  fleet.states.delete('n02');
  fleet.run(120).addNode('n02');
  fleet.nodes.get('n02').metadata.labels = labels;
  fleet.nodes.get('n02').status.nodeInfo.machineID = machineID;
  const warnings = returnedNodeWarnings(fleet.run(10).decide().budgets[0]);
  expect(warnings).toEqual(Array(count).fill(expect.stringMatching(`^n02 .*${RESCUE}`)));
});
