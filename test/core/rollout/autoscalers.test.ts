// Rollouts on a fake fleet whose nodes an imitated autoscaler adds and removes.
import { describe, expect, it } from 'vitest';
import { endOfProtection, protection } from '../../../src/core/rollout/marks/autoscalers.ts';
import { MOST_REPLACED } from '../../../src/core/rollout/turn/departures.ts';
import { AUTOSCALERS, FakeAutoscaler } from '../../support/fake-autoscaler.ts';
import { FakeRollout } from '../../support/fake-rollout.ts';

const TAINT = 'example.com/starting';
const KARPENTER = AUTOSCALERS.karpenter.annotation;
const SCALE_DOWN = AUTOSCALERS['cluster-autoscaler'].annotation;
const BOTH = { [KARPENTER]: 'true', [SCALE_DOWN]: 'true' };
const spec = (maxPods, rollout = {}) => ({ kubelet: { config: { maxPods } }, rollout });
const annotationsOf = (fleet, name) => fleet.nodes.get(name).metadata.annotations ?? {};
const reason = (fleet) => fleet.condition('Ready').reason;
const revisionOn = (fleet, name) => fleet.states.get(name).status.applied.profiles[0].revision.split('-').at(-1);
const tainted = () => ({ taints: [{ key: TAINT, effect: 'NoSchedule' }] });

/** Revision 1 is on every node, and revision 2 has just been stored. */
function updating(count, rollout = {}, cost = 'restart') {
  const fleet = new FakeRollout(count);
  fleet.put(spec(50, { canary: 0, maxUnavailable: '100%', startupTaint: rollout.startupTaint }));
  fleet.run(60);
  for (const behaviour of fleet.behaviours.values()) behaviour.cost = cost;
  fleet.put(spec(51, rollout));
  fleet.turns.length = 0;
  return fleet;
}

describe('replacements are bounded', () => {
  const NODES = 4;
  const cases = ['karpenter', 'cluster-autoscaler'].flatMap((kind) =>
    [TAINT, undefined].flatMap((startupTaint) => [
      { kind, startupTaint, bootMs: 0, maxUnavailable: 1 },
      { kind, startupTaint, bootMs: 10_000, maxUnavailable: 2 },
    ]),
  );
  it.each(cases)('under %j', ({ maxUnavailable, ...pool }) => {
    const fleet = updating(NODES, { drain: 'Auto', startupTaint: pool.startupTaint, maxUnavailable }, 'drain');
    const autoscaler = new FakeAutoscaler(fleet, { ...pool, behaviour: { cost: 'drain' } });
    autoscaler.run(1200);
    const { length: drains } = fleet.evicted;
    autoscaler.run(300);

    expect(fleet.evicted).toHaveLength(drains);
    expect(autoscaler.added.length).toBeGreaterThan(0);
    expect(autoscaler.added.length).toBeLessThanOrEqual(2 * NODES + MOST_REPLACED);
    expect(autoscaler.removed.filter((node) => node.spec.unschedulable)).toEqual([]);
    expect(pool.startupTaint ? ['Complete'] : ['Complete', 'NodesReplaced']).toContain(reason(fleet));
    expect(JSON.stringify([...fleet.nodes.values()])).not.toMatch(/karpenter|scale-down/);
  });

  it('by no longer draining new nodes, once each drain only brings the next', () => {
    const fleet = updating(1, { drain: 'Auto', soak: '0s' }, 'drain');
    const autoscaler = new FakeAutoscaler(fleet, {
      kind: 'karpenter',
      bootMs: 0,
      emptyForMs: 0,
      behaviour: { cost: 'drain' },
    });
    autoscaler.run(900);
    expect(reason(fleet)).toBe('NodesReplaced');
    expect(autoscaler.added.length).toBeLessThanOrEqual(2 + MOST_REPLACED);
  });
});

describe('the annotations', () => {
  it('are on a canary through its soak, and on no other node that only restarts', () => {
    const fleet = updating(3);
    const seen = new Set();
    for (let step = 0; step < 40; step++) {
      fleet.run(5).control();
      for (const name of fleet.nodes.keys()) if (annotationsOf(fleet, name)[KARPENTER]) seen.add(name);
      if (fleet.decide().budgets[0].limit.reason === 'Soak') expect(annotationsOf(fleet, 'n01')).toMatchObject(BOTH);
    }
    expect([...seen]).toEqual(['n01']);
    expect(annotationsOf(fleet, 'n01')).toEqual({});
  });

  it('come and go in the same writes as the cordon', () => {
    const fleet = updating(1, { drain: 'Auto' }, 'drain');
    for (let step = 0; step < 20; step++) {
      const isCordoned = fleet.run(5).nodes.get('n01').spec.unschedulable === true;
      expect(annotationsOf(fleet, 'n01')[SCALE_DOWN] === 'true').toBe(isCordoned);
    }
    expect(fleet.evicted).toHaveLength(1);
  });

  const merge = (annotations, patch) =>
    Object.fromEntries(Object.entries({ ...annotations, ...patch }).filter(([, value]) => value !== null));
  const UPGRADE = { 'kubernetes.azure.com/azure-cluster-autoscaler-scale-down-disabled-reason': 'upgrade' };
  it.each([
    ['nothing', {}, {}, {}],
    ['one that was there', { [SCALE_DOWN]: 'true' }, {}, { [SCALE_DOWN]: 'true' }],
    ['both that were there', BOTH, {}, BOTH],
    ['a value that was replaced', { [KARPENTER]: 'false' }, {}, { [KARPENTER]: 'false' }],
    ['a value that was changed meanwhile', {}, { [KARPENTER]: 'false' }, { [KARPENTER]: 'false' }],
    ['one that AKS has claimed meanwhile', {}, UPGRADE, { ...UPGRADE, [SCALE_DOWN]: 'true' }],
  ])('leave %s behind', (_what, before, meanwhile, after) => {
    const during = merge(before, protection(before));
    expect(during).toMatchObject(BOTH);
    const changed = { ...during, ...meanwhile };
    expect(merge(changed, endOfProtection(changed))).toEqual(after);
  });
});

describe('a canary', () => {
  const deleteCanary = (fleet) => fleet.nodes.delete(fleet.run(40).turns.at(-1).name);

  it('that is deleted in its soak is replaced once, and a second loss halts the rollout', () => {
    const fleet = updating(5);
    deleteCanary(fleet);
    deleteCanary(fleet);
    expect(fleet.run(300).turns.map(({ name }) => name)).toEqual(['n01', 'n02']);
    expect(fleet.condition('Degraded')).toMatchObject({ reason: 'Halted', message: expect.stringContaining('n01') });

    fleet.put(spec(51), 'p', { 'nodetailor.dev/retry': '1' });
    expect(reason(fleet.run(300))).toBe('Complete');
  });

  it('that has passed counts even after it is deleted', () => {
    const fleet = updating(4, { maxUnavailable: 3 });
    fleet.run(40).put(spec(51, { maxUnavailable: 3, paused: true }));
    fleet.run(90).nodes.delete('n01');
    fleet.put(spec(51, { maxUnavailable: 3 }));
    expect(fleet.run(5).turns).toHaveLength(4);
  });

  it('is not a node that an autoscaler is removing', () => {
    const fleet = updating(2);
    fleet.nodes.get('n01').spec.taints = [{ key: 'karpenter.sh/disrupted', effect: 'NoSchedule' }];
    expect(fleet.run(30).turns[0].name).toBe('n02');
  });
});

describe('a joining node', () => {
  /** The canary has passed, and the next node cannot be drained. */
  function underWay() {
    const fleet = updating(2, { startupTaint: TAINT, drain: 'Auto' });
    Object.assign(fleet.behaviours.get('n02'), { cost: 'drain', isBlocked: true });
    return fleet.run(120);
  }

  it('gets the last good revision until the canary has passed', () => {
    const fleet = updating(2, { startupTaint: TAINT }).run(20);
    fleet.addNode('new', {}, tainted());
    expect(revisionOn(fleet.run(35), 'new')).toBe('1');
  });

  it('gets the new revision afterwards, in one turn', () => {
    const fleet = underWay();
    fleet.addNode('new', {}, tainted());
    expect(revisionOn(fleet.run(60), 'new')).toBe('2');
    expect(fleet.turns.filter(({ name }) => name === 'new')).toMatchObject([{ skips: 'joining' }]);
  });

  it.each([
    [
      'refuses the new one',
      (fleet) => (fleet.behaviours.get('new').refusesSpec = (each) => each.kubelet.config.maxPods === 51),
    ],
    ['meets a pause', (fleet) => fleet.put(spec(51, { startupTaint: TAINT, paused: true }))],
    ['meets a canary that has gone down', (fleet) => fleet.setReady('n01', false)],
  ])('falls back to the last good revision if it %s', (_what, happen) => {
    const fleet = underWay();
    fleet.addNode('new', {}, tainted());
    happen(fleet.run(5));
    expect(revisionOn(fleet.run(90), 'new')).toBe('1');
    expect(fleet.nodes.get('new').spec.taints).toEqual([]);
  });

  it('comes to rest if it refuses both', () => {
    const fleet = underWay();
    fleet.addNode('new', { refuses: true }, tainted());
    const { writes } = fleet.run(60);
    expect(fleet.run(60).writes).toBe(writes);
    expect(fleet.phases().new).toBe('Refused');
  });
});
