// Rollout rules that a whole run on the fake fleet does not show, each on its own.
import { describe, expect, it } from 'vitest';
import { afterWaiting, drainStep } from '../../../src/core/rollout/turn/drain-step.ts';
import { openTurn } from '../../../src/core/rollout/turn/turn-state.ts';
import { fakePod, FakeRollout } from '../../support/fake-rollout.ts';

const pods = (rollout = {}) => ({ kubelet: { config: { maxPods: 50 } }, rollout });
const other = (rollout = {}) => ({ sysctls: { 'vm.swappiness': '1' }, rollout });
const names = (fleet) => fleet.turns.map(({ name }) => name);
const addPressure = (fleet, type) =>
  fleet.nodes
    .get('n01')
    .status.conditions.push({ type, status: 'True', lastTransitionTime: new Date(fleet.now).toISOString() });

describe('a drain', () => {
  it('evicts nothing, and approves nothing, until the cordon is on the Node', () => {
    const fleet = new FakeRollout(1, { cost: 'drain' });
    fleet.put(pods({ drain: 'Auto' }));
    while (fleet.turns.length === 0) fleet.run(5);
    for (let n = 0; n < 6; n++) fleet.control((action) => action.kind !== 'patch-node');
    expect(fleet.states.get('n01').spec.turn.clearedAt).toBeDefined();
    expect(fleet.decide().actions.map(({ kind }) => kind)).toEqual(['patch-node']);
    expect(fleet.evicted).toEqual([]);
    expect(fleet.states.get('n01').spec.approved).toBeUndefined();
    expect(fleet.run(60).evicted).toHaveLength(1);
  });

  it('takes no step on a node that has lost its cordon', () => {
    const turn = { id: 't', cost: 'drain', clearedAt: '2030-01-01T00:00:00Z' };
    const pod = fakePod('a', 'web');
    const step = (isCordoned) => drainStep({ turn }, turn, [pod], { mayEvict: true, permits: {}, isCordoned }, 0);
    expect(step(true)).toEqual({ evict: [pod] });
    expect(step(false)).toEqual({ spec: undefined });
  });

  it('is told that the node has no cordon yet', () => {
    const fleet = new FakeRollout(1, { cost: 'drain' });
    fleet.put(pods({ drain: 'Auto' }));
    while (fleet.turns.length === 0) fleet.run(5);
    expect(fleet.decide().actions).toMatchObject([{ kind: 'drain', terms: { isCordoned: false } }]);
  });

  it.each([{ drain: 'Never' }, { drain: 'Auto', paused: true }])('that has begun ends with %j', (rollout) => {
    const fleet = new FakeRollout(1, { cost: 'drain', isBlocked: true });
    fleet.put(pods({ drain: 'Auto' }));
    fleet.confirm({ n01: 'drain' });
    expect(fleet.run(60).phases().n01).toBe('Draining');
    fleet.put(pods(rollout));
    fleet.behaviours.get('n01').isBlocked = false;
    expect(fleet.run(60).evicted).toEqual([]);
    expect(fleet.isModified('n01')).toBe(false);
    expect(fleet.nodes.get('n01').spec.unschedulable).toBeUndefined();
  });

  it('that skipped the queue for a node that was down ends when the node is back', () => {
    const fleet = new FakeRollout(1, { cost: 'drain', isBlocked: true });
    fleet.put(pods({ drain: 'Auto' }));
    fleet.run(60).states.get('n01').spec.turn.skips = 'down';
    fleet.control();
    expect(openTurn(fleet.states.get('n01'))).toBeUndefined();
  });

  it('that timed out is not tried again while a pod is stuck terminating', () => {
    const spec = { desired: {}, turn: { gaveUpAt: '2030-01-01T00:00:00Z', drainTimeoutMs: 1000 } };
    const pod = fakePod('a', 'web');
    const next = () => afterWaiting(spec, { pods: [pod], budgets: [] }, {}, Date.parse('2030-01-02T00:00:00Z'));
    expect(next()).toEqual({ desired: {} });
    pod.metadata.deletionTimestamp = '2030-01-01T00:00:00Z';
    expect(next()).toBeUndefined();
  });

  it('leaves its cordon on a node that could not be restored', () => {
    const fleet = new FakeRollout(1, { cost: 'drain', fails: true });
    fleet.put(pods({ drain: 'Auto' }));
    while (!fleet.states.get('n01')?.status?.result) fleet.run(5);
    fleet.states.get('n01').status.result.outcome = 'stuck';
    expect(fleet.run(60).nodes.get('n01').spec.unschedulable).toBe(true);
  });
});

describe('a canary that has committed', () => {
  function soaking(before = (_fleet) => {}) {
    const fleet = new FakeRollout(2);
    before(fleet);
    fleet.put(pods());
    expect(fleet.run(40).phases()).toEqual({ n01: 'Updated', n02: 'Waiting' });
    return fleet;
  }

  it.each([
    ['MemoryPressure', (fleet) => addPressure(fleet, 'MemoryPressure')],
    ['DiskPressure', (fleet) => addPressure(fleet, 'DiskPressure')],
    ['PIDPressure', (fleet) => addPressure(fleet, 'PIDPressure')],
    ['trouble in its agent', (fleet) => (fleet.states.get('n01').status.trouble = 'cannot read the host')],
  ])('holds the others up with %s', (_what, harm) => {
    const fleet = soaking();
    harm(fleet);
    expect(names(fleet.run(300))).toEqual(['n01']);
    expect(fleet.condition('Ready').reason).toBe('CanaryUnwell');
  });

  it('is not blamed for pressure that it had before', () => {
    const fleet = soaking((each) => addPressure(each, 'DiskPressure'));
    expect(names(fleet.run(300))).toEqual(['n01', 'n02']);
  });

  it('soaks anew after it was not Ready', () => {
    const fleet = soaking();
    fleet.setReady('n01', false);
    fleet.run(300).setReady('n01', true);
    expect(names(fleet.run(50))).toEqual(['n01']);
    expect(names(fleet.run(60))).toEqual(['n01', 'n02']);
  });
});

describe('a node', () => {
  it('gets the longest times of the profiles that change it', () => {
    const fleet = new FakeRollout(1);
    fleet.put(pods({ stableFor: '40s', verifyTimeout: '3m' }));
    fleet.put(other({ stableFor: '20s', verifyTimeout: '5m' }), 'other');
    expect(fleet.run(60).states.get('n01').spec.turn).toMatchObject({ stableForMs: 40_000, verifyTimeoutMs: 300_000 });
  });

  it('takes nothing from the state of an earlier node of its name', () => {
    const fleet = new FakeRollout(1);
    fleet.put(pods());
    fleet.run(60).addNode('n01');
    expect(fleet.decide().actions.map(({ kind }) => kind)).toEqual(['delete-state']);
  });

  it('is not up to date until its agent has looked since the reboot', () => {
    const fleet = new FakeRollout(1);
    fleet.put(pods());
    fleet.run(60).states.get('n01').status.bootID = 'first';
    fleet.nodes.get('n01').status.nodeInfo.bootID = 'first';
    expect(fleet.phases().n01).toBe('Updated');
    fleet.nodes.get('n01').status.nodeInfo.bootID = 'second';
    expect(fleet.phases().n01).toBe('Planning');
  });

  it('keeps a startup taint until it has every profile that names it', () => {
    const startupTaint = 'example.com/starting';
    const fleet = new FakeRollout(1);
    fleet.put(pods({ startupTaint }));
    fleet.run(60).put(other({ startupTaint, paused: true }), 'other');
    fleet.run(30).nodes.get('n01').spec.taints = [{ key: startupTaint, effect: 'NoSchedule' }];
    expect(fleet.run(60).nodes.get('n01').spec.taints).toHaveLength(1);
    fleet.put(other({ startupTaint }), 'other');
    expect(fleet.run(120).nodes.get('n01').spec.taints).toEqual([]);
  });
});
