// Consent, spared pods and rollbacks, against a fake fleet. test/real/rollout-consent.test.ts has a real one.
import { describe, expect, it } from 'vitest';
import { lossesAmong } from '../../../src/core/k8s/drain-rules.ts';
import { COST_ANNOTATION, CORDON_ANNOTATION, EXPIRY_ANNOTATION } from '../../../src/core/rollout/names.ts';
import { specHash } from '../../../src/core/rollout/revisions/revisions.ts';
import { openTurn } from '../../../src/core/rollout/turn/turn-state.ts';
import { fakePod, FakeRollout } from '../../support/fake-rollout.ts';

const TAINT = { key: 'example.com/starting', effect: 'NoSchedule' };
const QUICK = { soak: '0s', startupTaint: TAINT.key };
const pods = (maxPods: number, rollout: object = {}) => ({
  kubelet: { config: { maxPods } },
  rollout: { ...QUICK, ...rollout },
});
const other = (rollout: object = {}) => ({ sysctls: { 'vm.swappiness': '1' }, rollout: { ...QUICK, ...rollout } });
const ready = (fleet: FakeRollout, name = 'p') => fleet.condition('Ready', name);
const nodeOf = (fleet: FakeRollout, name = 'n01') => fleet.nodes.get(name);
const setRollout = (fleet: FakeRollout, rollout: object, name = 'p') => {
  const { spec } = fleet.profiles.get(name);
  fleet.put({ ...spec, rollout: { ...spec.rollout, ...rollout } }, name);
};

/** Revision 1 took a confirmed restart. From now on, each change needs a drain. */
function needingDrains(count = 1, rollout: object = {}): FakeRollout {
  const fleet = new FakeRollout(count);
  fleet.apply(pods(50, rollout));
  fleet.confirm({ n01: 'restart' });
  expect(ready(fleet.run(120)).reason).toBe('Complete');
  for (const behaviour of fleet.behaviours.values()) behaviour.cost = 'drain';
  fleet.turns.length = 0;
  return fleet;
}

describe('what a drain would destroy', () => {
  const bare = fakePod('a', 'bare');
  const web = fakePod('a', 'web');
  it.each([
    ['a pod of a ReplicaSet', web, []],
    ['a bare pod', bare, ['evictUnmanagedPods']],
    [
      'an owner that is no controller',
      { ...web, metadata: { ownerReferences: [{ kind: 'Pod' }] } },
      ['evictUnmanagedPods'],
    ],
    ['an emptyDir', fakePod('a', 'scratch'), ['deleteEmptyDirData']],
    [
      'an emptyDir in memory',
      { ...web, spec: { volumes: [{}, { emptyDir: { medium: 'Memory' } }] } },
      ['deleteEmptyDirData'],
    ],
    ['an ephemeral volume', { ...web, spec: { volumes: [{ ephemeral: {} }] } }, ['deleteEmptyDirData']],
    ['both', { ...bare, spec: { volumes: [{ emptyDir: {} }] } }, ['evictUnmanagedPods', 'deleteEmptyDirData']],
    ['a pending pod', { ...bare, status: { phase: 'Pending' } }, ['evictUnmanagedPods']],
    ['a finished pod', { ...bare, status: { phase: 'Succeeded' } }, []],
    ['a pod that is being deleted', { ...bare, metadata: { deletionTimestamp: 'x' } }, []],
    ["a DaemonSet's emptyDir", fakePod('a', 'daemon'), []],
  ])('%s', (_what, pod, fields) => {
    const losses = lossesAmong([pod], { evictUnmanagedPods: ['p'], deleteEmptyDirData: ['p'] });
    expect(losses.map(({ field }) => field)).toEqual(fields);
  });
});

describe('a pod that would lose data', () => {
  function blocked(kind: 'bare' | 'scratch') {
    const fleet = needingDrains(2);
    const cordoned: string[] = [];
    fleet.observer.cordon = (node) => cordoned.push(node);
    fleet.addPod('n01', kind);
    fleet.put(pods(51, { drain: 'Auto' }));
    expect(fleet.run(1500).phases()).toEqual({ n01: 'Blocked', n02: 'Updated' });
    expect(cordoned).toEqual(['n02']);
    expect(fleet.pods.get('n01')!.length).toEqual(2);
    return fleet;
  }

  it.each([
    ['bare', 'evictUnmanagedPods', 'deleteEmptyDirData'],
    ['scratch', 'deleteEmptyDirData', 'evictUnmanagedPods'],
  ] as const)('(%s) blocks its node before the cordon, until %s is set', (kind, field, wrongField) => {
    const fleet = blocked(kind);
    expect(ready(fleet).message).toMatch(new RegExp(`shop/${kind}-.*rollout.${field}: true in p`));
    setRollout(fleet, { [wrongField]: true });
    expect(ready(fleet.run(60)).reason).toBe('DrainBlocked');
    setRollout(fleet, { [field]: true });
    expect(ready(fleet.run(90)).reason).toEqual('Complete');
    expect(fleet.pods.get('n01')).toEqual([]);
  });

  it.each([
    ['it is gone', (fleet: FakeRollout) => fleet.pods.get('n01')!.pop(), 0],
    ['no drain is needed any more', (fleet: FakeRollout) => (fleet.behaviours.get('n01')!.cost = 'restart'), 2],
  ])('stops blocking once %s', (_when, act, left) => {
    const fleet = blocked('bare');
    act(fleet);
    expect(ready(fleet.run(90)).reason).toEqual('Complete');
    expect(fleet.pods.get('n01')!.length).toEqual(left);
  });

  it('ends a drain that has begun, if it arrives late', () => {
    const fleet = needingDrains();
    fleet.observer.cordon = (node) => fleet.addPod(node, 'scratch');
    fleet.put(pods(51, { drain: 'Auto' }));
    expect(fleet.run(90).phases().n01).toEqual('Blocked');
    expect(fleet.evicted).toEqual([]);
    expect(nodeOf(fleet).spec.unschedulable).toEqual(undefined);
  });

  it.each([
    ['the changed profile allows it', {}, { deleteEmptyDirData: true }, 'Updated'],
    ['only an unchanged profile allows it', { deleteEmptyDirData: true }, {}, 'Blocked'],
    ['an unchanged profile forbids it', { deleteEmptyDirData: false }, { deleteEmptyDirData: true }, 'Blocked'],
  ])('with two profiles, where %s', (_case, unchanged, changed, phase) => {
    const fleet = needingDrains(1, unchanged);
    fleet.addPod('n01', 'scratch');
    fleet.put(other({ drain: 'Auto', ...changed }), 'q');
    expect(fleet.run(120).phases().n01).toBe(phase);
  });
});

describe('consent to a drain', () => {
  it.each([
    ['a profile from kubectl', (fleet: FakeRollout) => fleet.put(pods(51)), 'nodetailor apply'],
    ['drift', (fleet: FakeRollout) => fleet.drift('n01'), 'nodetailor apply'],
    [
      'a node that stops matching',
      (fleet: FakeRollout) => delete nodeOf(fleet).metadata.labels.pool,
      'nodetailor apply',
    ],
    ['kubectl delete', (fleet: FakeRollout) => fleet.remove(), 'nodetailor delete p'],
  ])('is needed for %s, and given by a plan or by the field', (_what, act, way) => {
    for (const consent of [
      (fleet: FakeRollout) => fleet.confirm({ n01: 'drain' }),
      (fleet: FakeRollout) => setRollout(fleet, { drain: 'Auto' }),
    ]) {
      const fleet = needingDrains();
      act(fleet);
      const { reason, message } = ready(fleet.run(120));
      expect(reason).toEqual('CostNotConfirmed');
      expect(fleet.turns).toEqual([]);
      expect(message).toMatch(new RegExp(`n01 needs a drain.*${way}.*rollout.drain: Auto`));
      consent(fleet);
      expect(fleet.run(120).evicted).toHaveLength(1);
    }
  });

  it('does not reach a node that the plan showed with a restart, a deletion, or a spec that comes back', () => {
    const fleet = needingDrains(2);
    fleet.put(pods(51));
    fleet.confirm({ n01: 'drain', n02: 'restart' });
    expect(ready(fleet.run(120)).message).toEqual(expect.stringMatching(/^n02 needs a drain/));
    expect(fleet.evicted).toEqual([]);
    fleet.confirm({ n01: undefined, n02: 'drain' });
    expect(ready(fleet.run(180)).reason).toBe('Complete');

    setRollout(fleet, { drain: 'Auto' });
    fleet.put(pods(52, { drain: 'Auto' }));
    fleet.run(180).put(pods(51));
    expect(ready(fleet.run(120))).toMatchObject({ reason: 'CostNotConfirmed' });
    fleet.confirm({ n01: 'drain', n02: 'drain' });
    fleet.run(180).remove();
    expect(ready(fleet.run(120))).toMatchObject({ reason: 'CostNotConfirmed' });
  });

  it('holds a deletion whose plan showed no change to that plan', () => {
    const fleet = new FakeRollout(1);
    fleet.apply(pods(50));
    fleet.run(120).remove();
    fleet.turns.length = 0;
    fleet.confirm({ n01: undefined });
    expect(ready(fleet.run(120)).reason).toBe('CostNotConfirmed');
    expect(fleet.turns).toEqual([]);
  });

  it("is not borrowed from the node's other profile", () => {
    const fleet = needingDrains(1, { drain: 'Auto' });
    fleet.put(other(), 'q');
    expect(ready(fleet.run(120), 'q').reason).toEqual('CostNotConfirmed');
    expect(ready(fleet).reason).toEqual('OtherProfile');
    expect(fleet.evicted).toEqual([]);
  });

  it('holds up only the node that lacks it, once every node has had the revision', () => {
    const fleet = needingDrains(2);
    fleet.behaviours.get('n02')!.cost = 'restart';
    for (const name of fleet.nodes.keys()) fleet.drift(name);
    expect(fleet.run(120).phases()).toEqual({ n01: 'Waiting', n02: 'Updated' });
  });

  it.each([
    ['restart', 'web', 'CostNotConfirmed'],
    ['drain', 'bare', 'DrainBlocked'],
    ['drain', 'web', 'Complete'],
  ] as const)('decides on a drain that 0.1.0 left open: %s confirmed, and a %s pod', (confirmed, kind, reason) => {
    const fleet = needingDrains();
    fleet.addPod('n01', kind);
    fleet.put(pods(51, { drain: 'Auto' }));
    while (fleet.turns.length === 0) fleet.run(5);
    nodeOf(fleet).spec.unschedulable = true;
    nodeOf(fleet).metadata.annotations[CORDON_ANNOTATION] = 'true';
    fleet.put(pods(51), 'p', { [COST_ANNOTATION]: `${specHash(fleet.profiles.get('p').spec)}:${confirmed}` });
    expect(ready(fleet.run(90)).reason).toEqual(reason);
    expect(nodeOf(fleet).spec.unschedulable).toEqual(undefined);
    expect(fleet.evicted).toHaveLength(reason === 'Complete' ? 2 : 0);
  });

  it('is not needed for an experiment on empty nodes, there or back', () => {
    const fleet = new FakeRollout(2, { cost: 'drain' });
    fleet.pods.set('n01', []);
    fleet.put(pods(50), 'p', { [EXPIRY_ANNOTATION]: '2040-01-01T00:00:00Z' });
    expect(fleet.run(120).phases()).toEqual({ n01: 'Updated', n02: 'Waiting' });
    expect(fleet.evicted).toEqual([]);
    fleet.remove();
    expect(fleet.run(120).profiles.size).toEqual(0);
    expect(fleet.isModified('n01')).toEqual(false);
  });
});

describe('a new node', () => {
  it.each(['restart', 'drain'] as const)('with workloads keeps to the budget for a %s', (cost) => {
    const fleet = needingDrains(1, { drain: 'Auto', maxUnavailable: 1, canary: 0 });
    for (const name of ['a', 'b']) {
      fleet.addNode(name, { cost }, { taints: [TAINT] });
      fleet.addPod(name, 'web');
    }
    const changingAtOnce: number[] = [];
    fleet.observer.approve = () => changingAtOnce.push([...fleet.states.values()].filter(openTurn).length);
    expect(ready(fleet.run(180)).reason).toEqual('Complete');
    expect(changingAtOnce).toEqual([1, 1]);
  });

  it('with none skips the queue, and needs no consent to a drain', () => {
    const fleet = needingDrains();
    for (const name of ['a', 'b']) {
      fleet.addNode(name, { cost: 'drain' });
      fleet.addPod(name, 'daemon');
    }
    expect(ready(fleet.run(90)).reason).toEqual('Complete');
    expect(fleet.turns.map(({ skips }) => skips)).toEqual(['joining', 'joining']);
  });

  it('keeps a pod that lands just before the cordon, and goes on once it has left', () => {
    const fleet = needingDrains();
    fleet.addNode('a', { cost: 'drain' });
    fleet.observer.cordon = (node) => fleet.addPod(node, 'web');
    expect(ready(fleet.run(90)).reason).toEqual('CostNotConfirmed');
    expect(fleet.evicted).toEqual([]);
    expect(nodeOf(fleet, 'a').spec.unschedulable).toEqual(undefined);
    fleet.observer = {};
    fleet.pods.set('a', []);
    expect(ready(fleet.run(90)).reason).toBe('Complete');
  });

  it.each(['restart', 'drain'] as const)('that is the first of its pool takes a %s that no plan could show', (cost) => {
    const fleet = new FakeRollout(0);
    fleet.apply(pods(50));
    fleet.confirm({});
    fleet.run(30).addNode('a', { cost });
    expect(fleet.run(90).phases()).toEqual({ a: 'Updated' });
  });

  it('does not get the revision that is being rolled back from', () => {
    const fleet = new FakeRollout(1);
    fleet.apply(pods(50));
    const first = fleet.run(60).states.get('n01').status.applied.hash;
    fleet.apply(pods(51));
    fleet.run(60).behaviours.get('n01')!.isSilent = true;
    fleet.rollback();
    fleet.addNode('a');
    const given: string[] = [];
    fleet.observer.approve = (_node, turn) => given.push(turn.hash);
    fleet.run(60);
    expect(given).toEqual([first]);
  });
});

describe('rollback', () => {
  // A number applies that maxPods, `k` before it by kubectl. `r` rolls back, `r2` to revision 2, and `!` does not wait.
  it.each([
    ['50 51', 50],
    ['50 51 r', undefined],
    ['50 51 r!', 50],
    ['49 50 51 r', 49],
    ['49 50 51 r r', undefined],
    ['49 50 51 r1', undefined],
    ['50 51 r 52', 50],
    ['50 51 r 52 r', undefined],
    ['50 51 r 51', 50],
    ['50 51 r 51 52', 51],
    ['50 51 r r2', undefined],
    ['50 51 r r2 52', 51],
    ['50 51 50', 51],
    ['k50 k51 k50', undefined],
    ['k50 k51 k50 52 r', undefined],
    ['k50 k51 k50 k51', 50],
  ])('after %s goes to %s', (steps, maxPods) => {
    const fleet = new FakeRollout(1);
    for (const step of steps.split(' ')) {
      const number = Number(/\d+/.exec(step)?.[0]);
      if (step.startsWith('r')) expect(fleet.rollback(number)).toBeDefined();
      else if (step.startsWith('k')) fleet.put(pods(number));
      else fleet.apply(pods(number));
      fleet.run(step.endsWith('!') ? 5 : 60);
    }
    expect(fleet.rollback()?.data.spec.kubelet.config.maxPods).toBe(maxPods);
  });
});
