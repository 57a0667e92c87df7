// Holds, awaited pods and the soft taint, against a fake fleet. test/real/holding.test.ts has a real one.
import { describe, expect, it } from 'vitest';
import { protectionOf } from '../../../src/core/k8s/protected-pods.ts';
import { awaitedAmong } from '../../../src/core/rollout/waits/awaited-pods.ts';
import { fakePod, FakeRollout } from '../../support/fake-rollout.ts';

const HOLD = 'nodetailor.dev/hold';
const DO_NOT_DISRUPT = 'karpenter.sh/do-not-disrupt';
const SAFE_TO_EVICT = 'cluster-autoscaler.kubernetes.io/safe-to-evict';
const TRAINING = { matchLabels: { job: 'training' } };
const spec = (maxPods: number, rollout: object = {}, rest: object = {}) => ({
  kubelet: { config: { maxPods } },
  rollout: { soak: '0s', maxUnavailable: 1, ...rollout },
  ...rest,
});

function podWith(metadata: object, status: object = {}, kind: 'web' | 'bare' | 'daemon' = 'web') {
  const pod = fakePod('job', kind);
  return { ...pod, metadata: { ...pod.metadata, ...metadata }, status };
}
const training = (status?: object) => podWith({ labels: TRAINING.matchLabels }, status);

function hold(fleet: FakeRollout, name: string, reason?: string): void {
  const { metadata } = fleet.nodes.get(name);
  const { [HOLD]: _old, ...others } = metadata.annotations ?? {};
  metadata.annotations = reason === undefined ? others : { ...others, [HOLD]: reason };
}

function rolledOut(count: number, first: object = spec(50)): FakeRollout {
  const fleet = new FakeRollout(count);
  fleet.put(first);
  expect(fleet.run(60 + 40 * count).condition('Ready').reason).toBe('Complete');
  fleet.turns.length = 0;
  return fleet;
}

function runUntil(fleet: FakeRollout, isThere: () => unknown): void {
  for (let step = 0; step < 100 && !isThere(); step++) fleet.run(5);
  expect(isThere()).toBeTruthy();
}

function expectNoWrites(fleet: FakeRollout): void {
  const before = fleet.writes;
  expect(fleet.run(60).writes).toBe(before);
}

const isCordoned = (fleet: FakeRollout, name = 'n01') => fleet.nodes.get(name).spec.unschedulable === true;

describe('a held node', () => {
  it.each(['bad\r\n disk', ''])('is passed over, and keeps the profile from being Ready (%j)', (reason) => {
    const fleet = new FakeRollout(3);
    hold(fleet, 'n01', reason);
    fleet.put(spec(50));
    expect(fleet.run(120).phases()).toEqual({ n01: 'Waiting', n02: 'Updated', n03: 'Updated' });
    const message = `n01: held by ${HOLD}${reason && ': bad disk'}`;
    expect(fleet.condition('Ready')).toMatchObject({ status: 'False', reason: 'Held', message });
    expect(fleet.condition('Degraded').status).toBe('False');
    expect(fleet.profiles.get('p').status.goodRevisions).toEqual([]);
    expectNoWrites(fleet);
    hold(fleet, 'n01');
    expect(fleet.run(60).condition('Ready').reason).toBe('Complete');
  });

  it.each([
    ['a repair', (fleet: FakeRollout) => fleet.drift('n01')],
    ['a deletion', (fleet: FakeRollout) => fleet.remove()],
    ['the loss of its profile', (fleet: FakeRollout) => (fleet.nodes.get('n01').metadata.labels.pool = 'b')],
    [
      'a repair to the last good revision',
      (fleet: FakeRollout) => {
        fleet.behaviours.get('n01')!.refusesSpec = ({ kubelet }) => kubelet.config.maxPods === 51;
        fleet.put(spec(51));
        fleet.drift('n01');
      },
    ],
  ])('waits with %s', (_what, cause) => {
    const fleet = rolledOut(1);
    hold(fleet, 'n01', 'debugging');
    cause(fleet);
    expect(fleet.run(120).turns).toEqual([]);
    expect(fleet.condition('Ready').status).toBe('False');
    hold(fleet, 'n01');
    expect(fleet.run(120).turns).toHaveLength(1);
  });

  it.each([
    ['Refused', { refuses: true }, 'it would refuse the change: it cannot'],
    ['DrainBlocked', { isBlocked: true }, 'its drain was blocked'],
  ])('does not make the profile %s until the hold ends', (reason, behaviour, message) => {
    const fleet = new FakeRollout(2);
    fleet.behaviours.set('n01', behaviour);
    fleet.put(spec(50, { drain: 'Always', drainTimeout: '1m' }));
    expect(fleet.run(240).condition('Degraded').reason).toBe(reason);
    hold(fleet, 'n01', 'x');
    expect(fleet.run(30).condition('Ready')).toMatchObject({
      reason: 'Held',
      message: expect.stringContaining(message),
    });
    expect(fleet.condition('Degraded').status).toBe('False');
    expectNoWrites(fleet);
    hold(fleet, 'n01');
    expect(fleet.run(30).condition('Degraded').reason).toBe(reason);
  });

  it('does not change as it joins', () => {
    const fleet = rolledOut(1);
    fleet.addNode('new');
    hold(fleet, 'new', 'x');
    expect(fleet.run(120).isModified('new')).toBe(false);
  });

  it('does not get a label back, and is not done without it', () => {
    const fleet = rolledOut(1, spec(50, {}, { labels: { 'example.com/tier': 'gold' } }));
    const labels = () => fleet.nodes.get('n01').metadata.labels;
    hold(fleet, 'n01', 'x');
    expect(fleet.run(30).condition('Ready').reason).toBe('Complete');
    delete labels()['example.com/tier'];
    expect(fleet.run(60).condition('Ready').reason).toBe('Held');
    expect(labels()['example.com/tier']).toBeUndefined();
    hold(fleet, 'n01');
    expect(fleet.run(30).condition('Ready').reason).toBe('Complete');
    expect(labels()['example.com/tier']).toBe('gold');
  });

  it('is uncordoned and unchanged if the hold comes during its drain', () => {
    const fleet = new FakeRollout(1);
    fleet.put(spec(50, { drain: 'Always' }));
    runUntil(fleet, () => isCordoned(fleet));
    hold(fleet, 'n01', 'x');
    fleet.run(60);
    expect([isCordoned(fleet), fleet.isModified('n01'), fleet.evicted]).toEqual([false, false, []]);
  });
});

describe('the pods that a node waits for', () => {
  const NOW = Date.parse('2030-01-01T01:00:00Z');
  const started = { startTime: '2030-01-01T00:00:00Z' };
  it.each([
    [DO_NOT_DISRUPT, 'true', started, true],
    [DO_NOT_DISRUPT, '1h30m', started, true],
    [DO_NOT_DISRUPT, '1h', started, false],
    [DO_NOT_DISRUPT, '1s', {}, true],
    [DO_NOT_DISRUPT, '0s', {}, false],
    [DO_NOT_DISRUPT, 'false', started, false],
    [SAFE_TO_EVICT, 'false', started, true],
    [SAFE_TO_EVICT, 'on-completion', started, true],
    [SAFE_TO_EVICT, 'true', started, false],
  ])('%s: %s, with the status %j', (key, value, status, isProtected) => {
    expect(protectionOf(podWith({ annotations: { [key]: value } }, status), NOW)).toBe(isProtected ? key : undefined);
  });

  const annotations = { [SAFE_TO_EVICT]: 'false' };
  const labels = TRAINING.matchLabels;
  it.each([
    ['a selected pod', training(), true, true],
    ['one that is pending', training({ phase: 'Pending' }), true, true],
    ['one that is being deleted', podWith({ labels, deletionTimestamp: 'x' }), true, true],
    ['one that has succeeded', training({ phase: 'Succeeded' }), false, false],
    ['one that has failed', training({ phase: 'Failed' }), false, false],
    ['one of our own', podWith({ labels, namespace: 'nodetailor' }), false, false],
    ['a protected pod', podWith({ annotations }), false, true],
    ['a protected pod that has finished', podWith({ annotations }, { phase: 'Succeeded' }), false, false],
    ["a DaemonSet's protected pod", podWith({ annotations }, {}, 'daemon'), false, false],
  ])('%s', (_what, pod, ...expected) => {
    const isAwaited = (drains: boolean) => awaitedAmong([pod], { selectors: [TRAINING], drains }, NOW).length > 0;
    expect([isAwaited(false), isAwaited(true)]).toEqual(expected);
  });

  it.each([
    ['a restart', { waitForPods: TRAINING }, training()],
    ['a restart with no test pod', { waitForPods: TRAINING, testPod: 'Skip' }, training()],
    ['a drain', { waitForPods: TRAINING, drain: 'Always' }, training()],
    ['a drain, if one is protected', { drain: 'Always' }, podWith({ annotations }, {}, 'bare')],
  ])('keep it from %s, and hold no other node up', (_what, rollout, pod) => {
    const fleet = new FakeRollout(3);
    const cordoned: string[] = [];
    fleet.observer.cordon = (node) => cordoned.push(node);
    fleet.pods.get('n01')!.push(structuredClone(pod));
    fleet.put(spec(50, rollout));
    expect(fleet.run(180).phases()).toEqual({ n01: 'Waiting', n02: 'Updated', n03: 'Updated' });
    expect(fleet.condition('Ready')).toMatchObject({
      reason: 'AwaitingPods',
      message: expect.stringMatching(/n01: .*shop\/job/),
    });
    expect(fleet.condition('Degraded').status).toBe('False');
    expect(cordoned).not.toContain('n01');
    expectNoWrites(fleet);
    fleet.pods.get('n01')!.at(-1).status.phase = 'Succeeded';
    expect(fleet.run(90).condition('Ready').reason).toBe('Complete');
    expect(fleet.evicted).not.toContain('job');
  });

  it.each([training(), podWith({ annotations })])('count if they arrive between the look and the cordon', (pod) => {
    const fleet = new FakeRollout(1);
    fleet.observer.cordon = (node) => fleet.pods.get(node)!.push(pod);
    fleet.put(spec(50, { waitForPods: TRAINING, drain: 'Always' }));
    expect(fleet.run(90).condition('Ready').reason).toBe('AwaitingPods');
    expect([isCordoned(fleet), fleet.isModified('n01'), fleet.evicted]).toEqual([false, false, []]);
  });

  it("count for another profile's change, until the field is removed", () => {
    const fleet = rolledOut(1, spec(50, { waitForPods: TRAINING }));
    fleet.pods.get('n01')!.push(training());
    fleet.put({ sysctls: { 'vm.swappiness': '1' } }, 'other');
    expect(fleet.run(90).condition('Ready', 'other').reason).toBe('AwaitingPods');
    fleet.put(spec(50));
    expect(fleet.run(90).condition('Ready', 'other').reason).toBe('Complete');
  });

  it('hold up a repair to the last good revision', () => {
    const fleet = rolledOut(1, spec(50, { waitForPods: TRAINING }));
    fleet.pods.get('n01')!.push(training());
    fleet.behaviours.get('n01')!.refusesSpec = ({ kubelet }) => kubelet.config.maxPods === 51;
    fleet.put(spec(51, { waitForPods: TRAINING }));
    fleet.drift('n01');
    expect(fleet.run(90).hasDrifted('n01')).toBe(true);
    expectNoWrites(fleet);
    fleet.pods.get('n01')!.pop();
    expect(fleet.run(90).hasDrifted('n01')).toBe(false);
  });
});

describe('the soft taint', () => {
  const THEIRS = { key: 'example.com/theirs', effect: 'NoSchedule' };
  const tainted = (fleet: FakeRollout) =>
    [...fleet.nodes.keys()].filter((name) =>
      fleet.nodes.get(name).spec.taints?.some(({ effect }: any) => effect === 'PreferNoSchedule'),
    );
  const draining = (rollout: object = {}) => spec(50, { drain: 'Always', ...rollout });

  it('is on the nodes still to be drained at each eviction after the canary, and is written once', () => {
    const fleet = new FakeRollout(4);
    fleet.nodes.get('n04').spec.taints = [THEIRS];
    const seen: Record<string, string[]> = {};
    fleet.observer.evict = (node) => (seen[node] = tainted(fleet));
    fleet.put(draining());
    const patched: string[] = [];
    runUntil(fleet, () => {
      for (const action of fleet.decide().actions) {
        if (action.kind === 'patch-node' && action.isOptional) patched.push(action.node.metadata.name);
      }
      return fleet.profiles.get('p').status?.updated === 4;
    });
    expect(seen).toEqual({ n01: [], n02: ['n03', 'n04'], n03: ['n04'], n04: [] });
    expect(patched).toEqual(['n03', 'n04']);
    expect(fleet.nodes.get('n04').spec.taints).toEqual([THEIRS]);
  });

  it('is not used for a restart', () => {
    const fleet = new FakeRollout(3);
    fleet.put(spec(50));
    runUntil(fleet, () => fleet.turns.length === 2);
    expect(tainted(fleet.run(5))).toEqual([]);
  });

  it.each([
    ['a pause', (fleet: FakeRollout) => fleet.put(draining({ paused: true }))],
    ['a halt', (fleet: FakeRollout) => (fleet.behaviours.get('n02')!.fails = true)],
    ['a hold', (fleet: FakeRollout) => hold(fleet, 'n03', 'x')],
    ['a closed window', (fleet: FakeRollout) => fleet.put(draining({ windows: [{ start: '12:00', end: '13:00' }] }))],
    ['a deletion', (fleet: FakeRollout) => fleet.remove()],
    ['a new selector', (fleet: FakeRollout) => (fleet.nodes.get('n03').metadata.labels.pool = 'b')],
    ['a long wait for a node that is down', (fleet: FakeRollout) => fleet.setReady('n01', false)],
  ])('comes off after %s', (what, cause) => {
    const fleet = new FakeRollout(3);
    fleet.put(draining());
    runUntil(fleet, () => tainted(fleet).includes('n03'));
    cause(fleet);
    fleet.run(what.includes('long wait') ? 700 : 60);
    expect([tainted(fleet), fleet.isModified('n03')]).toEqual([[], false]);
  });
});
